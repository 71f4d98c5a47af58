// Products of 16-bit floats, of bytes, and of float activations with narrow weights.

#include <primjit/unstable.hpp>

#include "tests/gpu/kernels.hpp"

namespace primjit::test {
namespace {

// For the weights of a matmul. A group of 0 stands for a whole column.
Quantization columns(std::int64_t group, DataType type) {
  return group == 0 ? Quantization{Arg::weights, 2, {}, type}
                    : Quantization{Arg::weights, 3, {group, 1}, type};
}

// An operation, and what its weights' scales look like.
struct Layer {
  Operation operation;
  int channel_mask;  // One for each output channel.
  int input_mask;    // The dimension that groups of inputs lie along.
  Dims groups;
};

// One of each kind but matmul, with padding wherever it can have some.
std::vector<Layer> layers(DataType src, DataType weights, DataType dst) {
  const auto window = [](std::int64_t inputs, std::int64_t outputs, std::int64_t groups = 0) {
    return convolution({.src = {1, inputs, 5, 4},
                        .outputs = outputs,
                        .kernel = {3, 2},
                        .groups = groups,
                        .padding = {1, 1}});
  };
  const Convolution strided =
      convolution({.src = {1, 7, 8}, .outputs = 64, .kernel = {3}, .strides = {2}, .padding = {1}});
  return {{in_types(inner_product({5, 70}, 19), src, weights, dst), 1, 2, {1, 32}},
          {in_types(window(64, 21), src, weights, dst), 1, 2, {1, 32, 1, 1}},
          {in_types(window(19, 19, 19), src, weights, dst), 3, 0, {}},
          {in_types(transposed(strided), src, weights, dst), 1, 2, {1, 32, 1}}};
}

class NarrowTest : public KernelTest {
 protected:
  // The first candidate needs no scratch memory, and has so many kernels.
  static void expect_decoding_in_place(const PrimitiveDesc& desc, std::size_t kernels = 1) {
    SCOPED_TRACE(desc.impl_info_str());
    EXPECT_EQ(desc.memory_consumption(), 0);
    EXPECT_EQ(unstable::dump_kernels(desc).size(), kernels);
  }

