#include "tests/support/problem.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace primjit::test {
namespace {

using Descs = std::map<Arg, MemoryDesc>;

template <class Op> Descs operands(const Op& op) { return {{Arg::dst, op.dst}}; }

template <class Contraction>
  requires requires(Contraction op) { op.bias; }
Descs operands(const Contraction& op) {
  Descs descs{{Arg::src, op.src}, {Arg::weights, op.weights}, {Arg::dst, op.dst}};
  if (op.bias) descs[Arg::bias] = op.bias;
  return descs;
}

Descs operands(const Reorder& op) { return {{Arg::src, op.src}, {Arg::dst, op.dst}}; }

Descs operands(const Gemm& op) {
  const auto matrix = [&](std::int64_t rows, std::int64_t columns, bool transposed, std::int64_t leading) {
    const Dims strides = transposed != op.column_major ? Dims{1, leading ? leading : rows}
                                                       : Dims{leading ? leading : columns, 1};
    return MemoryDesc::strided({rows, columns}, op.type, strides);
  };
  return {{Arg::src, matrix(op.m, op.k, op.transpose_a, op.lda)},
          {Arg::weights, matrix(op.k, op.n, op.transpose_b, op.ldb)},
          {Arg::dst, matrix(op.m, op.n, false, op.ldc)}};
}

bool reads_dst(const Problem& problem) {
  const auto* product = std::get_if<Gemm>(&problem.operation);
  return (product && product->beta != 0) || problem.attributes.store_mode != StoreMode::assign ||
         std::ranges::any_of(problem.attributes.post_ops,
                             [](const PostOp& op) { return std::holds_alternative<SumPostOp>(op); });
}

std::uint64_t scramble(std::uint64_t x) {
  for (int round = 0; round < 3; ++round) x = (x ^ x >> 29) * 0x9e3779b97f4a7c15 + 1;
  return x ^ x >> 32;
}

Real value_from(std::uint64_t random, DataType type, Data data) {
  const TypeFacts& facts = facts_of(type);
  if (type == boolean) return random & 1;
  if (!is_float(type)) {
    const int bits = data == Data::full ? facts.bits : std::min(facts.bits, 8);
    const auto value = static_cast<Real>(random >> (64 - bits));
    return facts.lowest < 0 ? value - std::ldexp(Real{1}, bits - 1) : value;
  }
  if (data == Data::full) return convert(type, static_cast<Real>(random) * 0x1p-62L - 2);
  // Never 0, so that no term drops out of a sum and any value can divide.
  return static_cast<Real>(random % 32 + 1) / (random & 32 ? 16 : -16);
}

Values generate(Arg arg, const MemoryDesc& desc, Data data) {
  // A value follows from the element's place, so that indices which share a place agree.
  Offsets places(volume(desc.dims()));
  std::iota(places.begin(), places.end(), 0);
  if (desc.format() == Format::strided) places = element_offsets(desc);

  const bool is_condition = arg >= post_op_condition_arg(0);
  Values values(places.size());
  for (std::size_t i = 0; i < places.size(); ++i) {
    const std::uint64_t random = scramble(places[i] ^ static_cast<std::int64_t>(arg) << 48);
    values[i] = is_condition && (random & 64) ? 0 : value_from(random, desc.type(), data);
  }
  return values;
}

}  // namespace

Descs declared_args(const Problem& problem) {
  Descs descs = std::visit([](const auto& op) { return operands(op); }, problem.operation);
  for (int position = 0; const PostOp& post_op : problem.attributes.post_ops) {
    if (const auto* op = std::get_if<BinaryPostOp>(&post_op)) {
      descs[post_op_arg(position)] = op->operand;
      if (op->condition) descs[post_op_condition_arg(position)] = op->condition;
    }
    ++position;
  }
  return descs;
}

Inputs make_inputs(const Problem& problem) {
  Inputs inputs = problem.values;
  for (const auto& [arg, desc] : declared_args(problem)) {
    if (inputs.contains(arg) || (arg == Arg::dst && !reads_dst(problem))) continue;
    inputs[arg] = generate(arg, desc, problem.data);
  }
  return inputs;
}

std::int64_t work_of(const Problem& problem) {
  const Descs descs = declared_args(problem);
  const Dims& dst = descs.at(Arg::dst).dims();
  if (volume(dst) == 0 || !descs.contains(Arg::weights)) return volume(dst);
  const Dims& weights = descs.at(Arg::weights).dims();
  const bool has_channels = std::holds_alternative<Convolution>(problem.operation) ||
                            std::holds_alternative<InnerProduct>(problem.operation);
  return volume(dst) * (has_channels ? volume(weights) / dst[1] : weights[weights.size() - 2]);
}

}  // namespace primjit::test
