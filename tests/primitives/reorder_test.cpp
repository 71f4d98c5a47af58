#include <cfloat>

#include "tests/support/fixtures.hpp"
#include "tests/support/shapes.hpp"

namespace primjit::test {
namespace {

class ReorderTest : public IsaTest {
 protected:
  static void check_copy(const MemoryDesc& src, const MemoryDesc& dst) {
    check({.operation = Reorder{src, dst}, .data = Data::full});
  }

  static void check_all_pairs(const Dims& dims, std::initializer_list<const char*> tags) {
    for (const char* from : tags) {
      for (const char* to : tags) check_copy(tensor(dims, from), tensor(dims, to));
    }
  }

  static Problem conversion(DataType from, DataType to, const Values& values) {
    const Dims dims{std::ssize(values)};
    return {.operation = Reorder{{dims, from}, {dims, to}}, .values = {{Arg::src, values}}};
  }
};
INSTANTIATE_TEST_SUITE_P(, ReorderTest, each_isa(), isa_name);

// Ties, the ends of every type's range with their neighbours, and values that two roundings would get wrong.
Values hard_values(DataType type) {
  Values magnitudes{0, 0.25, 0.5, 0.75, 1.5, 2.5, 3.5, 65519, 65520, 3e9, INFINITY, NAN, FLT_MIN, DBL_MIN};
  for (const DataType other : all_types()) {
    const TypeFacts& facts = facts_of(other);
    const Real step = is_float(other) ? spacing(other, facts.highest) : 1;
    for (const Real steps : {-1.0, -0.5, 0.0, 0.5, 1.0, 2.0})
      magnitudes.push_back(facts.highest + steps * step);
    if (!is_float(other)) continue;
    for (const Real steps : {0.5, 0.75, 1.0, 1.5, 2.5}) magnitudes.push_back(steps * spacing(other, 0));
    for (const Real base : {0x1p0L, 0x1p14L, 0x1p30L, 0x1p62L}) {
      for (const Real tie : {base + spacing(other, base) / 2, base + spacing(other, base) * 1.5}) {
        const Real nudge = is_float(type) ? spacing(type, base) : 1;
        magnitudes.insert(magnitudes.end(), {tie - nudge, tie, tie + nudge});
      }
    }
  }
  Values values;
  for (const Real magnitude : magnitudes) {
    values.insert(values.end(), {convert(type, magnitude), convert(type, -magnitude)});
  }
  return values;
}

TEST_P(ReorderTest, SmallBetweenTheUsualLayouts) {
  check_all_pairs({2, 19, 3, 7}, {"nchw", "nhwc", "nChw16c"});
}

TEST_P(ReorderTest, CopiesBetweenAnyLayouts) {
  check_all_pairs({37}, {"a", "A8a"});
  check_all_pairs({19, 35}, {"ab", "ba", "aB16b", "Ab3a", "BA8a8b", "AB2b4a4b"});
  check_all_pairs({5, 18, 9}, {"abc", "acb", "bac", "cba", "aBc8b", "aCb5c"});
  check_all_pairs({18, 19, 2, 3}, {"oihw", "hwio", "chwn", "nChw8c", "ABcd16b16a", "ABcd8b16a2b", "Acdb16a"});
  check_all_pairs({2, 9, 10, 2, 3}, {"goihw", "ndhwc", "edcba", "aBCde4c8b2c"});
  check_all_pairs({2, 3, 4, 3, 2, 5}, {"abcdef", "fedcba", "acebdf", "aBcdEf2e2b"});
  check_all_pairs({2, 1, 2, 2, 1, 3, 2, 1, 2, 1, 2, 3}, {"abcdefghijkl", "lkjihgfedcba"});
  check_all_pairs({1, 1, 1}, {"abc", "aBc16b"});
  check_copy({{}, f32}, {{}, f32});
}

TEST_P(ReorderTest, TransposesWithEveryTail) {
  for (int size = 1; size <= 34; ++size) {
    check_copy(tensor({size, 21}), tensor({size, 21}, "ba"));
    check_copy(tensor({16, size}), tensor({16, size}, "ba"));
  }
}

TEST_P(ReorderTest, ReadsAndWritesViews) {
  const Dims dims{3, 16, 19};
  const MemoryDesc views[] = {
      window(dims), window(dims, "acb"), MemoryDesc::strided(dims, f32, {1000, 60, 3}),
      MemoryDesc::pitched(dims, f32, 64, 0), tensor({4, 32, 21}, "aBc8b").submemory(dims, {1, 8, 2})};
  for (const MemoryDesc& dst : views) {
    for (const MemoryDesc& src : views) check_copy(src, dst);
    for (const Dims& strides : {Dims{0, 19, 1}, {16, 1, 0}, {0, 0, 0}}) {
      check_copy(MemoryDesc::strided(dims, f32, strides), dst);
    }
  }
}

TEST_P(ReorderTest, PacksWeightsAndReadsThemBack) {
  const Operation users[] = {matmul(4, 19, 70), inner_product({4, 9, 2, 3}, 21),
                             convolution({.src = {1, 19, 5, 5}, .outputs = 35, .kernel = {3, 3}}),
                             convolution({.src = {1, 6, 9}, .outputs = 10, .kernel = {3}, .groups = 2})};
  for (const Operation& user : users) {
    for (const PrimitiveDesc& desc : candidates(describe({user}))) {
      const MemoryDesc& packed = desc.weights_desc();
      for (const char* tag : {"abx", "xba", "aBx4b"}) {
        check_copy(tensor(packed.dims(), tag), packed);
        check_copy(packed, tensor(packed.dims(), tag));
      }
      check_copy({packed.dims(), bf16}, packed);
    }
  }
}

TEST_P(ReorderTest, ConvertsBetweenAllTypes) {
  for (const DataType from : all_types()) {
    const Values values = hard_values(from);
    for (const DataType to : all_types()) {
      if (to != boolean) check(conversion(from, to, values));
    }
  }
}

TEST_P(ReorderTest, ConvertsEveryNumberButZeroToTrue) {
  for (const DataType from : all_types()) {
    Values values = hard_values(from);
    std::erase_if(values, [](Real value) { return std::isnan(value); });
    check(conversion(from, boolean, values));
  }
}

TEST_P(ReorderTest, ConvertsNanToFalse) {
  for (const DataType from : {f32, f64, f16, bf16}) check(conversion(from, boolean, {NAN, 1}), {0, 1});
}

TEST_P(ReorderTest, ConvertsWhileItMoves) {
  const Dims dims{3, 19, 7};
  for (const DataType type : all_types()) {
    check_copy({dims, type, "abc"}, {dims, type, "acb"});
    check_copy({dims, type, "acb"}, {dims, f32, "aBc8b"});
    check_copy({dims, f32, "aBc8b"}, {dims, type, "cba"});
    check_copy({dims, s16, "abc"}, {dims, type, "aBc16b"});
    check_copy(MemoryDesc({4, 20, 9}, type).submemory(dims, {0, 0, 2}),
               MemoryDesc({3, 19, 11}, type).submemory(dims, {0, 0, 2}));
  }
}

TEST_P(ReorderTest, SmallConversionsRoundToEvenAndSaturate) {
  check(conversion(f32, s32, {3e9f, -3e9f, NAN, 2147483520}), {2147483647, -2147483648.0, 0, 2147483520});
  check(conversion(f32, s8, {2.5, 3.5, -2.5, 200, -INFINITY, NAN}), {2, 4, -2, 127, -128, 0});
  check(conversion(f32, u8, {-1, 0.5, 254.5, 300, NAN}), {0, 0, 254, 255, 0});
  check(conversion(f32, f16, {65519, 65520, 0x1p-25, 0x1.8p-25, NAN}), {65504, INFINITY, 0, 0x1p-24, NAN});
  check(conversion(f32, bf16, {0x1.01p0, 0x1.03p0, FLT_MAX, NAN}), {1, 0x1.04p0, INFINITY, NAN});
  check(conversion(s64, u64, {0x1p53L + 1, -1}), {0x1p53L + 1, 0});
}

TEST_P(ReorderTest, KeepsTheSignOfZero) {
  for (const DataType to : {f32, f64, f16, bf16}) {
    const Problem problem = conversion(f32, to, {-0.0L, 0.0L});
    for_each_impl(problem, [&](const Primitive& primitive) {
      const Values zeros = Call(primitive.desc(), problem.values).run(primitive);
      EXPECT_TRUE(std::signbit(zeros[0]) && !std::signbit(zeros[1])) << to_string(to);
    });
  }
}

TEST_P(ReorderTest, AccumulatesWideTypesInTheirOwnPrecision) {
  for (const DataType type : {s32, u32, s64, u64, f64}) {
    for (const StoreMode mode : {StoreMode::add, StoreMode::sub}) {
      check({.operation = Reorder{{{37}, type}, {{37}, type}},
             .attributes = {.store_mode = mode},
             .data = Data::full});
    }
  }
}

TEST_P(ReorderTest, DividesWideIntegersExactly) {
  for (const DataType type : {s64, u64}) {
    Problem problem = conversion(u8, type, {3, 2});
    problem.attributes.store_mode = StoreMode::div;
    problem.values[Arg::dst] = {3 * (0x1p60L + 1), 5};
    check(problem, {0x1p60L + 1, 2});
  }
}

TEST_P(ReorderTest, StoresSignedValuesIntoAllOfU64) {
  constexpr Real large = 0x1p63L + 7;
  for (const auto& [mode, results] : {std::pair(StoreMode::add, Values{large + 3, large - 3, 0}),
                                      {StoreMode::sub, {large - 3, large + 3, 0x1p63L + 5}},
                                      {StoreMode::mul, {0x1p64L - 1, 0, 0}},
                                      {StoreMode::div, {large / 3, 0, 0}}}) {
    Problem problem = conversion(s64, u64, {3, -3, -0x1p63L});
    problem.attributes.store_mode = mode;
    problem.values[Arg::dst] = {large, large, 5};
    check(problem, results);

    Problem shifted = conversion(u8, u64, {10, 4});
    shifted.attributes = {.store_mode = mode, .zero_points = {{Arg::src}}};
    shifted.values[zero_points_arg(Arg::src)] = {7};
    shifted.values[Arg::dst] = {large, large};
    check(shifted, {results[0], results[1]});
  }
}

TEST_P(ReorderTest, IntegerDivisionByZeroDoesNotTrap) {
  for (const DataType type : {s8, s32, s64}) {
    Problem problem = conversion(type, type, {0, 0, -1, 3});
    problem.attributes.store_mode = StoreMode::div;
    problem.values[Arg::dst] = {0, 5, facts_of(type).lowest, 12};
    for_each_impl(problem, [&](const Primitive& primitive) {
      const Values quotients = Call(primitive.desc(), problem.values).run(primitive);
      EXPECT_EQ(quotients[2], facts_of(type).highest) << to_string(type);
      EXPECT_EQ(quotients[3], 4) << to_string(type);
    });
  }
}

TEST_P(ReorderTest, QuantizesThroughPostOps) {
  const Dims dims{2, 19, 5};
  const Attributes attributes{.post_ops = {binary(BinaryAlgorithm::mul, tensor({19, 1})),
                                           eltwise(EltwiseAlgorithm::linear, 64, 3), sum(0.5f)}};
  for (const DataType type : {f16, bf16, s8, u8, s16, s32, s4}) {
    check({Reorder{tensor(dims), {dims, type, "acb"}}, attributes});
    check({Reorder{{dims, type}, tensor(dims, "aBc8b")}, attributes});
  }
}

TEST_P(ReorderTest, EmptyTensorsNeedNoBuffers) { check_copy(tensor({3, 0, 5}), {{3, 0, 5}, s8, "aBc16b"}); }

TEST_P(ReorderTest, ReachesElementsBeyondFourGibibytes) {
  for (const std::int64_t far : {(1LL << 27) + 1, (1LL << 32) + 1}) {
    const MemoryDesc layouts[] = {MemoryDesc::strided({18, 19}, f32, {far, 1}),
                                  MemoryDesc::strided({18, 19}, f32, {1, far})};
    for (const MemoryDesc& src : layouts) {
      for (const MemoryDesc& dst : layouts) check_copy(src, dst);
    }
  }
}

TEST_P(ReorderTest, LargeTensorsSplitAmongThreads) {
  check_all_pairs({2, 67, 33, 35}, {"nchw", "nhwc"});
  check_copy(tensor({2, 67, 33, 35}), tensor({2, 67, 33, 35}, "nChw16c"));
  // Two threads must not share the byte that holds the end of one row and the start of the next.
  check_copy({{401, 403}, s8}, {{401, 403}, s4});
  check_copy({{401, 403}, u4}, {{401, 403}, u4, "ba"});
}

TEST_P(ReorderTest, FunctionCopiesOnlyWhenItMust) {
  const Tensor plain(tensor({2, 3}), {1, 2, 3, 4, 5, 6});
  EXPECT_EQ(reorder(stream, plain.memory(), tensor({2, 3})).data_handle(), plain.memory().data_handle());
  const Memory moved = reorder(stream, plain.memory(), {{2, 3}, s16, "ba"});
  const std::int16_t* data = moved.map<std::int16_t>();
  EXPECT_EQ(std::vector(data, data + 6), (std::vector<std::int16_t>{1, 4, 2, 5, 3, 6}));
}

TEST_P(ReorderTest, KeepsTheBitsOfEveryValueOfTheSameType) {
  for (const DataType type : {f16, bf16, f32}) {
    // Each half of an element is a NaN's upper part, signalling ones among them.
    std::vector<std::uint16_t> from(2 * 256);
    for (std::size_t i = 0; i < from.size(); ++i) from[i] = (i % 4 < 2 ? 0x7f81 : 0xfc01) + i / 8;
    const MemoryDesc desc({256}, type);
    for_each_impl({Reorder{desc, desc}}, [&](const Primitive& primitive) {
      std::vector<std::uint16_t> to(desc.size_bytes() / 2);
      primitive.execute(stream, {{Arg::src, {desc, cpu, from.data()}}, {Arg::dst, {desc, cpu, to.data()}}});
      EXPECT_TRUE(std::equal(to.begin(), to.end(), from.begin())) << to_string(type);
    });
  }
}

}  // namespace
}  // namespace primjit::test
