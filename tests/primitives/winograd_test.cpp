#include <fmt/format.h>
#include <primjit/unstable.hpp>

#include <cmath>
#include <random>

#include "primitives/choices.hpp"
#include "tests/support/fixtures.hpp"
#include "tests/support/random_shapes.hpp"
#include "tests/support/shapes.hpp"
#include "tests/support/trace.hpp"

namespace primjit::test {
namespace {

bool is_winograd(const PrimitiveDesc& desc) { return desc.impl_info_str().starts_with("x64:winograd"); }

Convolution automatic(const ConvolutionShape& shape, const Tags& tags = {"axb", "any", "axb"}) {
  Convolution op = convolution(shape, tags);
  op.algorithm = ConvolutionAlgorithm::automatic;
  return op;
}

Convolution filter(const Dims& src, std::int64_t outputs, const Tags& tags = {"axb", "any", "axb"}) {
  return automatic({.src = src, .outputs = outputs, .kernel = {3, 3}, .padding = {1, 1}}, tags);
}

Convolution of_bytes(const Dims& src, std::int64_t outputs, DataType type, const char* tag) {
  Convolution op = filter(src, outputs);
  op.src = {src, type, tag};
  op.weights = {op.weights.dims(), s8, "any"};
  return op;
}

class WinogradTest : public IsaTest {
 protected:
  static std::vector<PrimitiveDesc> both_tiles(const Problem& problem) {
    std::vector<PrimitiveDesc> found = candidates(describe(problem));
    std::erase_if(found, [](const PrimitiveDesc& desc) {
      return !desc.impl_info_str().starts_with(fmt::format("x64:winograd:{}", to_string(GetParam())));
    });
    EXPECT_EQ(found.size(), 2);
    return found;
  }

