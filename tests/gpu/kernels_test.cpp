// Problems that reach each GPU kernel in each of its ways.

#include "tests/gpu/kernels.hpp"

namespace primjit::test {
namespace {

INSTANTIATE_TEST_SUITE_P(, KernelTest, each_isa(), isa_name);

TEST_P(KernelTest, EveryTileHasTailsOnEverySide) {
  check_with({in_types(matmul(136, 328, 264, {.weights = "ba"}), bf16, bf16, f32)},
             {"wgmma:128x256", "wgmma:128x128", "wgmma:128x64", "wgmma:64x128", "mma:128x128", "mma:64x64",
              "fma:128x128", "fma:64x64"});
  check_with({in_types(matmul(9, 72, 136, {.weights = "ba"}), f16, f16, f16)}, {"mma:16x128", "fma:16x128"});
  check_with({in_types(matmul(9, 80, 70, {.weights = "ba"}), f16, f16, f16)}, {"mma:16x32:thin"});
  check_with({in_types(matmul(150, 72, 24, {.weights = "ba"}), f16, f16, f16)}, {"mma:128x32", "fma:128x32"});
}

TEST_P(KernelTest, FactorsLieAlongTheSumOrAcrossIt) {
  for (const Tags& tags : {Tags{"ab", "ab", "ab"}, Tags{"ba", "ba", "ab"}, Tags{"ba", "ab", "ba"}}) {
    check_with({in_types(matmul(136, 88, 136, tags), f16, f16, f16)}, {"wgmma:128x256", "mma:64x64"});
    check_with({matmul(68, 44, 72, tags)}, {"fma:128x128"});
  }
  check_with({in_types(matmul(70, 22, 38, {"ba", "ab", "ab"}), f64, f64, f64)}, {"fma:64x64"});
}

TEST_P(KernelTest, OddSizesAreCopiedInSmallerPieces) {
  check_with({in_types(matmul(67, 70, 68, {.weights = "ab"}), bf16, bf16, bf16)}, {"mma:64x64"});
  check_with({in_types(matmul(67, 99, 69, {.weights = "ab"}), bf16, bf16, bf16)}, {"mma:64x64"});
}

TEST_P(KernelTest, BytesAreMultipliedExactly) {
  check_with({.operation = in_types(matmul(70, 304, 136), u8, s8, s32), .data = Data::full},
             {"wgmma:128x256", "mma:64x64"});
  check_with({.operation = in_types(matmul(40, 150, 48, {.weights = "ab"}), s8, s8, s32), .data = Data::full},
             {"mma:64x64"});
  check_with({.operation = in_types(matmul(40, 160, 48), s8, u4, s32), .data = Data::full}, {"mma:64x64"});
}

TEST_P(KernelTest, TensorCoresRoundOnlyWhenAllowed) {
  const auto names = [](const Problem& problem) {
    std::string all;
    for (const PrimitiveDesc& desc : candidates(describe(problem))) all += desc.impl_info_str();
    return all;
  };
  EXPECT_EQ(names({matmul(64, 64, 64)}).find("mma"), std::string::npos);
  check_with({matmul(40, 72, 48), {.math_mode = MathMode::tf32}, Data::full}, {"mma:64x64"});
  check_with({in_types(matmul(40, 72, 48), f32, bf16, f32), {.math_mode = MathMode::bf16}, Data::full},
             {"mma:64x64"});
  check_with({.operation = in_types(matmul(40, 72, 48), f16, bf16, f32), .data = Data::full}, {"mma:64x64"});
}

TEST_P(KernelTest, LongSumsAreSplitAndFinishedOnce) {
  const Attributes fused{.post_ops = {sum(), relu()}};
  check_with({in_types(matmul(2, 16400, 72), bf16, bf16, f32), fused},
             {"wgmma:64x128:split", "mma:16x128:split", "fma:64x64:split", "rows:split"});
}

TEST_P(KernelTest, BlocksGoOnToFurtherTilesAndBatches) {
  const Matmul batched{.src = {{2, 3, 136, 80}, bf16},
                       .weights = {{2, 3, 80, 72}, bf16},
                       .dst = {{2, 3, 136, 72}, bf16, "acbd"}};
  check_with({batched}, {"wgmma:128x128"});
  check_with({in_types(matmul(2200, 16, 136), f16, f16, f16)}, {"wgmma:64x128"});
}

// Each block has three tasks or more, so that a team comes to its second turn.
TEST_P(KernelTest, TeamsTakeTasksInTurn) {
  const int tasks = 3 * gpu_info(engine.index()).multiprocessors + 1;
  check_with({in_types(matmul(tasks * 128 - 7, 136, 24), bf16, bf16, bf16)}, {"wgmma:128x64:pingpong"});
  check_with({in_types(matmul(tasks * 128 - 7, 72, 72), bf16, bf16, bf16)}, {"wgmma:128x128:pingpong"});
}

TEST_P(KernelTest, ConvolutionIsAnImplicitProduct) {
  const Convolution op = in_types(
      convolution(
          {.src = {2, 24, 9, 10}, .outputs = 136, .kernel = {3, 3}, .strides = {1, 2}, .padding = {1, 1}}),
      f16, f16, f16);
  check_with({op, {.post_ops = {relu()}}}, {"wgmma:128x256", "mma:64x64"});
  check_with({with_direction(op, Direction::backward_weights)}, {"wgmma:64x128", "mma:64x64"});
  check_with(
      {in_types(convolution({.src = {1, 3, 12, 12}, .outputs = 16, .kernel = {7, 7}, .padding = {3, 3}}), f16,
                f16, f16)},
      {"mma:64x64"});
}

TEST_P(KernelTest, TeamsSpanPartOfAWarpOrManyWarps) {
  for (const std::int64_t length : {3, 24, 200, 1031, 5000, 40000}) {
    for (const char* tag : {"ab", "ba"}) {
      const MemoryDesc desc({length < 1000 ? 37 : 4, length}, f32, tag);
      check_with({Softmax{desc, desc, 1}}, {length > 4096 ? "rows:split" : "rows"});
    }
  }
}

TEST_P(KernelTest, TransposesGoThroughSharedMemory) {
  for (const DataType type : {u8, bf16, f32, f64})
    check_with({Reorder{{{2, 72, 133}, type, "abc"}, {{2, 72, 133}, type, "acb"}}}, {"transpose"});
  check_with({Reorder{{{2, 32, 300}, f32, "abc"}, {{2, 32, 300}, bf16, "aBc16b"}}}, {"transpose"});
}

}  // namespace
}  // namespace primjit::test