  void check_decoding(const Problem& problem, std::initializer_list<std::string_view> wanted) const {
    check_with(problem, wanted);
    expect_decoding_in_place(describe(problem));
  }
};
INSTANTIATE_TEST_SUITE_P(, NarrowTest, each_isa(), isa_name);

TEST_P(NarrowTest, EveryLayerTakesSixteenBitFloats) {
  for (const DataType type : {bf16, f16}) {
    for (const Layer& layer : layers(type, type, type))
      check_with({layer.operation, {}, Data::full}, {"mma"});
  }
}

TEST_P(NarrowTest, EveryLayerSumsBytesExactly) {
  for (const Layer& layer : layers(u8, s8, s32)) check_with({layer.operation, {}, Data::full}, {"mma"});
  for (const Layer& layer : layers(s8, s8, s32)) {
    const Attributes shifted{
        .zero_points = {{Arg::src}, {Arg::weights, layer.channel_mask, {}, s8}, {Arg::dst}}};
    check_with({layer.operation, shifted, Data::full}, {"fma", "mma:64x64:compensated"});
  }
}

// Padding stands for 0 and not for the zero point, so the borders have compensations of their own.
TEST_P(NarrowTest, ZeroPointsOfEitherFactorAreCompensated) {
  const Convolution op = in_types(
      convolution(
          {.src = {2, 16, 6, 5}, .outputs = 24, .kernel = {3, 3}, .strides = {1, 2}, .padding = {2, 1}}),
      u8, s8, s32);
  for (const Quantization& each :
       {Quantization{Arg::src}, Quantization{Arg::src, 1}, Quantization{Arg::weights, 1}})
    check_with({op, {.zero_points = {each}}, Data::full},
               {"wgmma:64x128:compensated", "mma:64x64:compensated"});
  const PrimitiveDesc large(in_types(matmul(4096, 4096, 4096), u8, s8, s32), {.zero_points = {{Arg::src}}},
                            unstable::gpu_target("sm_90a"));
  EXPECT_TRUE(large.impl_info_str().starts_with("nvptx:wgmma")) << large.impl_info_str();
}

// With a row of the identity as src, dst has each weight less each zero point.
TEST_P(NarrowTest, EveryIntegerIsDecodedExactly) {
  for (const DataType src : {f16, bf16}) {
    for (const auto& [weights, zero_points] :
         {std::pair(s4, undef), {u4, s4}, {u4, u8}, {s8, undef}, {u8, undef}, {u8, u8}, {s8, s8}}) {
      Problem problem{in_types(matmul(16, 16, 32, {.weights = "ba"}), src, weights, f32)};
      const auto nth = [](DataType type, int i) { return lowest(type) + i % (1 << bits_of(type)); };
      for (int i = 0; i < 16 * 16; ++i) problem.values[Arg::src].push_back(i % 17 == 0 ? 1 : 0);
      for (int i = 0; i < 16 * 32; ++i) problem.values[Arg::weights].push_back(nth(weights, i + i / 256 * 7));
      if (zero_points != undef) {
        problem.attributes.zero_points = {columns(0, zero_points)};
        for (int i = 0; i < 32; ++i)
          problem.values[zero_points_arg(Arg::weights)].push_back(nth(zero_points, i * 255 / 31));
      }
      check_with(problem, {"mma:16x32:thin"});
    }
  }
}

TEST_P(NarrowTest, FewRowsShareTheSumAmongWarps) {
  for (const auto& [rows, depth, group, name] : {std::tuple(1, 1040, 0, "mma:8x32:thin"),
                                                 {11, 2080, 32, "mma:16x32:thin"},
                                                 {37, 592, 16, "mma:32x32:thin"},
                                                 {8, 1024, 128, "mma:8x32:thin"}}) {
    check_decoding(
        {in_types(matmul(rows, depth, 41, {.weights = "ba"}), bf16, u4, f32),
         {.post_ops = {sum()}, .scales = {columns(group, f16)}, .zero_points = {columns(group, u4)}},
         Data::full},
        {name});
  }
}

TEST_P(NarrowTest, AProducerDecodesForWgmma) {
  check_decoding({in_types(matmul(264, 200, 136, {.weights = "ba"}), f16, s8, f32),
                  {.scales = {columns(0, f32)}},
                  Data::full},
                 {"wgmma:256x128", "wgmma:128x128", "wgmma:64x128"});
  check_decoding({in_types(matmul(72, 608, 136, {.weights = "ba"}), bf16, s4, f32),
                  {.scales = {columns(32, bf16)}, .zero_points = {columns(32, s4)}},
                  Data::full},
                 {"wgmma:128x128"});
  check_decoding({in_types(matmul(72, 336, 136, {.weights = "ab"}), bf16, u4, f32),
                  {.scales = {columns(128, f32)}},
                  Data::full},
                 {"wgmma:128x128"});
}

TEST_P(NarrowTest, EveryLayerScalesBytesAndFusesPostOps) {
  for (const Layer& layer : layers(u8, s8, u8)) {
    check({layer.operation,
           {.post_ops = {sum(0.25), relu(0.5)},
            .scales = {{Arg::src}, {Arg::weights, layer.channel_mask}, {Arg::dst}},
            .zero_points = {{Arg::src, 0, {}, u8}, {Arg::dst, 0, {}, u8}}},
           Data::full});
  }
}

TEST_P(NarrowTest, BytesGiveAnyTypeOfResult) {
  for (const DataType dst : {s8, f16, bf16, f32}) {
    check_with({in_types(matmul(9, 48, 24), s8, s8, dst),
                {.scales = {{Arg::src}, columns(0, f32), {Arg::dst}}},
                Data::full},
               {"mma"});
  }
}

TEST_P(NarrowTest, EveryLayerDecodesItsWeights) {
  for (const Layer& layer : layers(f16, u4, f16)) {
    const int mask = layer.channel_mask | layer.input_mask;
    const Problem problem{layer.operation,
                          {.scales = {{Arg::weights, mask, layer.groups, f16}},
                           .zero_points = {{Arg::weights, mask, layer.groups, u4}}},
                          Data::full};
    check_with(problem, {"mma"});
    // A kernel for each phase of the stride.
    expect_decoding_in_place(describe(problem), kind_of(problem) == PrimitiveKind::deconvolution ? 2 : 1);
  }
}

// In the strict math mode, tensor cores are offered only because they round nothing.
TEST_P(NarrowTest, GroupScalesMultiplySumsOnTensorCores) {
  const auto grouped = [](std::int64_t group, DataType scales, DataType zero_points) {
    return Attributes{.scales = {columns(group, scales)}, .zero_points = {columns(group, zero_points)}};
  };
  check_decoding({in_types(matmul(70, 256, 136), bf16, u4, f32), grouped(128, f32, u4), Data::full},
                 {"mma:128x128", "mma:64x64"});
  check_decoding({in_types(matmul(1, 96, 136), bf16, u8, f32), grouped(32, bf16, u8), Data::full},
                 {"mma:16x128"});
  check_decoding({in_types(matmul(70, 200, 24), f16, s8, f32), grouped(64, f16, u8), Data::full},
                 {"mma:128x32"});
  check_decoding({in_types(matmul(5, 144, 24), f16, s4, f16), grouped(48, f32, s4), Data::full}, {"mma"});
  // The weights have the rows of the tile.
  check_decoding(
      {in_types(matmul(70, 160, 72, {.dst = "ba"}), bf16, s4, f32), grouped(32, f32, s8), Data::full},
      {"mma:128x128", "mma:64x64"});
  check_decoding({in_types(matmul(9, 128, 24), s8, s4, f32), grouped(64, f32, s4), Data::full}, {"mma"});
}

// The gap after each row of a window is NaN, and every other row of 4 bits starts in the middle of a byte.
TEST_P(NarrowTest, TailsAndOddSizesReadNothingBesideThem) {
  for (const char* weights : {"ab", "ba"}) {
    const Tags tags{.src = "window", .weights = weights};
    check_decoding({in_types(matmul(3, 77, 35, tags), bf16, s4, f32), {.scales = {columns(32, bf16)}}},
                   {"mma"});
  }
  check_decoding({in_types(matmul(1, 33, 7, {.src = "window"}), f32, u4, f32),
                  {.scales = {columns(24, f16)}, .zero_points = {columns(10, s32)}}},
                 {"fma"});
}

TEST_P(NarrowTest, ZeroPointsReachTensorCoresOnlyInATypeThatHoldsTheDifference) {
  // -128 - 255 and -127 - 254 have more bits than bf16, so the kernel must take tf32.
  const Problem wide{
      .operation = in_types(matmul(1, 2, 1), bf16, s8, f32),
      .attributes = {.zero_points = {columns(0, u8)}},
      .values = {{Arg::src, {1, 1}}, {Arg::weights, {-128, -2}}, {zero_points_arg(Arg::weights), {255}}}};
  check(wide, {-383 - 257});
  check_with(wide, {"mma"});
  check({.operation = in_types(matmul(1, 2, 1), f16, u8, f32),
         .attributes = {.zero_points = {columns(0, s32)}},
         .values = {{Arg::src, {1, 1}}, {Arg::weights, {0, 2}}, {zero_points_arg(Arg::weights), {100'001}}}},
        {-200'000});
  check_with({in_types(matmul(9, 64, 24), u8, u4, s32), {.zero_points = {columns(32, u4)}}, Data::full},
             {"mma"});
}

TEST_P(NarrowTest, MathModeTakesF32ActivationsToTensorCores) {
  for (const MathMode mode : {MathMode::tf32, MathMode::bf16}) {
    const Attributes attributes{.scales = {columns(mode == MathMode::tf32 ? 32 : 0, f32)}, .math_mode = mode};
    check_decoding({in_types(matmul(9, 72, 24), f32, s8, f32), attributes, Data::full}, {"mma"});
  }
}

TEST_P(NarrowTest, LongSumsAreRightWholeAndSplit) {
  for (const std::int64_t group : {0, 128}) {
    check_decoding({in_types(matmul(2, 16500, 3), bf16, s4, f32), {.scales = {columns(group, f32)}}},
                   {"mma:64x64", "mma:64x64:split"});
  }
  check_decoding({in_types(matmul(2, 16512, 3, {.weights = "ba"}), bf16, s8, f32)},
                 {"wgmma:64x128", "mma:8x32:thin"});
}

TEST_P(NarrowTest, LayersOfAModelAreOneKernelForAnyNumberOfRows) {
  for (const auto& [rows, depth, weights, group] : {std::tuple(1, 14336, s4, 128),
                                                    {4, 4096, s8, 0},
                                                    {16, 4096, u4, 32},
                                                    {128, 28672, u8, 0},
                                                    {4096, 4096, s4, 64}}) {
    const PrimitiveDesc desc(in_types(matmul(rows, depth, 4096), bf16, weights, bf16),
                             {.scales = {columns(group, f16)}}, unstable::gpu_target("sm_90a"));
    expect_decoding_in_place(desc);
    EXPECT_TRUE(desc.impl_info_str().find("mma:") != std::string::npos ||
                (rows <= 4 && desc.impl_info_str().starts_with("nvptx:rows")))
        << desc.impl_info_str();
  }
}

TEST_P(NarrowTest, LargeSetOfTypesAndGroups) {
  constexpr std::array floats{f32, f16, bf16};
  std::size_t turn = 0;
  for (const DataType weights : {s8, u8, s4, u4}) {
    for (const DataType src : floats) {
      for (const std::int64_t group : {0, 32, 64, 128, 40}) {
        ++turn;
        Attributes attributes{.scales = {columns(group, floats.at(turn % 3))}};
        if (turn % 2 == 0) attributes.zero_points = {columns(group, weights)};
        const Matmul op = matmul(turn % 4 < 2 ? 1 : 35, turn % 7 < 3 ? 256 : 167, 37);
        check_decoding({in_types(op, src, weights, src), attributes, Data::full},
                       {src != f32 && group != 40 ? "mma" : "fma"});
      }
    }
  }
}

}  // namespace
}  // namespace primjit::test