  static void check_bound(Problem problem) {
    problem.data = Data::full;
    problem.attributes.scratchpad = ScratchpadMode::user;
    const Trace trace(to_string(problem));
    const Inputs inputs = make_inputs(problem);
    for (const PrimitiveDesc& desc : both_tiles(problem)) {
      const Solved solved(inputs, reference(problem, inputs, inexact_winograd_tile(desc)));
      for (const Placement placement : {Placement::front, Placement::back, Placement::misaligned})
        ASSERT_EQ(solved.faults(Primitive(desc), placement), "") << desc.impl_info_str();
    }
  }
};
INSTANTIATE_TEST_SUITE_P(, WinogradTest, each_isa(), isa_name);

TEST_P(WinogradTest, SmallMapsInEveryLayout) {
  for (const char* tag : {"nhwc", "nchw", "nChw8c", "nChw16c", "chwn", "axb window"}) {
    check_bound({filter({2, 19, 5, 6}, 21, {tag, "any", "nhwc"})});
    check_bound({filter({1, 16, 6, 7}, 17, {"nhwc", "any", tag})});
  }
}

// A single result has no stride to the next, and a single input none between the taps.
TEST_P(WinogradTest, EveryShortSideWithEveryPadding) {
  for (const int side : {0, 1}) {
    for (const int size : {1, 2, 3, 4, 5}) {
      for (int paddings = 0; paddings < 9; ++paddings) {
        ConvolutionShape shape{
            .src = {2, 8, 5, 5}, .outputs = 8, .kernel = {3, 3}, .padding = {1, 1}, .padding_end = {1, 1}};
        shape.src[2 + side] = size;
        shape.padding[side] = paddings / 3;
        shape.padding_end[side] = paddings % 3;
        if (size + paddings / 3 + paddings % 3 >= 3) check_bound({automatic(shape)});
      }
    }
  }
}

TEST_P(WinogradTest, SmallMapsWithBlocksUnderTheTapsOfASingleResult) {
  for (const Dims& src : {Dims{1, 8, 3, 3}, {2, 16, 3, 3}, {2, 8, 1, 3}, {2, 8, 3, 1}}) {
    for (const char* tag : {"aBCD2d2c8b", "aBCD2c2d8b", "ABcD2d2a8b", "ABCd2c2a8b"}) {
      const Dims padding{src[2] == 1, src[3] == 1};
      check_bound(
          {automatic({.src = src, .outputs = 8, .kernel = {3, 3}, .padding = padding}, {tag, "any", "axb"})});
    }
  }
}

TEST_P(WinogradTest, SmallEpilogues) {
  Convolution op = filter({2, 8, 7, 9}, 70);
  check_bound({op, {.post_ops = {binary(BinaryAlgorithm::add, op.dst), relu(), sum(0.5F)}}});
  check_bound(
      {op, {.post_ops = {binary(BinaryAlgorithm::max, {{70, 7, 1}, bf16})}, .store_mode = StoreMode::sub}});
  op.dst = {op.dst.dims(), f16, "nchw"};
  check_bound({op, {.post_ops = {eltwise(EltwiseAlgorithm::tanh)}}});
}

TEST_P(WinogradTest, SmallMapsOfSixteenBits) {
  for (const auto& [src, weights] : {std::pair(bf16, bf16), {f16, f16}, {f32, bf16}, {bf16, f32}}) {
    Convolution op = filter({1, 19, 5, 6}, 21);
    op.src = {op.src.dims(), src, "nhwc"};
    op.weights = {op.weights.dims(), weights, "any"};
    check_bound({op});
  }
}

TEST_P(WinogradTest, SmallMapsOfBytesAreExact) {
  for (const DataType src : {u8, s8}) {
    for (const char* tag : {"nhwc", "nchw", "nChw8c"}) {
      for (const int mask : {-1, 0, 2}) {
        Problem problem{.operation = of_bytes({2, mask == 0 ? 67 : 19, 5, 4}, 21, src, tag),
                        .data = Data::full};
        if (mask >= 0) problem.attributes.zero_points = {{Arg::src, mask}};
        ASSERT_EQ(std::ranges::count_if(candidates(describe(problem)), is_winograd),
                  GetParam() == Isa::avx2 ? 1 : 2);
        check(problem);
      }
    }
  }
}

TEST_P(WinogradTest, TheLongestSumsOfBytesDoNotOverflow) {
  const auto has_it = [](const Problem& problem) {
    return std::ranges::any_of(candidates(describe(problem)), is_winograd);
  };
  EXPECT_FALSE(has_it({of_bytes({1, 1828, 3, 3}, 8, u8, "nhwc")}));
  const Problem problem{of_bytes({1, 1827, 3, 3}, 8, u8, "nhwc")};
  ASSERT_TRUE(has_it(problem));
  Inputs inputs = make_inputs(problem);
  std::ranges::fill(inputs[Arg::src], 255);
  std::ranges::fill(inputs[Arg::weights], -128);
  const Expected expected = reference(problem, inputs);
  for_each_impl(problem, [&](const Primitive& primitive) {
    Call call(primitive.desc(), inputs);
    call.run(primitive);
    EXPECT_EQ(call.mismatches(expected), "");
  });
}

TEST_P(WinogradTest, RandomSizesPaddingsAndThreads) {
  std::mt19937 random(setting("PRIMJIT_TEST_SEED", 1));
  const auto between = [&](std::int64_t least, std::int64_t most) {
    return least + static_cast<std::int64_t>(random() % (most - least + 1));
  };
  for (std::uint64_t i = 0; i < setting("PRIMJIT_TEST_PROBLEMS", 30) && !HasFailure(); ++i) {
    const bool is_wide = i % 3 == 0;
    ConvolutionShape shape{.outputs = between(8, is_wide ? 140 : 20),
                           .kernel = {3, 3},
                           .groups = between(0, 1),
                           .bias = i % 2 == 0};
    shape.src = {between(1, 2), between(8, is_wide ? 80 : 20)};
    for (int d = 0; d < 2; ++d) {
      shape.padding.push_back(between(0, 2));
      shape.padding_end.push_back(between(0, 2));
      shape.src.push_back(
          between(std::max<std::int64_t>(3 - shape.padding[d] - shape.padding_end[d], 1), is_wide ? 6 : 30));
    }
    check_bound({.operation = automatic(shape), .threads = static_cast<int>(between(1, 5))});
  }
}

// Random requests seldom have the scales and zero points of a real network, which are all that it takes.
TEST_P(WinogradTest, RandomQuantisedLayers) {
  const std::uint64_t first = setting("PRIMJIT_TEST_SEED", 1);
  int runs = 0;
  for (std::uint64_t seed = first; seed < first + setting("PRIMJIT_TEST_PROBLEMS", 30); ++seed) {
    Draw draw(seed);
    Convolution op = random_3x3_convolution(draw);
    op.src = draw.laid_out(op.src.dims(), draw.pick({u8, s8}), Role::input);
    op.weights = {op.weights.dims(), s8, "any"};
    op.dst = draw.laid_out(op.dst.dims(), draw.pick({u8, s8, f32, bf16}), Role::output);
    Problem problem{.operation = op,
                    .attributes = draw.attributes(op),
                    .data = Data::full,
                    .threads = draw.pick({1, 2, 3, 7})};
    Attributes& attributes = problem.attributes;
    for (std::vector<Quantization>* list : {&attributes.scales, &attributes.zero_points})
      std::erase_if(*list, [](const Quantization& each) { return each.tensor != Arg::dst; });
    attributes.scales.insert(attributes.scales.end(),
                             {{Arg::src}, {Arg::weights, op.weights.rank() == 5 ? 3 : 1}});
    if (draw.one_in(2)) attributes.zero_points.push_back({Arg::src, draw.pick({0, 2})});
    const Trace trace(fmt::format("PRIMJIT_TEST_SEED={}\n{}", seed, to_string(problem)));
    const Solved solved(problem);
    for (const PrimitiveDesc& desc : candidates(describe(problem))) {
      if (!is_winograd(desc)) continue;
      ASSERT_EQ(solved.faults(Primitive(desc), draw.pick({Placement::front, Placement::back})), "")
          << desc.impl_info_str();
      ++runs;
    }
  }
  EXPECT_GT(runs, 0);
}

TEST_P(WinogradTest, ThreadsShareAChunkOfOutputs) {
  for (const auto& [outputs, threads] : {std::pair(96, 2), {157, 2}, {235, 3}}) {
    const Convolution op = filter({1, 67, 4, 4}, outputs);
    Problem problem{.operation = op,
                    .attributes = {.post_ops = {binary(BinaryAlgorithm::add, op.dst)}},
                    .threads = threads};
    for (const PrimitiveDesc& desc : both_tiles(problem)) {
      const auto sizes = detail::Internals::candidate(desc).step.build()->task_sizes();
      ASSERT_EQ(std::ssize(sizes), threads) << desc.impl_info_str();
      EXPECT_GE(10 * sizes.back(), 9 * sizes.front()) << desc.impl_info_str();
    }
    check_bound(problem);
    problem.operation = of_bytes({1, 67, 4, 4}, outputs, u8, "nhwc");
    check(problem);
  }
}

TEST_P(WinogradTest, LargeSumsKeepTheirRelativeError) {
  for (const std::int64_t inputs : {64, 1100}) {
    const Problem problem{.operation = filter({1, inputs, 8, 8}, 16), .data = Data::full};
    const Solved solved(problem);
    for (const PrimitiveDesc& desc : both_tiles(problem)) {
      const Values values = Call(desc, solved.inputs).run(Primitive(desc));
      Real error = 0;
      Real size = 0;
      for (std::size_t i = 0; i < values.size(); ++i) {
        const Real exact = solved.expected.at(Arg::dst)[i].middle();
        error += (values[i] - exact) * (values[i] - exact);
        size += exact * exact;
      }
      EXPECT_LT(std::sqrt(error / size), inexact_winograd_tile(desc) == 4 ? 4e-6 : 1e-6)
          << desc.impl_info_str();
    }
  }
}

TEST_P(WinogradTest, NanStaysWithinTheTilesThatReadIt) {
  Problem problem{filter({1, 8, 16, 16}, 8)};
  Inputs inputs = make_inputs(problem);
  inputs[Arg::src][1] = NAN;
  for (const PrimitiveDesc& desc : both_tiles(problem)) {
    const Values values = Call(desc, inputs).run(Primitive(desc));
    for (std::size_t i = 0; i < values.size(); ++i) {
      const std::size_t y = i / 16 % 16;
      const std::size_t x = i % 16;
      if (y < 2 && x < 3) {
        ASSERT_TRUE(std::isnan(values[i]));
      } else if (y >= 4 || x >= 4) {
        ASSERT_FALSE(std::isnan(values[i]));
      }
    }
  }
}

TEST_P(WinogradTest, DeterministicBitsDoNotDependOnThreads) {
  for (const std::int64_t outputs : {128, 160}) {
    Problem problem{.operation = filter({1, 64, 14, 14}, outputs),
                    .attributes = {.deterministic = true},
                    .data = Data::full};
    const Inputs inputs = make_inputs(problem);
    Values first;
    for (const int threads : {1, 2, 7, 64}) {
      problem.threads = threads;
      const PrimitiveDesc desc = describe(problem);
      ASSERT_TRUE(is_winograd(desc));
      const Values values = Call(desc, inputs).run(Primitive(desc));
      if (first.empty()) first = values;
      EXPECT_EQ(values, first);
    }
  }
}

TEST_P(WinogradTest, ItsWeightsServeOtherSizesAndEveryOtherCandidate) {
  for (const PrimitiveDesc& chosen : both_tiles({filter({1, 9, 8, 8}, 20)})) {
    EXPECT_EQ(chosen.operation_as<Convolution>()->weights, chosen.weights_desc());
    EXPECT_EQ(unstable::unpacked(chosen.weights_desc()), chosen.weights_desc());
    Convolution op = filter({2, 9, 5, 3}, 20);
    op.weights = chosen.weights_desc();
    check({op});
    EXPECT_EQ(std::ranges::count_if(
                  candidates(describe({op})),
                  [&](const PrimitiveDesc& each) { return each.impl_info_str() == chosen.impl_info_str(); }),
              1);
  }
}

TEST_P(WinogradTest, DeclinesWithAReason) {
  const auto reason = [](const Convolution& op) {
    const PrimitiveDesc desc = describe({op});
    EXPECT_FALSE(std::ranges::any_of(candidates(desc), is_winograd));
    for (const auto& [name, why] : desc.declined()) {
      if (name.starts_with("x64:winograd")) return why;
    }
    return std::string();
  };
  Convolution op = filter({1, 64, 14, 14}, 64);
  op.algorithm = ConvolutionAlgorithm::direct;
  EXPECT_EQ(reason(op), "the algorithm is direct");
  EXPECT_EQ(reason(filter({1, 64, 14, 14}, 64, {"axb", "oihw", "axb"})),
            "needs the layout any for the weights");
  EXPECT_EQ(reason(automatic({.src = {1, 8, 9, 9}, .outputs = 8, .kernel = {3, 3}, .strides = {2, 2}})),
            "needs stride 1, got 2x2");
  EXPECT_EQ(reason(of_bytes({1, 1828, 3, 3}, 8, u8, "nhwc")),
            "needs at most 1827 input channels for its sums to fit 32 bits, got 1828");
}

}  // namespace
}  // namespace primjit::test
