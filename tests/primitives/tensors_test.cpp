// Binary, reduction, concat and sum.

#include "tests/support/fixtures.hpp"
#include "tests/support/shapes.hpp"

namespace primjit::test {
namespace {

constexpr Real infinity = INFINITY;

class TensorsTest : public IsaTest {
 protected:
  static void check_binary(BinaryAlgorithm algorithm, DataType type, const Values& left, const Values& right,
                           const Values& dst) {
    const MemoryDesc x({std::ssize(dst)}, type);
    check({.operation = Binary{x, x, x, algorithm}, .values = {{src_arg(0), left}, {src_arg(1), right}}},
          dst);
  }

  // Of a matrix with a row for each result.
  static void check_reduction(ReductionAlgorithm algorithm, DataType type, const Values& src,
                              const Values& dst) {
    const std::int64_t rows = std::ssize(dst);
    check({.operation = Reduction{{{rows, std::ssize(src) / rows}, type}, {{rows, 1}, type}, algorithm},
           .values = {{Arg::src, src}}},
          dst);
  }
};
INSTANTIATE_TEST_SUITE_P(, TensorsTest, each_isa(), isa_name);

TEST_P(TensorsTest, SmallBinaryTreatsNanAndInfinityAsIeeeDoes) {
  const Values specials{NAN, -infinity, -1, 0, 2, infinity};
  Binary op{tensor({6, 1}), tensor({6}), tensor({6, 6})};
  for (const BinaryAlgorithm algorithm : binary_algorithms()) {
    op.algorithm = algorithm;
    check({.operation = op, .values = {{src_arg(0), specials}, {src_arg(1), specials}}});
  }
}

TEST_P(TensorsTest, BinaryBroadcastsAlongEverySetOfDimensions) {
  const Dims dims{3, 19, 9};
  for (int mask = 0; mask < 8; ++mask) {
    Dims left = dims;
    Dims right = dims;
    for (int d = 0; d < 3; ++d) (mask >> d & 1 ? left : right)[d] = 1;
    check({Binary{tensor(left), tensor(right), tensor(dims, "acb"), BinaryAlgorithm::sub}});
    check({Binary{tensor(dims), tensor(right), tensor(dims), BinaryAlgorithm::select, {left, boolean}}});
  }
}

TEST_P(TensorsTest, IntegersAreExactAndSaturate) {
  using enum BinaryAlgorithm;
  check_binary(add, s64, {0x1p53L, 0x1p63L - 1, -0x1p63L}, {1, 1, -1}, {0x1p53L + 1, 0x1p63L - 1, -0x1p63L});
  check_binary(sub, u64, {0x1p64L - 1, 1}, {2, 2}, {0x1p64L - 3, 0});
  check_binary(mul, s32, {46339, 65536, -65536}, {46339, 65536, 65536}, {2147302921, 0x1p31L - 1, -0x1p31L});
  check_binary(mul, u32, {65535, 0x1p32L - 1}, {65537, 0x1p32L - 1}, {0x1p32L - 1, 0x1p32L - 1});
  check_binary(mul, s64, {3037000499, 0x1p32L}, {3037000499, -0x1p32L}, {9223372030926249001.0L, -0x1p63L});
  check_binary(lt, s64, {0x1p62L, 0x1p62L + 1}, {0x1p62L + 1, 0x1p62L}, {1, 0});
  check_binary(add, u8, {200, 3}, {100, 4}, {255, 7});
}

TEST_P(TensorsTest, ANegativeDifferenceOfUnsignedIntegersReachesThePostOps) {
  const MemoryDesc desc({2}, u64);
  const Binary op{.left = desc, .right = desc, .dst = desc, .algorithm = BinaryAlgorithm::sub};
  const Inputs values{{src_arg(0), {3, 9}}, {src_arg(1), {8, 2}}, {post_op_arg(0), {-2, 2}}};
  check({.operation = op,
         .attributes = {.post_ops = {binary(BinaryAlgorithm::mul, {{2}, s8})}},
         .values = values},
        {10, 14});
  check({.operation = op,
         .attributes = {.post_ops = {binary(BinaryAlgorithm::mul, {{2}, f32})}},
         .values = values},
        {10, 14});
}

TEST_P(TensorsTest, IntegerDivisionRoundsToEvenAndDoesNotTrap) {
  for (const DataType type : {s8, s16, s32, s64}) {
    const TypeFacts& facts = facts_of(type);
    check_binary(BinaryAlgorithm::div, type, {5, 7, -5, 8, 1, -1, 0, facts.lowest}, {2, 2, 2, 3, 0, 0, 0, -1},
                 {2, 4, -2, 3, facts.highest, facts.lowest, 0, facts.highest});
  }
}

TEST_P(TensorsTest, BinaryTakesEveryType) {
  for (const DataType type : all_types()) {
    if (facts_of(type).bits == 4) continue;
    const MemoryDesc x({37}, type);
    check({.operation = Binary{x, x, x, type == boolean ? BinaryAlgorithm::max : BinaryAlgorithm::sub},
           .data = Data::full});
    check({.operation = Binary{x, x, {{37}, boolean}, BinaryAlgorithm::ge}, .data = Data::full});
  }
}

TEST_P(TensorsTest, SmallReductionsGiveTheKnownResults) {
  using enum ReductionAlgorithm;
  const Values rows{3, -4, NAN, 1, 1, NAN, -infinity, -infinity};
  check_reduction(sum, f32, rows, {-1, NAN, NAN, -infinity});
  check_reduction(mean, f32, rows, {-0.5, NAN, NAN, -infinity});
  check_reduction(product, f32, rows, {-12, NAN, NAN, infinity});
  check_reduction(min, f32, rows, {-4, NAN, NAN, -infinity});
  check_reduction(max, f32, rows, {3, NAN, NAN, -infinity});
  check_reduction(norm, f32, rows, {5, NAN, NAN, infinity});
}

TEST_P(TensorsTest, NormsAddEpsilonOrTakeItAsAFloor) {
  using enum ReductionAlgorithm;
  for (const ReductionAlgorithm algorithm : {norm, norm_floor, norm_power, norm_power_floor}) {
    for (const float p : {1.0f, 2.5f}) check({Reduction{tensor({9, 19}), tensor({9, 1}), algorithm, p, 20}});
  }
}

TEST_P(TensorsTest, ReducesAlongEverySetOfDimensions) {
  const Dims dims{5, 19, 35};
  for (int mask = 0; mask < 8; ++mask) {
    Dims kept = dims;
    for (int d = 0; d < 3; ++d) kept[d] = mask >> d & 1 ? 1 : dims[d];
    check({Reduction{tensor(dims), tensor(kept), ReductionAlgorithm::sum}});
    check({Reduction{tensor(dims, "aBc8b"), tensor(kept), ReductionAlgorithm::min}});
  }
}

// Such a sum is one of products, whose second factor is the scales.
TEST_P(TensorsTest, SumsASourceWhoseScalesAreInGroups) {
  for (const DataType type : {f32, bf16, f16}) {
    for (const Dims& dst : {Dims{1, 20}, Dims{6, 1}}) {
      for (const Dims& groups : {Dims{1, 3}, Dims{2, 1}, Dims{2, 4}})
        check({Reduction{{{6, 20}, s16}, tensor(dst)}, {.scales = {{Arg::src, 0b11, groups, type}}}});
    }
  }
}

TEST_P(TensorsTest, IntegerReductionsAreExact) {
  using enum ReductionAlgorithm;
  check_reduction(sum, s32, {0x1p31L - 1, 0x1p31L - 1, -0x1p31L, -5}, {0x1p31L - 7});
  check_reduction(sum, s64, {0x1p53L, 1, 0x1p60L, -0x1p60L}, {0x1p53L + 1});
  check_reduction(sum, u8, {200, 100, 1, 2}, {255, 3});
  check_reduction(mean, s32, {0x1p31L - 1, 0x1p31L - 2, 2, 3, -3, -4}, {0x1p31L - 2, 2, -4});
  check_reduction(product, s64, {3037000499, -3037000499, 0x1p40L, 0x1p40L},
                  {-9223372030926249001.0L, 0x1p63L - 1});
  check_reduction(max, u64, {0x1p64L - 2, 0x1p64L - 1, 0, 0}, {0x1p64L - 1, 0});
}

TEST_P(TensorsTest, ReductionOfNothingIsItsIdentity) {
  using enum ReductionAlgorithm;
  for (const auto& [algorithm, identity] : {std::pair<ReductionAlgorithm, Real>{sum, 0},
                                            {product, 1},
                                            {min, infinity},
                                            {max, -infinity},
                                            {mean, NAN}}) {
    check_reduction(algorithm, f32, {}, {identity, identity});
  }
}

TEST_P(TensorsTest, LargeSumOfEqualTermsDoesNotDrift) {
  constexpr int terms = 1 << 22;
  const Memory tenths(tensor({2 * terms}), engine);
  auto* mapped = tenths.map<float>();
  std::fill_n(mapped, 2 * terms, 0.1f);
  tenths.unmap(mapped);
  for (const char* tag : {"ab", "ba"}) {
    const Reduction op{tensor({2, terms}, tag), tensor({2, 1})};
    for_each_impl({op}, [&](const Primitive& primitive) {
      const Tensor dst(op.dst);
      primitive.execute(stream,
                        {{Arg::src, {op.src, engine, tenths.data_handle()}}, {Arg::dst, dst.memory()}});
      for (const Real total : dst.read()) EXPECT_NEAR(total, 0.1 * terms, 1e-5 * 0.1 * terms) << tag;
    });
  }
}

TEST_P(TensorsTest, SmallConcatIgnoresAnEmptySource) {
  for (const char* tag : {"nchw", "nhwc", "nChw8c"}) {
    const auto image = [&](std::int64_t channels) { return tensor({3, channels, 13, 13}, tag); };
    check({Concat{{image(4), image(0), image(1)}, image(5), 1}});
  }
}

TEST_P(TensorsTest, ConcatKeepsASourceExactBesideAScaledOne) {
  check({.operation = Concat{{{{1}, s64}, {{1}, u8}}, {{2}, s64}, 0},
         .attributes = {.scales = {{src_arg(1)}}},
         .values = {{Arg::src, {0x1p53L + 1}}, {src_arg(1), {3}}, {scales_arg(src_arg(1)), {2}}}},
        {0x1p53L + 1, 6});
}

TEST_P(TensorsTest, ConcatJoinsEveryTypeAtOddPlaces) {
  for (const DataType type : all_types()) {
    check({.operation = Concat{{{{3, 19}, type}, {{3, 4}, type, "ba"}}, {{3, 23}, type}, -1},
           .data = Data::full});
  }
}

TEST_P(TensorsTest, SmallSumGivesTheKnownResult) {
  const MemoryDesc x = tensor({2});
  const Inputs values{{src_arg(0), {1, 2}}, {src_arg(1), {10, 20}}};
  check({.operation = Sum{{x, x}, x}, .values = values}, {11, 22});
  check({.operation = Sum{{x, x}, x, {2, -0.5f}}, .values = values}, {-3, -6});
}

TEST_P(TensorsTest, LargestNumberOfSources) {
  const std::vector sources(max_sources, tensor({2, 19}));
  check({Sum{sources, tensor({2, 19})}});
  check({Concat{sources, tensor({2, 19 * max_sources}), 1}});
}

}  // namespace
}  // namespace primjit::test
