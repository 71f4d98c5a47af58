// PRIMJIT_TEST_PROBLEMS sets how many problems each test makes, and PRIMJIT_TEST_SEED the first one's seed.

#include <fmt/format.h>

#include <cstdlib>

#include "tests/support/fixtures.hpp"
#include "tests/support/random_problems.hpp"
#include "tests/support/trace.hpp"

namespace primjit::test {
namespace {

std::uint64_t setting(const char* name, std::uint64_t absent) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::stoull(text) : absent;
}

class RandomTest : public IsaTest {
 protected:
  static void check_many(PrimitiveKind kind) {
    const std::uint64_t first = setting("PRIMJIT_TEST_SEED", 1);
    const std::uint64_t count = setting("PRIMJIT_TEST_PROBLEMS", 150);
    for (std::uint64_t seed = first; seed < first + count; ++seed) {
      const Trace trace(fmt::format("PRIMJIT_TEST_SEED={} PRIMJIT_TEST_PROBLEMS=1", seed));
      check(random_problem(kind, seed));
    }
  }
};
INSTANTIATE_TEST_SUITE_P(, RandomTest, each_isa(), isa_name);

TEST_P(RandomTest, Convolution) { check_many(PrimitiveKind::convolution); }
TEST_P(RandomTest, InnerProduct) { check_many(PrimitiveKind::inner_product); }
TEST_P(RandomTest, Matmul) { check_many(PrimitiveKind::matmul); }
TEST_P(RandomTest, Gemm) { check_many(PrimitiveKind::gemm); }
TEST_P(RandomTest, Reorder) { check_many(PrimitiveKind::reorder); }

}  // namespace
}  // namespace primjit::test
