#include "tests/support/shapes.hpp"

#include "tests/support/elements.hpp"

namespace primjit::test {
namespace {

MemoryDesc laid_out(const Dims& dims, const std::string& tag) {
  if (!tag.ends_with("window")) return tensor(dims, tag);
  return tag == "window" ? window(dims) : window(dims, tag.substr(0, tag.find(' ')));
}

}  // namespace

MemoryDesc tensor(const Dims& dims, std::string_view tag) { return {dims, f32, tag}; }

MemoryDesc window(const Dims& dims, std::string_view tag, int before, int after) {
  Dims parent = dims;
  for (std::int64_t& size : parent) size += before + after;
  return tensor(parent, tag).submemory(dims, Dims::filled(dims.size(), before));
}

Matmul matmul(std::int64_t m, std::int64_t k, std::int64_t n, const Tags& tags) {
  return {.src = laid_out({m, k}, tags.src),
          .weights = laid_out({k, n}, tags.weights),
          .dst = laid_out({m, n}, tags.dst)};
}

InnerProduct inner_product(const Dims& src, std::int64_t outputs, const Tags& tags) {
  Dims weights = src;
  weights[0] = outputs;
  return {.src = laid_out(src, tags.src),
          .weights = laid_out(weights, tags.weights),
          .bias = tensor({outputs}),
          .dst = laid_out({src[0], outputs}, tags.dst)};
}

Convolution convolution(const ConvolutionShape& shape, const Tags& tags) {
  Dims weights{shape.outputs, shape.src[1]};
  if (shape.groups != 0) weights = {shape.groups, shape.outputs / shape.groups, shape.src[1] / shape.groups};
  Dims dst{shape.src[0], shape.outputs};
  for (std::size_t d = 0; d < shape.kernel.size(); ++d) {
    const auto at = [d](const Dims& list, std::int64_t absent) { return list.empty() ? absent : list[d]; };
    const std::int64_t before = at(shape.padding, 0);
    const std::int64_t padded = before + shape.src[d + 2] + at(shape.padding_end, before);
    const std::int64_t reach = (shape.kernel[d] - 1) * at(shape.dilation, 1) + 1;
    weights.push_back(shape.kernel[d]);
    dst.push_back((padded - reach) / at(shape.strides, 1) + 1);
  }
  return {.src = laid_out(shape.src, tags.src),
          .weights = laid_out(weights, tags.weights),
          .bias = shape.bias ? tensor({shape.outputs}) : MemoryDesc(),
          .dst = laid_out(dst, tags.dst),
          .strides = shape.strides,
          .dilation = shape.dilation,
          .padding = shape.padding,
          .padding_end = shape.padding_end,
          .algorithm = ConvolutionAlgorithm::direct};
}

Deconvolution transposed(const Convolution& op, const Tags& tags) {
  Dims weights = op.weights.dims();
  const std::size_t first = weights.size() - op.src.rank();
  std::swap(weights[first], weights[first + 1]);
  Dims padding_end;
  for (std::size_t d = 2; d < op.src.rank(); ++d) {
    const auto at = [d](const Dims& list, std::int64_t absent) {
      return list.empty() ? absent : list[d - 2];
    };
    const std::int64_t whole =
        (op.dst.dims()[d] - 1) * at(op.strides, 1) + (weights[first + d] - 1) * at(op.dilation, 1) + 1;
    padding_end.push_back(whole - at(op.padding, 0) - op.src.dims()[d]);
  }
  return {.src = laid_out(op.dst.dims(), tags.src),
          .weights = laid_out(weights, tags.weights),
          .bias = op.bias ? tensor({op.src.dims()[1]}) : MemoryDesc(),
          .dst = laid_out(op.src.dims(), tags.dst),
          .strides = op.strides,
          .dilation = op.dilation,
          .padding = op.padding,
          .padding_end = padding_end};
}

Pooling pooling(PoolingAlgorithm algorithm, ConvolutionShape shape, const std::string& tag) {
  shape.outputs = shape.src[1];
  const Convolution op = convolution(shape, {tag, "any", tag});
  return {op.src, op.dst, algorithm, shape.kernel, op.strides, op.dilation, op.padding, op.padding_end};
}

Rnn rnn(const RnnShape& shape, const Tags& tags) {
  using enum RnnAlgorithm;
  const std::int64_t orders = shape.order >= RnnOrder::both_concatenated ? 2 : 1;
  const std::int64_t gates = shape.algorithm == vanilla ? 1 : shape.algorithm == lstm ? 4 : 3;
  const std::int64_t last = shape.projected != 0 ? shape.projected : shape.units;
  const std::int64_t first = shape.first_state != 0 ? shape.first_state : last;
  const std::int64_t inputs = shape.inputs != 0 ? shape.inputs : last;
  const std::int64_t outputs = last * (shape.order == RnnOrder::both_concatenated ? 2 : 1);
  const DataType precise = shape.type == f64 ? f64 : f32;
  const DataType of_weights = is_float(shape.type) ? shape.type : s8;
  const auto weights = [&](std::int64_t terms) {
    return typed(laid_out({shape.layers, orders, terms, gates, shape.units}, tags.weights), of_weights);
  };
  const auto state = [&](const std::string& tag, DataType type, std::int64_t size, bool is_there) {
    return is_there ? typed(laid_out({shape.layers, orders, shape.batch, size}, tag), type) : MemoryDesc();
  };
  const bool cells = shape.states && shape.algorithm == lstm;
  Rnn op{.src = typed(laid_out({shape.steps, shape.batch, inputs}, tags.src), shape.type),
         .weights = weights(inputs),
         .state_weights = weights(first),
         .bias = {{shape.layers, orders, shape.algorithm == linear_before_reset_gru ? 4 : gates, shape.units},
                  precise},
         .dst = typed(laid_out({shape.steps, shape.batch, outputs}, tags.dst), shape.type),
         .src_state = state(tags.src, shape.type, first, shape.states),
         .src_cell = state(tags.src, precise, shape.units, cells),
         .dst_state = state(tags.dst, shape.type, last, shape.states),
         .dst_cell = state(tags.dst, precise, shape.units, cells),
         .algorithm = shape.algorithm,
         .order = shape.order};
  if (shape.peephole) op.peephole_weights = {{shape.layers, orders, 3, shape.units}, precise};
  if (shape.projected != 0)
    op.projection_weights =
        typed(laid_out({shape.layers, orders, shape.units, last}, tags.weights), of_weights);
  if (shape.attention) op.attention = {{shape.steps, shape.batch, 1}, precise};
  return op;
}

Attributes rnn_quantization(const Rnn& op) {
  Attributes result{.scales = {{Arg::src}, {Arg::weights, 0b11000}, {Arg::state_weights, 0b11000}}};
  if (op.projection_weights) result.scales.push_back({Arg::projection_weights, 0b1000});
  if (op.src.type() == u8) result.zero_points = {{Arg::src}};
  if (!is_float(op.dst.type())) result.scales.push_back({Arg::dst});
  if (op.dst.type() == u8) result.zero_points.push_back({Arg::dst});
  return result;
}

Attention attention(const AttentionShape& shape, const Tags& tags) {
  const auto matrices = [&](Dims heads, std::int64_t rows, std::int64_t columns, const std::string& tag) {
    heads.push_back(rows);
    heads.push_back(columns);
    return typed(laid_out(heads, tag), shape.type);
  };
  const Dims& shared = shape.shared_heads.empty() ? shape.heads : shape.shared_heads;
  const std::int64_t value_size = shape.value_size != 0 ? shape.value_size : shape.key_size;
  return {.src = matrices(shape.heads, shape.queries, shape.key_size, tags.src),
          .keys = matrices(shared, shape.keys, shape.key_size, tags.weights),
          .values = matrices(shared, shape.keys, value_size, tags.weights),
          .dst = matrices(shape.heads, shape.queries, value_size, tags.dst),
          .causal = shape.causal};
}

MemoryDesc typed(const MemoryDesc& desc, DataType type) {
  return MemoryDesc::from_layout(desc.dims(), type, desc.layout());
}

const std::vector<EltwisePostOp>& eltwise_functions() {
  using enum EltwiseAlgorithm;
  static const std::vector<EltwisePostOp> functions = {{relu},
                                                       {relu, 0.1f},
                                                       {relu, -2},
                                                       {elu, 1},
                                                       {elu, 0.3f},
                                                       {tanh},
                                                       {logistic},
                                                       {exp},
                                                       {log},
                                                       {sqrt},
                                                       {square},
                                                       {abs},
                                                       {linear, 0.7f, -1.3f},
                                                       {clip, -0.5f, 6},
                                                       {pow, 1, 0},
                                                       {pow, 0.5f, 1},
                                                       {pow, 1, 2},
                                                       {pow, -1, 3},
                                                       {pow, 1, 0.5f},
                                                       {pow, 1, 1.7f},
                                                       {round},
                                                       {softplus, 1},
                                                       {softplus, 2},
                                                       {softplus, -1},
                                                       {swish, 1},
                                                       {swish, 1.702f},
                                                       {mish},
                                                       {gelu_erf},
                                                       {gelu_tanh},
                                                       {hardswish, 1.0f / 6, 0.5f},
                                                       {hardsigmoid, 0.2f, 0.5f}};
  return functions;
}

const std::vector<BinaryAlgorithm>& binary_algorithms() {
  using enum BinaryAlgorithm;
  static const std::vector algorithms = {add, sub, mul, div, min, max, right, eq, ne, lt, le, gt, ge};
  return algorithms;
}

}  // namespace primjit::test
