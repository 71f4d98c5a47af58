// Data that keeps results away from saturation, overflow and NaN, behind which a fault could hide.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "tests/support/reference.hpp"

namespace primjit::test {
namespace {

bool reads_dst(const Problem& problem) {
  const auto* product = std::get_if<Gemm>(&problem.operation);
  return (product && product->beta != 0) || problem.attributes.store_mode != StoreMode::assign ||
         std::ranges::any_of(problem.attributes.post_ops,
                             [](const PostOp& op) { return std::holds_alternative<SumPostOp>(op); });
}

bool reads_output(const Problem& problem, Arg arg) {
  if (arg == Arg::dst) return reads_dst(problem);
  const auto* rnn = std::get_if<Rnn>(&problem.operation);
  return rnn && rnn->accumulate && is_backward(rnn->direction) && arg != Arg::diff_src &&
         arg != Arg::diff_src_state && arg != Arg::diff_src_cell;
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
    return facts.lowest < 0 ? value + facts.lowest / static_cast<Real>(1ULL << (facts.bits - bits)) : value;
  }
  if (data == Data::full) return convert(type, static_cast<Real>(random) * 0x1p-62L - 2);
  // Never 0, so that no term drops out of a sum and any value can divide.
  return static_cast<Real>(random % 32 + 1) / (random & 32 ? 16 : -16);
}

// Brings the values of a tensor of type `scaled` to about 1.
Real scale_from(std::uint64_t random, DataType scaled, Data data) {
  const int exponent = is_float(scaled) ? 1 : 4 - std::min(facts_of(scaled).bits, 8);
  const Real fraction = data == Data::full ? static_cast<Real>(random) * 0x1p-64L : 0;
  return std::ldexp(1 + fraction, exponent - static_cast<int>(random % 3));
}

// About six of a product's factors are not 1 or -1, so that it overflows in no order.
Real factor_from(std::uint64_t random, DataType type, std::int64_t factors) {
  const Real choices[] = {2, 3, is_float(type) ? 0.75 : 2};
  const Real magnitude = (random >> 16) % factors < 6 ? choices[random % 3] : 1;
  return convert(type, facts_of(type).lowest < 0 && (random & 64) ? -magnitude : magnitude);
}

// An rnn's gates stay clear of saturation, and an error in its state does not grow from step to step, so that
// the reference's ranges stay narrow. An integer state has room for values from -1 to 1.
Real recurrent_value(const Rnn& op, Arg arg, DataType type, std::uint64_t random, Data data) {
  const auto shrunk = [&](Real value, Real by) {
    return convert(type, std::ldexp(value, -static_cast<int>(std::ceil(std::log2(by)))));
  };
  if (arg == zero_points_arg(Arg::src) || arg == zero_points_arg(Arg::dst))
    return (op.src.type() == u8 ? 120 : -8) + static_cast<Real>(random % 16);
  if (arg == Arg::attention) return std::abs(value_from(random, type, data)) / 2;
  if (arg == Arg::peephole_weights) return value_from(random, type, data) / 4;
  if (arg == scales_arg(Arg::src))
    return convert(type, scale_from(2, op.src.type(), data) * (random % 3 + 4) / 5);
  for (const auto& [weights, desc] : {std::pair(Arg::weights, &op.weights),
                                      {Arg::state_weights, &op.state_weights},
                                      {Arg::projection_weights, &op.projection_weights}}) {
    if (!*desc) continue;
    const auto terms = static_cast<Real>(desc->dims()[2]);
    const Real by = weights == Arg::weights ? std::sqrt(terms) : terms;
    if (arg == weights && is_float(type)) return shrunk(value_from(random, type, data), by);
    if (arg == scales_arg(weights)) return shrunk(scale_from(random, desc->type(), data), 4 * by);
  }
  return value_from(random, type, arg >= zero_points_arg(Arg::src) ? Data::exact : data);
}

Real value_of(const Problem& problem, const Descs& descs, Arg arg, std::uint64_t random) {
  const DataType type = descs.at(arg).type();
  const auto* rnn = std::get_if<Rnn>(&problem.operation);
  if (rnn && (arg < post_op_arg(0) || arg >= scales_arg(Arg::src)) && arg != scales_arg(Arg::dst))
    return recurrent_value(*rnn, arg, type, random, problem.data);
  if (arg == Arg::mask && random % 7 == 0) return -INFINITY;
  if (arg >= zero_points_arg(Arg::src)) return value_from(random, type, Data::exact);
  if (arg >= scales_arg(Arg::src)) {
    const auto scaled = static_cast<Arg>(static_cast<int>(arg) - static_cast<int>(scales_arg({})));
    return convert(type, scale_from(random, descs.at(scaled).type(), problem.data));
  }
  const auto* reduction = std::get_if<Reduction>(&problem.operation);
  if (arg == Arg::src && reduction && reduction->algorithm == ReductionAlgorithm::product) {
    return factor_from(random, type, volume(reduction->src.dims()) / volume(reduction->dst.dims()));
  }
  const bool is_condition = (arg >= post_op_condition_arg(0) && arg < src_arg(1)) ||
                            (arg == src_arg(2) && kind_of(problem) == PrimitiveKind::binary);
  if (is_condition && (random & 64)) return 0;
  const Real value = value_from(random, type, problem.data);
  return arg == Arg::variance ? std::abs(value) : value;
}

Values generate(const Problem& problem, const Descs& descs, Arg arg) {
  // A value follows from the element's place, so that indices which share a place agree.
  const MemoryDesc& desc = descs.at(arg);
  Offsets places(volume(desc.dims()));
  std::iota(places.begin(), places.end(), 0);
  if (desc.format() == Format::strided) places = element_offsets(desc);

  Values values;
  values.reserve(places.size());
  for (const std::int64_t place : places) {
    values.push_back(value_of(problem, descs, arg, scramble(place ^ static_cast<std::int64_t>(arg) << 44)));
  }
  return values;
}

// A backward pass may rely on statistics that are those of src.
void take_statistics_from_forward_pass(const Problem& problem, Inputs& inputs) {
  const Problem forward = forward_of(problem);
  const Descs outputs = operands_of(forward).outputs;
  if (!outputs.contains(Arg::variance)) return;
  for (const auto& [arg, ranges] : reference(forward, make_inputs(forward))) {
    if (arg == Arg::dst || inputs.contains(arg)) continue;
    Values& values = inputs[arg];
    for (const Range& range : ranges) values.push_back(convert(outputs.at(arg).type(), range.middle()));
  }
}

}  // namespace

Inputs make_inputs(const Problem& problem) {
  Inputs inputs = problem.values;
  if (is_backward(direction_of(problem.operation))) take_statistics_from_forward_pass(problem, inputs);
  const Descs descs = declared_args(problem);
  const Descs outputs = operands_of(problem).outputs;
  for (const auto& [arg, desc] : descs) {
    if (inputs.contains(arg) || (outputs.contains(arg) && !reads_output(problem, arg))) continue;
    inputs[arg] = arg == Arg::dst && outputs.contains(arg) && problem.in_place
                      ? inputs.at(Arg::src)
                      : generate(problem, descs, arg);
  }
  return inputs;
}

}  // namespace primjit::test
