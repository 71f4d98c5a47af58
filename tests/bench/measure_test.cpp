#include "bench/measure/arguments.hpp"
#include "bench/measure/data.hpp"
#include "bench/measure/timing.hpp"
#include "tests/bench/reading.hpp"

#include <primjit/primitive.hpp>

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

/// The values of an argument of a problem, in row-major order.
std::vector<float> values_of(const std::string& line, Arg arg) {
  const Request read = request(line);
  const Memory memory = memory_of(make_arguments(read, describe(read)), arg);
  const Memory plain = reorder(Stream(Engine::cpu()), memory, {memory.desc().dims(), f32});
  return {plain.map<float>(), plain.map<float>() + plain.desc().element_count()};
}

TEST(RandomData, SuitsEachArgument) {
  const std::string quantized =
      "--matmul --dt=f32:s4:f32 --wtag=ba --attr-scales=wei:per_oc+dst:common:-0.5 "
      "--attr-zero-points=wei:per_oc:u4 1x9:9x99";
  const std::pair<std::string, Arg> positive[] = {{"--bnorm --flags=G ic99", Arg::variance},
                                                  {"--eltwise --alg=log 99", Arg::src},
                                                  {quantized, scales_arg(Arg::weights)},
                                                  {quantized, zero_points_arg(Arg::weights)}};
  for (const auto& [line, arg] : positive) EXPECT_GT(std::ranges::min(values_of(line, arg)), 0) << line;
  EXPECT_EQ(values_of(quantized, scales_arg(Arg::dst)), std::vector{-0.5F});
  const std::vector<float> nibbles = values_of(quantized, Arg::weights);
  EXPECT_EQ(std::pair(std::ranges::min(nibbles), std::ranges::max(nibbles)), std::pair(-7.0F, 7.0F));
  EXPECT_EQ(std::ranges::count(nibbles, 0), 0);
  const auto zeros = std::ranges::count(values_of("--binary --alg=select 400:400", src_arg(2)), 0);
  EXPECT_NEAR(static_cast<double>(zeros), 200, 50);
}

TEST(Arguments, OfABackwardPassComeFromItsForwardPass) {
  const std::string norm = "--lnorm --dir=BWD_D 1x4";
  const std::vector<float> src = values_of(norm, Arg::src);
  EXPECT_NEAR(values_of(norm, Arg::mean).at(0), (src[0] + src[1] + src[2] + src[3]) / 4, 1e-6);
  const std::vector<float> shares = values_of("--softmax --dir=BWD_D 1x3", Arg::dst);
  EXPECT_NEAR(shares[0] + shares[1] + shares[2], 1, 1e-6);

  const Request backward = request("--pool --dir=BWD_D mb1ic1iw9kw9");
  const PrimitiveDesc desc = describe(backward);
  const std::vector<Argument> arguments = make_arguments(backward, desc);
  Primitive(desc).execute(Stream(desc.engine()), arguments);
  const std::vector<float> taps = values_of("--pool mb1ic1iw9kw9", Arg::src);
  EXPECT_EQ(memory_of(arguments, Arg::diff_src).map<float>()[std::ranges::max_element(taps) - taps.begin()],
            *memory_of(arguments, Arg::diff_dst).map<float>());
}

TEST(Arguments, ShareMemoryInPlaceIfTheirDescriptorsAllow) {
  const auto arguments = [](const std::string& line) {
    return make_arguments(request(line), describe(request(line)));
  };
  const auto forward = arguments("--eltwise --inplace=true 8");
  EXPECT_EQ(memory_of(forward, Arg::dst).data_handle(), memory_of(forward, Arg::src).data_handle());
  const auto backward = arguments("--eltwise --inplace=true --dir=BWD_D 8");
  EXPECT_EQ(memory_of(backward, Arg::diff_src).data_handle(),
            memory_of(backward, Arg::diff_dst).data_handle());
  EXPECT_THROW(arguments("--softmax --inplace=true --dtag=ba 2x3"), Error);
}

TEST(Timing, GivesEveryAccumulatingCallTheSameDst) {
  for (const Request& accumulating :
       {Request{.attributes = {.post_ops = {sum()}}}, Request{.attributes = {.store_mode = StoreMode::mul}},
        Request{.in_place = true}}) {
    float dst = 3;
    int calls = 0;
    int drifted = 0;
    const auto call = [&] {
      ++calls;
      if (dst != 3) ++drifted;
      dst *= 2;
    };
    median_seconds(work_of(call, restorer(accumulating, &dst, sizeof dst)), 0.001);
    EXPECT_GT(calls, 1);
    EXPECT_EQ(drifted, 0);
  }
}

}  // namespace
}  // namespace primjit::bench
