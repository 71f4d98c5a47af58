#include "tests/support/samples.hpp"

#include <algorithm>

namespace primjit::test {

Layouter tagged(std::string tag, DataType type) {
  return [tag = std::move(tag), type](const Dims& dims) { return MemoryDesc(dims, type, tag); };
}

std::vector<Operation> operations_on(const Dims& src, const Layouter& layout) {
  const auto [n, c, h, w] = std::array{src[0], src[1], src[2], src[3]};
  const MemoryDesc x = layout(src);
  const auto parameter = [&](const Dims& dims) { return MemoryDesc(dims, x.type()); };
  const MemoryDesc channels = parameter({c});
  const MemoryDesc halved = layout({n, c, (h + 1) / 2, (w + 1) / 2});
  const std::int64_t groups = c % 3 == 0 ? 3 : 1;
  return {Convolution{.src = x,
                      .weights = parameter({3, c, 1, 3}),
                      .bias = parameter({3}),
                      .dst = layout({n, 3, h, w}),
                      .padding = {0, 1}},
          Convolution{.src = x,
                      .weights = parameter({c, 1, 1, 3, 3}),
                      .dst = halved,
                      .strides = {2, 2},
                      .padding = {1, 1}},
          Deconvolution{.src = x,
                        .weights = parameter({2, c, 1, 2}),
                        .bias = parameter({2}),
                        .dst = layout({n, 2, h, 2 * w}),
                        .strides = {1, 2}},
          InnerProduct{x, parameter({3, c, h, w}), parameter({3}), parameter({n, 3})},
          Eltwise{x, x, EltwiseAlgorithm::logistic},
          Prelu{x, parameter({c, 1, 1}), x},
          Softmax{x, x, 1},
          Softmax{x, x, -1, true},
          Pooling{x, halved, PoolingAlgorithm::max, {3, 3}, {2, 2}, {}, {1, 1}},
          Pooling{x, halved, PoolingAlgorithm::average, {3, 3}, {2, 2}, {}, {1, 1}},
          Lrn{x, x, LrnAlgorithm::across_channels, 4, 0.5f},
          Resampling{x, layout({n, c, h, w * 5 / 3}), ResamplingAlgorithm::linear},
          Shuffle{x, x, 1, groups},
          BatchNormalization{.src = x, .dst = x, .scale = channels, .shift = channels, .relu = true},
          LayerNormalization{.src = x, .dst = x, .scale = parameter({w}), .shift = parameter({w})},
          GroupNormalization{.src = x, .dst = x, .scale = channels, .shift = channels, .groups = groups},
          Binary{x, parameter({c, 1, 1}), x, BinaryAlgorithm::sub},
          Reduction{x, layout({n, c, 1, 1}), ReductionAlgorithm::sum},
          Concat{{x, layout({n, 2, h, w})}, layout({n, c + 2, h, w}), 1},
          Sum{{x, x}, x, {0.5f, -1}},
          Attention{.src = x, .keys = x, .values = x, .dst = x, .causal = CausalMask::top_left}};
}

std::vector<Operation> passes_of(const Operation& layer) {
  using enum Direction;
  const Problem training{with_direction(layer, forward_training)};
  std::vector<Operation> passes{layer};
  if (direction_of(training.operation) != forward_training) return passes;
  if (has_workspace(training.operation) || operands_of(training).outputs.size() > 1) {
    passes.push_back(training.operation);
  }
  const bool contracts = is_contraction(kind_of(training));
  passes.push_back(with_direction(layer, contracts ? backward_data : backward));
  if (contracts) passes.push_back(with_direction(layer, backward_weights));
  return passes;
}

std::vector<Problem> problems_on(const Dims& src, const Layouter& layout) {
  std::vector<Problem> problems;
  for (const Operation& forward : operations_on(src, layout)) {
    for (const Operation& pass : passes_of(forward)) problems.push_back({pass});
  }
  return problems;
}

bool may_run_in_place(const Problem& problem) {
  using enum PrimitiveKind;
  const Descs descs = declared_args({with_direction(problem.operation, Direction::forward)});
  const auto kinds = {
      eltwise, prelu, binary, sum, softmax, batch_normalization, layer_normalization, group_normalization};
  return std::ranges::find(kinds, kind_of(problem)) != kinds.end() &&
         descs.at(Arg::src).dims() == descs.at(Arg::dst).dims();
}

}  // namespace primjit::test
