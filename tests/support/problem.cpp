#include "tests/support/problem.hpp"

#include <algorithm>

namespace primjit::test {
namespace {

using enum Direction;

const MemoryDesc& gradient_of(const MemoryDesc& tensor, const MemoryDesc& gradient) {
  return gradient ? gradient : tensor;
}

// A layer from src to dst. Its backward pass lists src, which the reference may need if the library does not.
template <class Layer> Operands operands(const Layer& op) {
  if (!is_backward(op.direction)) return {{{Arg::src, op.src}}, {}, {{Arg::dst, op.dst}}};
  return {{{Arg::src, op.src}, {Arg::diff_dst, gradient_of(op.dst, op.diff_dst)}},
          {},
          {{Arg::diff_src, gradient_of(op.src, op.diff_src)}}};
}

template <class Layer>
  requires requires(Layer op) { op.diff_bias; }
Operands operands(const Layer& op) {
  const Descs::value_type diff_dst{Arg::diff_dst, gradient_of(op.dst, op.diff_dst)};
  if (op.direction == backward_data) {
    return {{{Arg::weights, op.weights}, diff_dst}, {}, {{Arg::diff_src, gradient_of(op.src, op.diff_src)}}};
  }
  if (op.direction == backward_weights) {
    return {{{Arg::src, op.src}, diff_dst},
            {},
            {{Arg::diff_weights, gradient_of(op.weights, op.diff_weights)},
             {Arg::diff_bias, gradient_of(op.bias, op.diff_bias)}}};
  }
  return {{{Arg::src, op.src}, {Arg::weights, op.weights}, {Arg::bias, op.bias}}, {}, {{Arg::dst, op.dst}}};
}

// The part that every layer has, for the overloads that add to it.
template <class Layer> Operands layer_operands(const Layer& op) {
  return operands(Shuffle{op.src, op.dst, 1, 1, op.direction, op.diff_src, op.diff_dst});
}

Dims statistics_dims(const BatchNormalization& op) { return {op.src.dims()[1]}; }
Dims statistics_dims(const GroupNormalization& op) { return {op.src.dims()[0], op.groups}; }
Dims statistics_dims(const LayerNormalization& op) { return slice(op.src.dims(), 0, op.src.rank() - 1); }

template <class Normalization>
  requires requires(Normalization op) { op.statistics; }
Operands operands(const Normalization& op) {
  Operands result = layer_operands(op);
  result.sources[Arg::scale] = op.scale;
  if (!is_backward(op.direction)) result.sources[Arg::shift] = op.shift;
  if (op.direction == backward)
    result.outputs.insert({{Arg::diff_scale, op.scale}, {Arg::diff_shift, op.shift}});

  const bool reads = op.given_statistics || is_backward(op.direction);
  if (!reads && op.direction == forward) return result;
  Descs& statistics = reads ? result.sources : result.outputs;
  statistics[Arg::mean] = statistics[Arg::variance] =
      op.statistics ? op.statistics : MemoryDesc(statistics_dims(op), op.src.type() == f64 ? f64 : f32);
  if constexpr (requires { op.rms; }) {
    if (op.rms) statistics.erase(Arg::mean);
  }
  return result;
}

template <class Layer> Operands operands_from_dst(const Layer& op) {
  Operands result = layer_operands(op);
  if (is_backward(op.direction)) {
    result.sources.erase(Arg::src);
    result.sources[Arg::dst] = op.dst;
  }
  return result;
}

Operands operands(const Softmax& op) { return operands_from_dst(op); }
Operands operands(const Eltwise& op) { return op.from_dst ? operands_from_dst(op) : layer_operands(op); }

Operands operands(const Prelu& op) {
  Operands result = layer_operands(op);
  result.sources[Arg::weights] = op.weights;
  if (op.direction == backward) result.outputs[Arg::diff_weights] = gradient_of(op.weights, op.diff_weights);
  return result;
}

Operands operands(const Rnn& op) {
  Operands result{{{Arg::src, op.src},
                   {Arg::weights, op.weights},
                   {Arg::state_weights, op.state_weights},
                   {Arg::bias, op.bias},
                   {Arg::src_state, op.src_state},
                   {Arg::src_cell, op.src_cell},
                   {Arg::peephole_weights, op.peephole_weights},
                   {Arg::projection_weights, op.projection_weights},
                   {Arg::attention, op.attention}},
                  {},
                  {{Arg::dst, op.dst}, {Arg::dst_state, op.dst_state}, {Arg::dst_cell, op.dst_cell}}};
  if (!is_backward(op.direction)) return result;
  result.sources.insert({{Arg::diff_dst, gradient_of(op.dst, op.diff_dst)},
                         {Arg::diff_dst_state, gradient_of(op.dst_state, op.diff_dst_state)},
                         {Arg::diff_dst_cell, gradient_of(op.dst_cell, op.diff_dst_cell)}});
  result.outputs = {{Arg::diff_src, gradient_of(op.src, op.diff_src)},
                    {Arg::diff_src_state, gradient_of(op.src_state, op.diff_src_state)},
                    {Arg::diff_src_cell, gradient_of(op.src_cell, op.diff_src_cell)}};
  if (op.direction != backward) return result;
  result.outputs.insert(
      {{Arg::diff_weights, gradient_of(op.weights, op.diff_weights)},
       {Arg::diff_state_weights, gradient_of(op.state_weights, op.diff_state_weights)},
       {Arg::diff_bias, gradient_of(op.bias, op.diff_bias)},
       {Arg::diff_peephole_weights, gradient_of(op.peephole_weights, op.diff_peephole_weights)},
       {Arg::diff_projection_weights, gradient_of(op.projection_weights, op.diff_projection_weights)}});
  return result;
}

Operands operands(const Attention& op) {
  return {{{Arg::src, op.src}, {Arg::keys, op.keys}, {Arg::values, op.values}, {Arg::mask, op.mask}},
          {},
          {{Arg::dst, op.dst}}};
}

Operands operands(const Matmul& op) { return operands(InnerProduct{op.src, op.weights, op.bias, op.dst}); }

Operands operands(const Gemm& op) {
  const auto matrix = [&](std::int64_t rows, std::int64_t columns, bool transposed, std::int64_t leading) {
    const Dims strides = transposed != op.column_major ? Dims{1, leading ? leading : rows}
                                                       : Dims{leading ? leading : columns, 1};
    return MemoryDesc::strided({rows, columns}, op.type, strides);
  };
  return operands(Matmul{.src = matrix(op.m, op.k, op.transpose_a, op.lda),
                         .weights = matrix(op.k, op.n, op.transpose_b, op.ldb),
                         .dst = matrix(op.m, op.n, false, op.ldc)});
}

Operands several(const std::vector<MemoryDesc>& sources, const MemoryDesc& dst) {
  Operands result{{}, {}, {{Arg::dst, dst}}};
  for (int i = 0; const MemoryDesc& source : sources) result.sources[src_arg(i++)] = source;
  return result;
}

Operands operands(const Reorder& op) { return several({op.src}, op.dst); }
Operands operands(const Reduction& op) { return several({op.src}, op.dst); }
Operands operands(const Binary& op) { return several({op.left, op.right, op.condition}, op.dst); }
Operands operands(const Concat& op) { return several(op.sources, op.dst); }
Operands operands(const Sum& op) { return several(op.sources, op.dst); }

void attach(const Attributes& attributes, Operands& operands) {
  for (int position = 0; const PostOp& post_op : attributes.post_ops) {
    if (const auto* op = std::get_if<BinaryPostOp>(&post_op)) {
      operands.attached[post_op_arg(position)] = op->operand;
      operands.attached[post_op_condition_arg(position)] = op->condition;
    }
    if (const auto* op = std::get_if<PreluPostOp>(&post_op))
      operands.attached[post_op_arg(position)] = op->weights;
    ++position;
  }
  const auto add = [&](const Quantization& entry, Arg arg, DataType usual) {
    const Descs& descs = entry.tensor == Arg::dst ? operands.outputs : operands.sources;
    const Offsets positions = quantization_positions(entry, descs.at(entry.tensor).dims());
    operands.attached[arg] = {{positions.back() + 1}, entry.type == undef ? usual : entry.type};
  };
  for (const Quantization& entry : attributes.scales) add(entry, scales_arg(entry.tensor), f32);
  for (const Quantization& entry : attributes.zero_points) add(entry, zero_points_arg(entry.tensor), s32);
}

}  // namespace

bool is_contraction(PrimitiveKind kind) {
  return kind <= PrimitiveKind::gemm || kind == PrimitiveKind::deconvolution;
}

Direction direction_of(const Operation& operation) {
  return std::visit(
      [](const auto& op) {
        if constexpr (requires { op.direction; }) return op.direction;
        return forward;
      },
      operation);
}

Operation with_direction(Operation operation, Direction direction) {
  std::visit(
      [&](auto& op) {
        if constexpr (requires { op.direction; }) op.direction = direction;
      },
      operation);
  return operation;
}

Problem forward_of(const Problem& problem) {
  return {.operation = with_direction(problem.operation, forward_training),
          .data = problem.data,
          .values = problem.values,
          .threads = problem.threads};
}

bool has_workspace(const Operation& operation) {
  const auto* pooling = std::get_if<Pooling>(&operation);
  const auto* batch = std::get_if<BatchNormalization>(&operation);
  return direction_of(operation) != forward &&
         ((pooling && pooling->algorithm == PoolingAlgorithm::max) || (batch && batch->relu) ||
          std::holds_alternative<Rnn>(operation));
}

Arg gradient_arg(Arg tensor) {
  const int distance = tensor >= Arg::peephole_weights ? 3
                       : tensor >= Arg::state_weights  ? 5
                       : tensor >= Arg::scale          ? 2
                                                       : 4;
  return static_cast<Arg>(static_cast<int>(tensor) + distance);
}

Operands operands_of(const Problem& problem) {
  Operands result = std::visit([](const auto& op) { return operands(op); }, problem.operation);
  attach(problem.attributes, result);
  for (Descs* descs : {&result.sources, &result.attached, &result.outputs}) {
    std::erase_if(*descs, [](const auto& entry) { return !entry.second; });
  }
  return result;
}

Descs declared_args(const Problem& problem) {
  Operands operands = operands_of(problem);
  operands.sources.merge(operands.attached);
  operands.sources.merge(operands.outputs);
  return operands.sources;
}

Offsets quantization_positions(const Quantization& quantization, const Dims& dims) {
  std::vector<Offsets> terms(dims.size());
  std::int64_t stride = 1;
  for (std::size_t back = 1; back <= dims.size(); ++back) {
    const std::size_t d = dims.size() - back;
    const Dims& groups = quantization.groups;
    std::int64_t group = back <= groups.size() ? groups[groups.size() - back] : 1;
    if ((quantization.mask >> d & 1) == 0) group = dims[d];
    for (std::int64_t i = 0; i < dims[d]; ++i) terms[d].push_back(i / group * stride);
    stride *= (dims[d] + group - 1) / group;
  }
  return outer_sums(0, terms);
}

std::int64_t work_of(const Problem& problem) {
  const Descs descs = declared_args(problem);
  const auto dims = [&](Arg tensor, Arg gradient) {
    return descs.at(descs.contains(tensor) ? tensor : gradient).dims();
  };
  const Dims dst = dims(Arg::dst, Arg::diff_dst);
  if (volume(dst) == 0) return 0;
  const PrimitiveKind kind = kind_of(problem);
  if (is_contraction(kind)) {
    const Dims weights = dims(Arg::weights, Arg::diff_weights);
    const bool is_matrix = kind == PrimitiveKind::matmul || kind == PrimitiveKind::gemm;
    return volume(dst) * (is_matrix ? weights[weights.size() - 2] : volume(weights) / dst[1]);
  }
  if (const auto* op = std::get_if<Rnn>(&problem.operation))
    return dst[0] * dst[1] * (volume(op->weights.dims()) + volume(op->state_weights.dims()));
  if (const auto* op = std::get_if<Attention>(&problem.operation))
    return (volume(op->src.dims()) + volume(dst)) * op->keys.dims()[dst.size() - 2];
  std::int64_t taps = 1;
  if (const auto* op = std::get_if<Pooling>(&problem.operation)) taps = volume(op->kernel);
  if (const auto* op = std::get_if<Resampling>(&problem.operation)) {
    if (op->algorithm == ResamplingAlgorithm::linear) taps <<= dst.size() - 2;
  }
  if (const auto* op = std::get_if<Lrn>(&problem.operation)) {
    taps = volume(Dims::filled(op->algorithm == LrnAlgorithm::within_channel ? dst.size() - 2 : 1, op->size));
  }
  return std::max(volume(dst) * taps, volume(dims(Arg::src, Arg::diff_src)));
}

}  // namespace primjit::test
