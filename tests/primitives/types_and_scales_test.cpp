// Products in other types than f32, and scales and zero points.

#include "tests/support/fixtures.hpp"
#include "tests/support/samples.hpp"
#include "tests/support/shapes.hpp"

namespace primjit::test {
namespace {

using TypesTest = IsaTest;
INSTANTIATE_TEST_SUITE_P(, TypesTest, each_isa(), isa_name);

TEST_P(TypesTest, SmallIntegerProductsDoNotSaturateOnTheWay) {
  check({.operation = in_types(matmul(1, 2, 1), u8, s8, s32),
         .values = {{Arg::src, {255, 255}}, {Arg::weights, {127, 127}}}},
        {64770});
  const ConvolutionShape shape{.src = {1, 3, 5, 5}, .kernel = {5, 5}, .bias = false};
  check({.operation = in_types(convolution(shape), s8, s8, s8),
         .values = {{Arg::src, Values(75, 1)}, {Arg::weights, Values(75, 1)}}},
        {75});
}

TEST_P(TypesTest, IntegerResultMakesNoDetourThroughF32) {
  Problem problem{.operation = in_types(
                      convolution({.src = {1, 8192, 1, 1}, .kernel = {1, 1}, .bias = false}), s8, s8, s32),
                  .values = {{Arg::src, Values(8192, 50)}, {Arg::weights, Values(8192, -128)}}};
  problem.values[Arg::weights][0] = -87;
  check(problem, {-52426750});
  problem.attributes.post_ops = {binary(BinaryAlgorithm::add, {{1}, s32}), sum()};
  problem.values.insert({{post_op_arg(0), {0x1p30L + 1}}, {Arg::dst, {2}}});
  check(problem, {0x1p30L + 3 - 52426750});
}

TEST_P(TypesTest, LargeIntegerSumSaturatesOnlyAtTheEnd) {
  constexpr int depth = 140'000;
  Values weights(depth, 127);
  weights.resize(2 * depth, 127);
  for (int k = depth / 2; k < depth; ++k) weights[2 * k] = -127;
  check({.operation = in_types(matmul(1, depth, 2), u8, s8, s32),
         .values = {{Arg::src, Values(depth, 255)}, {Arg::weights, weights}}},
        {0, 0x1p31L - 1});
}

TEST_P(TypesTest, ADifferenceOfUnsignedValuesMayBeNegativeOnTheWay) {
  using enum BinaryAlgorithm;
  const MemoryDesc narrow({2}, u8);
  const MemoryDesc wide({2}, u64);
  for (const DataType type : {u8, u32, u64}) {
    const MemoryDesc dst({2}, type);
    const Inputs values{{Arg::src, {1, 9}},
                        {src_arg(1), {5, 5}},
                        {post_op_arg(0), {5, 5}},
                        {post_op_arg(1), {10, 10}},
                        {Arg::dst, {10, 10}}};
    const auto expect = [&](const Operation& op, const Attributes& attributes, const Values& results) {
      Problem problem{op, attributes};
      for (const auto& [arg, desc] : declared_args(problem)) problem.values[arg] = values.at(arg);
      check(problem, results);
    };
    expect(Binary{wide, narrow, dst, sub}, {.store_mode = StoreMode::add}, {6, 14});
    expect(Binary{narrow, wide, dst, sub}, {.post_ops = {binary(add, narrow)}}, {1, 9});
    expect(Reorder{wide, dst}, {.post_ops = {binary(sub, narrow)}, .store_mode = StoreMode::add}, {6, 14});
    expect(Reorder{narrow, dst}, {.post_ops = {binary(sub, wide), binary(add, narrow)}}, {6, 14});
  }
}

TEST_P(TypesTest, PostOpsKeepBothNegativeValuesAndThoseBeyondS64) {
  using enum BinaryAlgorithm;
  constexpr Real big = 0x1p64L - 16;
  const MemoryDesc wide({2}, u64);
  const MemoryDesc small({2}, s8);
  const Inputs values{{Arg::src, {big + 9, big + 1}},
                      {src_arg(1), {0, 0}},
                      {post_op_arg(0), {big + 5, big + 5}},
                      {post_op_arg(1), {-3, -3}},
                      {Arg::dst, {1, 1}}};
  const auto expect = [&](DataType type, const Attributes& attributes, const Values& results) {
    const MemoryDesc dst({2}, type);
    for (const Operation& op : {Operation(Reorder{wide, dst}), {Binary{wide, small, dst, add}}}) {
      Problem problem{op, attributes};
      for (const auto& [arg, desc] : declared_args(problem)) problem.values[arg] = values.at(arg);
      check(problem, results);
    }
  };
  const PostOp less_big = binary(sub, wide);
  expect(s32, {.post_ops = {less_big}}, {4, -4});
  expect(boolean, {.post_ops = {less_big}}, {1, 1});
  expect(boolean, {.store_mode = StoreMode::sub}, {1, 1});
  expect(u64, {.post_ops = {less_big, binary(mul, small)}}, {0, 12});
  expect(s64, {.post_ops = {less_big, binary(max, small)}}, {4, -3});
  expect(u8, {.post_ops = {less_big, binary(lt, small)}}, {0, 1});
  expect(s8, {.post_ops = {less_big, relu()}, .store_mode = StoreMode::sub}, {-3, 1});
  expect(u64, {.post_ops = {less_big}, .store_mode = StoreMode::sub}, {0, 5});
  expect(u64, {.post_ops = {SumPostOp{1, 3}, binary(add, small)}}, {big + 4, big - 4});
}

TEST_P(TypesTest, AZeroPointLeavesU64ItsRange) {
  using enum BinaryAlgorithm;
  constexpr Real big = 0x1p64L - 16;
  const MemoryDesc wide({2}, u64);
  const MemoryDesc words({2}, u32);
  const auto expect = [](const Operation& op, Arg shifted, StoreMode mode, Inputs values,
                         const Values& results) {
    values[zero_points_arg(shifted)] = {7};
    check({.operation = op, .attributes = {.store_mode = mode, .zero_points = {{shifted}}}, .values = values},
          results);
  };
  constexpr StoreMode assign = StoreMode::assign;
  expect(Binary{words, wide, wide, add}, Arg::src, assign, {{Arg::src, {10, 4}}, {src_arg(1), {big, big}}},
         {big + 3, big - 3});
  expect(Binary{words, words, wide, mul}, Arg::src, assign,
         {{Arg::src, {0x1p32L - 1, 4}}, {src_arg(1), {0x1p32L - 1, 1}}}, {(0x1p32L - 8) * (0x1p32L - 1), 0});
  expect(Reorder{wide, wide}, Arg::src, assign, {{Arg::src, {big, 4}}}, {big - 7, 0});
  expect(Reorder{wide, wide}, Arg::dst, assign, {{Arg::src, {big, 4}}}, {big + 7, 11});
  expect(Reorder{words, wide}, Arg::dst, StoreMode::sub, {{Arg::src, {3, 3}}, {Arg::dst, {big, 5}}},
         {big - 3, 2});
}

TEST_P(TypesTest, SmallNanStaysInItsRowOfNarrowFloats) {
  for (const DataType type : {bf16, f16}) {
    Problem problem{.operation = in_types(matmul(4, 33, 19), type, type, type),
                    .values = {{Arg::src, Values(33, 1)}}};
    problem.values[Arg::src].resize(4 * 33, NAN);
    check(problem);
  }
}

TEST_P(TypesTest, EveryPassTakesEveryFloatType) {
  for (const DataType type : {f64, f16, bf16}) {
    for (Problem& problem : problems_on({2, 9, 2, 3}, tagged("nhwc", type))) {
      problem.data = Data::full;
      check(problem);
    }
  }
}

TEST_P(TypesTest, EveryForwardPassTakesQuantizedBytes) {
  const Attributes attributes{.scales = {{Arg::src}, {Arg::dst}}, .zero_points = {{Arg::src}, {Arg::dst}}};
  for (const Operation& operation : operations_on({2, 9, 2, 3}, tagged("nhwc", s8))) {
    const Descs descs = declared_args({operation});
    // Scales and shifts are floats.
    if (!descs.contains(Arg::scale) && !descs.contains(Arg::bias)) check({operation, attributes});
  }
}

TEST_P(TypesTest, SmallScalesAndZeroPointsGiveTheKnownResult) {
  Matmul op = in_types(matmul(1, 2, 2), u8, s8, u8);
  op.bias = tensor({2});
  // (1, 2) times ((1, -4), (2, 8)), plus (1, -20), relu, and back to bytes.
  check({.operation = op,
         .attributes = {.post_ops = {relu()},
                        .scales = {{Arg::src}, {Arg::weights, 2}, {Arg::dst}},
                        .zero_points = {{Arg::src}, {Arg::dst}}},
         .values = {{Arg::src, {130, 132}},
                    {zero_points_arg(Arg::src), {128}},
                    {scales_arg(Arg::src), {0.5}},
                    {Arg::weights, {4, -1, 8, 2}},
                    {scales_arg(Arg::weights), {0.25, 4}},
                    {Arg::bias, {1, -20}},
                    {scales_arg(Arg::dst), {0.125}},
                    {zero_points_arg(Arg::dst), {10}}}},
        {58, 10});
}

TEST_P(TypesTest, PaddingStandsForZeroAndNotForTheZeroPoint) {
  const ConvolutionShape shape{.src = {1, 1, 2}, .kernel = {3}, .padding = {1}, .bias = false};
  check(
      {.operation = in_types(convolution(shape), u8, s8, s32),
       .attributes = {.zero_points = {{Arg::src}}},
       .values = {{Arg::src, {101, 102}}, {zero_points_arg(Arg::src), {100}}, {Arg::weights, {1, 10, 100}}}},
      {210, 21});
}

// The sum is then one of products, whose second factor has padding too.
TEST_P(TypesTest, ScalesAreNotReadInASingleWindowsPadding) {
  for (const int side : {0, 1}) {
    for (const int rows : {2, 9}) {
      ConvolutionShape shape{.src = {2, 19, 2, 2}, .kernel = {3, 3}, .strides = {3, 3}, .padding = {1, 1}};
      shape.src[3 - side] = rows;
      for (const char* tag : {"abx", "axb"}) {
        Pooling op = pooling(PoolingAlgorithm::average_with_padding, shape, tag);
        op.src = typed(op.src, s8);
        check({op, {.scales = {{.tensor = Arg::src, .mask = 4 << side, .type = f16}}}});
      }
    }
  }
}

TEST_P(TypesTest, NarrowWeightsHaveScalesForGroupsAlongTheSum) {
  for (const DataType weights : {s8, u8, s4, u4}) {
    // The last group is short.
    const Attributes attributes{.scales = {{Arg::weights, 3, {32, 1}, f16}},
                                .zero_points = {{Arg::weights, 3, {16, 1}, weights}}};
    const char* tag = facts_of(weights).lowest < 0 ? "any" : "ba";
    check({in_types(matmul(3, 77, 35, {.weights = tag}), f32, weights, f32), attributes});
    check({in_types(matmul(3, 77, 35, {.weights = tag}), s8, weights, bf16), attributes});
  }
}

TEST_P(TypesTest, ReorderQuantizesEachChannelAndBack) {
  const Dims dims{3, 19, 5};
  for (const DataType type : {u8, s4}) {
    const auto along_channels = [&](Arg arg) {
      return Attributes{.scales = {{arg, 2}}, .zero_points = {{arg, 2, {}, type}}};
    };
    check({.operation = Reorder{tensor(dims), {dims, type, "aBc16b"}},
           .attributes = along_channels(Arg::dst),
           .data = Data::full});
    check({.operation = Reorder{{dims, type, "acb"}, tensor(dims)},
           .attributes = along_channels(Arg::src),
           .data = Data::full});
  }
}

TEST_P(TypesTest, MathModeKeepsAtLeastItsPrecision) {
  for (const MathMode mode : {MathMode::tf32, MathMode::bf16}) {
    check({.operation = matmul(7, 40, 19), .attributes = {.math_mode = mode}, .data = Data::full});
    for (const Operation& pass : passes_of(convolution({.src = {2, 9, 5}, .outputs = 19, .kernel = {3}}))) {
      check({.operation = pass, .attributes = {.math_mode = mode}, .data = Data::full});
    }
  }
}

TEST_P(TypesTest, MathModeLeavesAllButProductsAlone) {
  for (const Operation& operation : operations_on({2, 9, 2, 3}, tagged("nhwc"))) {
    const Problem problem{
        .operation = operation, .attributes = {.math_mode = MathMode::bf16}, .data = Data::full};
    if (!is_contraction(kind_of(problem))) check(problem);
  }
}

}  // namespace
}  // namespace primjit::test
