// A check that cannot fail would pass every kernel, so the checks have tests of their own.

#include "tests/support/allocations.hpp"
#include "tests/support/fixtures.hpp"
#include "tests/support/random_problems.hpp"
#include "tests/support/shapes.hpp"
#include "tests/support/trace.hpp"

namespace primjit::test {
namespace {

float* floats_of(const Tensor& guarded) { return guarded.memory().map<float>(); }

TEST(Support, UnwrittenElementsAreNan) {
  for (const DataType type : {f32, f16, bf16}) {
    for (const Placement placement : {Placement::front, Placement::back, Placement::misaligned}) {
      for (const Real value : Tensor({{3}, type}, placement).read()) EXPECT_TRUE(std::isnan(value));
    }
  }
}

TEST(Support, NoticesWritesOutsideTheElements) {
  const MemoryDesc spread = MemoryDesc::strided({2}, f32, {2});
  EXPECT_EQ(Tensor(spread, {1, 2}).damage(), "");
  Tensor gap(spread, {1, 2});
  floats_of(gap)[1] += 1;
  EXPECT_NE(gap.damage(), "");
  Tensor padding(tensor({3}, "A4a"), {1, 2, 3});
  floats_of(padding)[3] = 7;
  EXPECT_NE(padding.damage(), "");
}

TEST(SupportDeathTest, GuardPagesTouchTheTensor) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const Trace trace("the problem");
  EXPECT_DEATH(floats_of(Tensor(tensor({3}), Placement::back))[3] = 0, "the problem");
  EXPECT_DEATH(floats_of(Tensor(window({3}), Placement::front))[0] = 0, "the problem");
}

TEST(Support, AddressesDoubleBlocks) {
  EXPECT_EQ(element_offsets(tensor({2, 5}, "AB2b2a2b")), (Offsets{0, 1, 4, 5, 8, 2, 3, 6, 7, 10}));
}

TEST(Support, CountsAllocations) {
  const auto before = allocation_count();
  if (!before) GTEST_SKIP() << "a sanitizer has the allocator";
  const Memory memory(tensor({3}), Engine::cpu());
  EXPECT_GT(allocation_count(), before);
}

TEST(Support, ExactDataLeavesNoTolerance) {
  const Problem problem{matmul(3, 5000, 4), {.post_ops = {sum(0.5f), relu()}}};
  for (const Solved solved(problem); const Range& range : solved.expected.at(Arg::dst)) {
    EXPECT_TRUE(range.low == range.high && !range.nan) << to_string(range);
  }
}

// Narrow for the output's type, so that a wrong term or a lost precision would show.
TEST(Support, RandomProblemsHaveNarrowRanges) {
  for (int kind = 0; kind < kind_count; ++kind) {
    int narrow = 0;
    int all = 0;
    for (int seed = 0; seed < 20; ++seed) {
      const Problem problem = random_problem(static_cast<PrimitiveKind>(kind), seed);
      const auto* attends = std::get_if<Attention>(&problem.operation);
      const bool multiplies = is_contraction(kind_of(problem)) || kind_of(problem) >= PrimitiveKind::rnn;
      if (!multiplies && work_of(problem) > 10'000) continue;
      // Attention may round its weights, in both of their sums, like the values or as the math mode allows.
      const DataType allowed = std::array{f64, f16, bf16}[static_cast<int>(problem.attributes.math_mode)];
      const Real rounding =
          attends != nullptr ? 4 * std::max(spacing(attends->values.type(), 1), spacing(allowed, 1)) : 0;
      const auto [arg, desc] = *operands_of(problem).outputs.begin();
      const Ranges ranges = reference(problem, make_inputs(problem)).at(arg);
      for (const Range& range : std::span(ranges).first(std::min<std::size_t>(ranges.size(), 100))) {
        const Real width =
            ((desc.type() == f64 ? 1e-9 : 1e-3) + rounding) * std::max<Real>(1, std::abs(range.low));
        narrow += !range.nan && (range.low == range.high || range.high - range.low <= width);
        ++all;
      }
    }
    EXPECT_GT(narrow, all * 0.85) << to_string(static_cast<PrimitiveKind>(kind));
  }
}

}  // namespace
}  // namespace primjit::test
