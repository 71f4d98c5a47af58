#include <fmt/format.h>

#include "tests/support/fixtures.hpp"
#include "tests/support/samples.hpp"
#include "tests/support/shapes.hpp"
#include "tests/support/trace.hpp"

namespace primjit::test {
namespace {

using BackwardTest = IsaTest;
INSTANTIATE_TEST_SUITE_P(, BackwardTest, each_isa(), isa_name);

TEST_P(BackwardTest, SmallDeconvolutionGivesTheKnownResult) {
  const Deconvolution op{.src = tensor({1, 1, 2}),
                         .weights = tensor({1, 1, 3}),
                         .bias = tensor({1}),
                         .dst = tensor({1, 1, 5}),
                         .strides = {2},
                         .padding = {1},
                         .padding_end = {-1}};
  check({.operation = op, .values = {{Arg::src, {1, 2}}, {Arg::weights, {1, 10, 100}}, {Arg::bias, {0.5}}}},
        {10.5, 102.5, 20.5, 200.5, 0.5});
}

TEST_P(BackwardTest, StridesLeaveGapsThatGetNoGradient) {
  for (const auto& [kernel, stride, dilation] : {std::array{1, 2, 1}, {2, 3, 1}, {3, 2, 2}, {3, 2, 3}}) {
    const Convolution op = convolution({.src = {2, 5, 12},
                                        .outputs = 19,
                                        .kernel = {kernel},
                                        .strides = {stride},
                                        .dilation = {dilation},
                                        .padding = {1},
                                        .padding_end = {-1}});
    check_every_pass(op);
    check({transposed(op)});
  }
}

TEST_P(BackwardTest, ASingleWindowCostsTheSameUnderAnyStride) {
  for (const PoolingAlgorithm algorithm : {PoolingAlgorithm::max, PoolingAlgorithm::average})
    check_every_pass(pooling(
        algorithm, {.src = {2, 5, 6, 7}, .kernel = {7, 6}, .padding = {1, -1}, .padding_end = {0, 0}}));
  check_every_pass(convolution(
      {.src = {2, 3, 5, 9}, .outputs = 4, .kernel = {6, 3}, .padding = {1, 0}, .padding_end = {0, 0}}));
  const auto estimate = [](std::int64_t stride) {
    const Pooling global =
        pooling(PoolingAlgorithm::average,
                {.src = {8, 64, 112, 112}, .kernel = {112, 112}, .strides = {stride, stride}});
    return describe({with_direction(global, Direction::backward)}).time_estimate();
  };
  EXPECT_EQ(estimate(1), estimate(112));
}

TEST_P(BackwardTest, SoftmaxNeedsOnlyItsResult) {
  const Softmax op{.dst = tensor({3, 4}, "ba"), .direction = Direction::backward};
  EXPECT_EQ(PrimitiveDesc(op, engine).diff_src_desc(), op.dst);
}

TEST_P(BackwardTest, ProductsTakeAnyLayouts) {
  const ConvolutionShape shape{
      .src = {2, 18, 5, 6}, .outputs = 20, .kernel = {3, 2}, .groups = 2, .padding = {1, 0}};
  for (const Tags& tags : {Tags{"abx", "abx", "abx"}, {"aBx16b", "any", "axb"}, {"window", "xba", "aBx8b"}}) {
    check_every_pass(convolution(shape, tags));
    check_every_pass(inner_product({7, 18, 3}, 21, tags));
  }
}

TEST_P(BackwardTest, LargeBatchesAreSummedIntoTheWeights) {
  check({with_direction(inner_product({5000, 9}, 19), Direction::backward_weights)});
  for (const int groups : {0, 24}) {
    check_every_pass(convolution(
        {.src = {3, 24, 30, 30}, .outputs = 24, .kernel = {3, 3}, .groups = groups, .padding = {1, 1}}));
  }
}

using Hint = SettingsTest;

TEST_F(Hint, GivesItsLayoutsToWhatIsLeftOpen) {
  const Dims dims{2, 19, 6, 6};
  for (const char* tag : {"nhwc", "nChw8c"}) {
    const std::vector<Operation> open = operations_on(dims, tagged("any"));
    for (std::size_t i = 0; const Operation& operation : operations_on(dims, tagged(tag))) {
      const Operation backward = passes_of(open[i++]).back();
      if (!is_backward(direction_of(backward))) continue;
      const PrimitiveDesc forward(with_direction(operation, Direction::forward_training), cpu);
      SCOPED_TRACE(to_string(forward.kind()));
      for (const PrimitiveDesc& desc : candidates({backward, {}, cpu, forward})) {
        EXPECT_EQ(desc.diff_dst_desc(), forward.dst_desc());
        EXPECT_EQ(desc.diff_src_desc() ? desc.diff_src_desc() : desc.src_desc(), forward.src_desc());
        EXPECT_EQ(desc.workspace_desc(), forward.workspace_desc());
      }
    }
  }
}

TEST_F(Hint, MustBeAForwardPassOfTheSameLayer) {
  const Pooling layer = pooling(PoolingAlgorithm::max, {.src = {1, 3, 8}, .kernel = {2}});
  const Operation backward = with_direction(layer, Direction::backward);
  const auto is_refused = [&](const Operation& operation, const PrimitiveDesc& hint) {
    return refuses([&] { return PrimitiveDesc(operation, {}, cpu, hint); }, {"hint"});
  };
  const auto training = [&](const Operation& operation) {
    return PrimitiveDesc(with_direction(operation, Direction::forward_training), cpu);
  };
  EXPECT_TRUE(is_refused(backward, training(Softmax{layer.src, layer.src})));
  EXPECT_TRUE(
      is_refused(backward, training(pooling(PoolingAlgorithm::max, {.src = {1, 4, 8}, .kernel = {2}}))));
  EXPECT_TRUE(is_refused(
      backward, training(pooling(PoolingAlgorithm::max, {.src = {1, 3, 8}, .kernel = {4}, .padding = {1}}))));
  EXPECT_TRUE(
      is_refused(backward, training(pooling(PoolingAlgorithm::average, {.src = {1, 3, 8}, .kernel = {2}}))));
  EXPECT_TRUE(is_refused(backward, describe({backward})));
}

// The reference's gradients are written by hand, as the library's are, and both could err alike.
class Gradient : public SettingsTest {
 protected:
  static void check(const Operation& layer, Inputs values = {}) {
    const Problem forward{.operation = with_direction(layer, Direction::forward_training),
                          .data = Data::full,
                          .values = std::move(values)};
    const Trace trace(to_string(forward));
    const Primitive function(describe(forward));
    Inputs inputs = make_inputs(forward);
    Call call(function.desc(), inputs);
    call.run(function);
    Inputs everything = call.results();
    everything.insert(inputs.begin(), inputs.end());

    std::vector<Operation> passes = passes_of(layer);
    if (direction_of(passes.back()) == Direction::backward) {
      passes.push_back(with_direction(layer, Direction::backward_data));
    }
    for (const Operation& pass : passes) {
      if (!is_backward(direction_of(pass))) continue;
      const Problem backward{.operation = pass, .data = Data::full, .values = everything, .hinted = true};
      const Inputs given = make_inputs(backward);
      Expected expected;
      for (const auto& [arg, desc] : operands_of(backward).outputs) {
        expected[arg] = differences(function, inputs, tensor_of(arg), given);
      }
      for (const PrimitiveDesc& desc : candidates(describe(backward))) {
        Call gradients(desc, given);
        gradients.run(Primitive(desc));
        EXPECT_EQ(gradients.mismatches(expected), "") << desc.impl_info_str();
      }
    }
  }

