#include <fmt/ranges.h>

#include <algorithm>

#include "primitives/builder.hpp"
#include "primitives/definition.hpp"
#include "primitives/operands.hpp"
#include "runtime/fail.hpp"
#include "runtime/layout.hpp"

namespace primjit::detail {
namespace {

// A list with a value for each spatial dimension, none below `least`.
Dims per_dimension(std::string_view name, const Dims& given, const Dims& otherwise, std::int64_t least) {
  if (given.empty()) return otherwise;
  if (given.size() != otherwise.size()) {
    invalid("{} ({}) has {} values, expected one for each of the {} spatial dimensions", name,
            fmt::join(given, ", "), given.size(), otherwise.size());
  }
  if (std::ranges::min(given) < least || std::ranges::max(given) > max_elements) {
    invalid("{} is ({}), expected values from {} to {}", name, fmt::join(given, ", "), least, max_elements);
  }
  return given;
}

struct Channels {
  std::int64_t groups;
  std::int64_t outputs;  // In each group.
  std::int64_t inputs;
};

Channels channels_of(const Convolution& op) {
  const Dims& dims = op.weights.dims();
  return dims.size() > op.src.rank() ? Channels{dims[0], dims[1], dims[2]} : Channels{1, dims[0], dims[1]};
}

std::int64_t kernel_size(const Convolution& op, std::size_t d) {
  return op.weights.dims()[op.weights.rank() - op.strides.size() + d];
}

std::int64_t output_size(const Convolution& op, std::size_t d) {
  const std::int64_t padded = op.src.dims()[2 + d] + op.padding[d] + op.padding_end[d];
  const std::int64_t kernel = kernel_size(op, d);
  if (padded < 1 || kernel - 1 > (padded - 1) / op.dilation[d]) {
    if (op.src.dims()[2 + d] == 0) return 0;
    invalid(
        "a kernel of {} with dilation {} does not fit in spatial dimension {} of src {}, which is {} with "
        "its padding",
        kernel, op.dilation[d], d, to_string(op.src.dims()), padded);
  }
  return (padded - 1 - (kernel - 1) * op.dilation[d]) / op.strides[d] + 1;
}

void check(Convolution& op) {
  require_rank("src", op.src, 3, 5);
  require_rank("weights", op.weights, op.src.rank(), op.src.rank() + 1);
  if (op.weights.element_count() == 0) {
    invalid("weights {} have no elements; each dimension must be at least 1", to_string(op.weights.dims()));
  }
  if (op.algorithm != ConvolutionAlgorithm::automatic && op.algorithm != ConvolutionAlgorithm::direct) {
    invalid("algorithm {} is unknown; expected automatic or direct", static_cast<int>(op.algorithm));
  }
  const std::size_t spatial = op.src.rank() - 2;
  op.strides = per_dimension("strides", op.strides, Dims::filled(spatial, 1), 1);
  op.dilation = per_dimension("dilation", op.dilation, Dims::filled(spatial, 1), 1);
  op.padding = per_dimension("padding", op.padding, Dims::filled(spatial, 0), -max_elements);
  op.padding_end = per_dimension("padding_end", op.padding_end, op.padding, -max_elements);

  const auto [groups, outputs, inputs] = channels_of(op);
  if (groups * inputs != op.src.dims()[1]) {
    invalid("weights {} have {} input channels, but src {} has {} (groups = {})",
            to_string(op.weights.dims()), groups * inputs, to_string(op.src.dims()), op.src.dims()[1],
            groups);
  }
  Dims dst{op.src.dims()[0], groups * outputs};
  for (std::size_t d = 0; d < spatial; ++d) dst.push_back(output_size(op, d));
  if (op.dst.dims() != dst) {
    require_dims("dst", op.dst, dst,
                 fmt::format("from src {}, weights {}, strides ({}), dilation ({}) and padding ({}) and ({})",
                             to_string(op.src.dims()), to_string(op.weights.dims()),
                             fmt::join(op.strides, ", "), fmt::join(op.dilation, ", "),
                             fmt::join(op.padding, ", "), fmt::join(op.padding_end, ", ")));
  }
  if (op.bias) require_dims("bias", op.bias, {dst[1]}, "for the output channels");
  require_f32(op);
}

}  // namespace

Definition define(Convolution op, const Attributes& attributes) {
  check(op);
  const std::size_t grouped = op.weights.rank() - op.src.rank();
  op.src = resolve(op.src, channels_last(op.src.rank(), 1));
  op.dst = resolve(op.dst, channels_last(op.dst.rank(), 1));
  op.weights = resolve_weights(op.weights, channels_last(op.weights.rank(), grouped + 1), grouped);
  op.bias = resolve_row_major(op.bias);

  const auto [groups, outputs, inputs] = channels_of(op);
  Builder b;
  const Index image = b.parallel(op.dst.dims()[0]);
  const Index group = b.parallel(groups);
  const Index output = b.parallel(outputs);
  const Index input = b.reduction(inputs);
  std::vector<Index> src{image, group * inputs + input};
  std::vector<Index> dst{image, group * outputs + output};
  std::vector<Index> weights{output, input};
  if (grouped != 0) weights.insert(weights.begin(), group);
  for (std::size_t d = 0; d < op.strides.size(); ++d) {
    const Index position = b.parallel(op.dst.dims()[2 + d]);
    const Index tap = b.reduction(kernel_size(op, d));
    src.push_back(position * op.strides[d] + tap * op.dilation[d] + -op.padding[d]);
    weights.push_back(tap);
    dst.push_back(position);
  }
  const Expr x = b.load(Arg::src, op.src, src);
  Expr y = b.sum(x * b.load(Arg::weights, op.weights, weights));
  if (op.bias) y = y + b.load(Arg::bias, op.bias, {dst[1]});
  return {op, b.store(op.dst, dst, y, attributes)};
}

}  // namespace primjit::detail
