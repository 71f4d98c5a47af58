// Products whose factors are multiplied as they are stored, several terms to a word.

#include "tests/support/fixtures.hpp"
#include "tests/support/shapes.hpp"

namespace primjit::test {
namespace {

struct Types {
  DataType src;
  DataType weights;
  DataType dst;
};
constexpr std::array all_types{Types{bf16, bf16, f32}, Types{u8, s8, s32}, Types{s8, u8, f32},
                               Types{s8, s8, s32}, Types{u8, u8, s32}};

template <class Product> Product in_types(Product op, const Types& types) {
  const auto typed = [](const MemoryDesc& desc, DataType type) {
    return MemoryDesc::from_layout(desc.dims(), type, desc.layout());
  };
  op.src = typed(op.src, types.src);
  op.weights = typed(op.weights, types.weights);
  op.dst = typed(op.dst, types.dst);
  return op;
}

class WordsTest : public IsaTest {
 protected:
  static void check_in_place(const Operation& operation, const Attributes& attributes = {}) {
    check({operation, attributes, Data::full});
    const auto needs_no_copy = [](const PrimitiveDesc& desc) {
      return desc.impl_info_str().starts_with("x64:direct") && desc.memory_consumption() == 0;
    };
    EXPECT_TRUE(std::ranges::any_of(candidates(describe({operation, attributes})), needs_no_copy))
        << to_string(Problem{operation, attributes});
  }
};
INSTANTIATE_TEST_SUITE_P(, WordsTest, each_isa(), isa_name);

// The gap after each row of a window is NaN, and the last row ends at a guard page.
TEST_P(WordsTest, SmallLastWordMayBeCut) {
  for (const Types& types : all_types) {
    for (const int depth : {2, 3, 4, 5, 33, 38})
      check_in_place(in_types(matmul(7, depth, 19, {.src = "window"}), types));
  }
}

TEST_P(WordsTest, EveryTileShapeHasItsRegisters) {
  for (const Types& types : all_types) {
    for (const auto& [rows, columns] : {std::pair(1, 200), {2, 130}, {25, 70}, {30, 3}})
      check_in_place(in_types(matmul(rows, 36, columns), types));
  }
}

TEST_P(WordsTest, PassesAddUpExactlyAndEndInACutWord) {
  for (const Types& types : all_types)
    check({.operation = in_types(matmul(3, 8195, 17), types), .data = Data::full});
  check({.operation = in_types(matmul(2, 50001, 3), {s8, s8, s32}), .data = Data::full});
}

TEST_P(WordsTest, ConvolutionsNeedNoCopy) {
  for (const Types& types : all_types) {
    check_in_place(in_types(convolution({.src = {2, 35, 9, 8},
                                         .outputs = 20,
                                         .kernel = {3, 5},
                                         .strides = {2, 1},
                                         .padding = {1, 2},
                                         .bias = false}),
                            types));
    check_in_place(in_types(
        convolution({.src = {1, 24, 6, 7}, .outputs = 36, .kernel = {3, 3}, .groups = 2, .bias = false}),
        types));
  }
}

TEST_P(WordsTest, SmallFewChannelsAreReadAsWholeWords) {
  for (const Types& types : all_types) {
    for (const int channels : {1, 3, 6}) {
      const Convolution op = convolution(
          {.src = {1, channels, 7, 9}, .outputs = 20, .kernel = {3, 3}, .padding = {1, 2}, .bias = false});
      check({in_types(op, types), {}, Data::full});
      if (types.src != bf16)
        check({in_types(op, types), {.zero_points = {{.tensor = Arg::src}}}, Data::full});
    }
  }
}

TEST_P(WordsTest, OtherLayoutsAreCopiedIntoWords) {
  for (const Types& types : all_types) {
    for (const Tags& tags :
         {Tags{"ab", "ab", "ab"}, Tags{"ba", "ba", "ba"}, Tags{"aB8b", "BA4b8a", "aB16b"}}) {
      for (const int depth : {40, 41})
        check({.operation = in_types(matmul(9, depth, 21, tags), types), .data = Data::full});
    }
  }
}

TEST_P(WordsTest, SmallZeroPointOfTheSourceLeavesThePaddingOut) {
  for (const Types& types : std::span(all_types).subspan(1)) {
    for (const DataType type : {s32, u8}) {
      const Attributes shifted{.zero_points = {{.tensor = Arg::src, .type = type}}};
      check_in_place(
          in_types(
              convolution(
                  {.src = {1, 34, 7, 9}, .outputs = 70, .kernel = {3, 3}, .padding = {1, 2}, .bias = false}),
              types),
          shifted);
      check({in_types(matmul(2, 5001, 21, {.weights = "ab"}), types), shifted, Data::full});
    }
  }
}

TEST_P(WordsTest, FewRowsConvertNarrowWeightsInRegisters) {
  for (const DataType type : {f16, bf16, s8, u8}) {
    for (const int rows : {1, 4}) check_in_place(in_types(matmul(rows, 37, 208), {f32, type, f32}));
  }
}

TEST_P(WordsTest, DepthwiseBytesAreExactInFloats) {
  const Convolution op = convolution({.src = {1, 35, 9, 9},
                                      .outputs = 35,
                                      .kernel = {7, 7},
                                      .groups = 35,
                                      .padding = {3, 3},
                                      .bias = false});
  const Problem problem{in_types(op, {u8, s8, f32}), {.zero_points = {{.tensor = Arg::src}}}, Data::full};
  check(problem);
  EXPECT_TRUE(describe(problem).impl_info_str().starts_with("x64:window"));
}

TEST_P(WordsTest, ExactResultsTakeBiasAndPostOps) {
  Matmul op = in_types(matmul(5, 4000, 18), {u8, s8, s32});
  op.bias = {{1, 18}, s32};
  check({op, {.post_ops = {sum(), relu()}}, Data::full});
}

}  // namespace
}  // namespace primjit::test
