#include "bench/measure/arguments.hpp"
#include "bench/measure/data.hpp"
#include "bench/measure/timing.hpp"

#include <gtest/gtest.h>

#include <cmath>

namespace primjit::bench {
namespace {

TEST(RandomData, IsNeverZeroAndTheSameInEveryLayout) {
  const Dims dims = {2, 5, 3};
  const Memory plain = random_memory({}, Arg::src, {dims, f32});
  for (const char* tag : {"cba", "aBc8b"}) {
    const Memory other = random_memory({}, Arg::src, {dims, f32, tag});
    for (std::int64_t i = 0; i < plain.desc().element_count(); ++i) {
      const float value = plain.map<float>()[i];
      EXPECT_TRUE(std::isnormal(value));
      EXPECT_EQ(other.map<float>()[other.desc().offset_of({i / 15, i / 3 % 5, i % 3})], value);
    }
  }
}

TEST(Timing, GivesEveryAccumulatingCallTheSameDst) {
  for (const Attributes& attributes :
       {Attributes{.post_ops = {sum()}}, Attributes{.store_mode = StoreMode::mul}}) {
    float dst = 3;
    int calls = 0;
    int drifted = 0;
    const auto call = [&] {
      ++calls;
      if (dst != 3) ++drifted;
      dst *= 2;
    };
    median_seconds(work_of(call, restorer({.attributes = attributes}, &dst, sizeof dst)), 0.001);
    EXPECT_GT(calls, 1);
    EXPECT_EQ(drifted, 0);
  }
}

}  // namespace
}  // namespace primjit::bench