 private:
  static Arg tensor_of(Arg gradient) {
    const int distance = gradient >= Arg::diff_state_weights ? 5 : gradient >= Arg::diff_scale ? 2 : 4;
    return static_cast<Arg>(static_cast<int>(gradient) - distance);
  }

  // Central differences of the sum of the outputs times their gradients. Their own error is that sum's
  // rounding over the step, about 1e-9, and the step's square times a third derivative.
  static Ranges differences(const Primitive& function, Inputs inputs, Arg arg, const Inputs& given) {
    constexpr Real step = 0x1p-18L;
    Ranges slopes;
    for (Real& value : inputs.at(arg)) {
      const Real middle = value;
      Real slope = 0;
      for (const Real sign : {1, -1}) {
        value = convert(f64, middle + sign * step);
        Call call(function.desc(), inputs);
        call.run(function);
        for (const Arg output : {Arg::dst, Arg::dst_state, Arg::dst_cell}) {
          if (!function.desc().arg_desc(output)) continue;
          const Values& gradient = given.at(gradient_arg(output));
          for (std::size_t i = 0; const Real y : call[output].read())
            slope += sign * y * gradient[i++] / (2 * step);
        }
      }
      value = middle;
      const Real error = 1e-7L * (1 + std::abs(slope));
      slopes.push_back({slope - error, slope + error});
    }
    return slopes;
  }
};

TEST_F(Gradient, OfEveryLayerIsTheSlopeOfItsForwardPass) {
  for (const Operation& layer : operations_on({2, 6, 2, 3}, tagged("nhwc", f64))) check(layer);
}

TEST_F(Gradient, OfTheLessUsualFormsIsTheSlopeOfTheirForwardPass) {
  const MemoryDesc x({2, 2, 3, 4}, f64);
  const MemoryDesc scale({4}, f64);
  check(Lrn{x, x, LrnAlgorithm::within_channel, 2, 0.8f, 0.6f});
  check(Resampling{x, {{2, 2, 7, 3}, f64}, ResamplingAlgorithm::nearest});
  check(Resampling{x, {{2, 2, 2, 9}, f64}, ResamplingAlgorithm::linear});
  check(Pooling{
      x, {{2, 2, 3, 2}, f64}, PoolingAlgorithm::average_with_padding, {2, 3}, {1, 2}, {2, 1}, {1, 1}});
  check(LayerNormalization{.src = x, .dst = x, .scale = scale, .rms = true});
  check(LayerNormalization{.src = x, .dst = x, .scale = scale, .shift = scale, .given_statistics = true});
  check(BatchNormalization{.src = x, .dst = x, .given_statistics = true, .relu = true});
  check(BatchNormalization{.src = x, .dst = x});
  check(GroupNormalization{.src = x, .dst = x, .given_statistics = true, .groups = 2});
  check(Pooling{x, {{2, 2, 3, 2}, f64}, PoolingAlgorithm::max, {2, 3}, {1, 2}, {2, 1}, {1, 1}});
}

TEST_F(Gradient, OfGroupedAndDilatedProductsIsTheSlopeOfTheirForwardPass) {
  const auto check_in_f64 = [](auto op) {
    for (MemoryDesc* desc : {&op.src, &op.weights, &op.bias, &op.dst}) *desc = {desc->dims(), f64};
    check(op);
  };
  const Convolution op = convolution({.src = {1, 4, 3, 2, 7},
                                      .outputs = 6,
                                      .kernel = {2, 1, 3},
                                      .groups = 2,
                                      .strides = {2, 1, 3},
                                      .dilation = {1, 1, 2},
                                      .padding = {1, 0, 2},
                                      .padding_end = {0, 0, -1}});
  check_in_f64(op);
  check_in_f64(transposed(op));
}

TEST_F(Gradient, OfEveryRecurrentCellIsTheSlopeOfItsForwardPass) {
  using enum RnnAlgorithm;
  using enum RnnOrder;
  check(rnn({.algorithm = vanilla, .order = right_to_left, .units = 3, .inputs = 4, .type = f64}));
  check(rnn({.algorithm = lstm, .order = both_concatenated, .layers = 2, .units = 2, .type = f64}));
  check(rnn({.algorithm = gru, .order = both_summed, .layers = 2, .units = 2, .type = f64}));
  check(rnn({.algorithm = linear_before_reset_gru, .layers = 2, .units = 3, .type = f64}));
}

TEST_F(Gradient, OfEveryEltwiseFunctionIsItsSlope) {
  for (const EltwisePostOp& function : eltwise_functions()) {
    using enum EltwiseAlgorithm;
    Values points{0.3, 0.9, 1.7, 2.6, 3.3, 7.1};
    const bool partial = function.algorithm == log || function.algorithm == sqrt ||
                         (function.algorithm == pow && function.beta != std::trunc(function.beta));
    for (int i = 0; i < 6 && !partial; ++i) points.push_back(-points[i]);
    const MemoryDesc x({std::ssize(points)}, f64);
    check(Eltwise{x, x, function.algorithm, function.alpha, function.beta}, {{Arg::src, points}});
  }
}

}  // namespace
}  // namespace primjit::test
