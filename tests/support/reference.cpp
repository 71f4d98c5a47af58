// What all operations share: precision, scales and zero points, post-ops, store modes and conversions.

#include <fmt/format.h>

#include <algorithm>

#include "tests/support/formulas.hpp"

namespace primjit::test {
namespace {

using enum BinaryAlgorithm;

// Whether f32 cannot hold its values.
bool is_wide(DataType type) { return type != f32 && facts_of(type).bits >= 32; }

bool keeps_integers(const PostOp& post_op) {
  if (const auto* op = std::get_if<EltwisePostOp>(&post_op)) {
    return op->algorithm == EltwiseAlgorithm::relu && op->alpha == 0;
  }
  if (const auto* op = std::get_if<BinaryPostOp>(&post_op)) return !is_float(op->operand.type());
  const auto* op = std::get_if<SumPostOp>(&post_op);
  return op && op->scale == 1;
}

// A scale that is a power of two rounds nothing. Another may be applied early or late, or as a reciprocal.
Range after_scale(const Range& scaled, Real scale, DataType type) {
  return quantum_of(scale) == std::abs(scale) ? scaled : widened(scaled, type, 3);
}

// The post-ops and the store mode.
class Epilogue {
 public:
  Epilogue(const Given& given, Ranges& result) : given_(given), result_(result) {}

  void run() {
    const Attributes& attributes = given_.problem.attributes;
    for (int position = 0; const PostOp& post_op : attributes.post_ops) {
      std::visit([&](const auto& op) { run(op, position); }, post_op);
      ++position;
    }
    if (attributes.store_mode != StoreMode::assign) store(attributes.store_mode);
    given_.quantize(Arg::dst, result_);
  }

 private:
  Ranges operand(Arg arg) const { return given_.broadcast(arg, given_.descs.at(Arg::dst).dims()); }

  template <class Function> void with(Arg arg, const Function& function) {
    const Ranges others = operand(arg);
    for (std::size_t i = 0; i < result_.size(); ++i) result_[i] = function(result_[i], others[i]);
  }

  void run(const EltwisePostOp& op, int) {
    const DataType type = given_.arithmetic;
    for (Range& x : result_) x = rounded_outward(apply(op, rounded_outward(x, type), given_.floats), type);
  }

  void run(const BinaryPostOp& op, int position) {
    if (op.algorithm != select) {
      with(post_op_arg(position), [&](const Range& x, const Range& right) {
        Range result = step(op.algorithm, x, right, given_.arithmetic);
        // A quotient of integers is no integer, so it may be taken in f64.
        if (op.algorithm == div && !is_float(given_.arithmetic)) result.include(step(div, x, right, f64));
        return result;
      });
      return;
    }
    const Ranges right = operand(post_op_arg(position));
    const Ranges condition = operand(post_op_condition_arg(position));
    for (std::size_t i = 0; i < result_.size(); ++i) {
      result_[i] = rounded_outward(condition[i].contains(0) ? right[i] : result_[i], given_.arithmetic);
    }
  }

  void run(const PreluPostOp&, int position) {
    with(post_op_arg(position),
         [&](const Range& x, const Range& slope) { return leaky(x, slope, given_.arithmetic); });
  }

  void run(const SumPostOp& op, int) {
    const Values& old = given_.inputs.at(Arg::dst);
    for (std::size_t i = 0; i < result_.size(); ++i) {
      const Real wrapped = op.type == u8 && old[i] < 0 ? 256 : op.type == s8 && old[i] > 127 ? -256 : 0;
      const Range held = step(sub, Range::of(old[i] + wrapped), Range::of(op.zero_point), given_.arithmetic);
      const Range term = step(mul, op.zero_point == 0 ? Range::of(old[i] + wrapped) : held,
                              Range::of(op.scale), given_.arithmetic);
      result_[i] = step(add, result_[i], term, given_.arithmetic);
    }
  }

  void store(StoreMode mode) {
    const BinaryAlgorithm algorithm = mode == StoreMode::add   ? add
                                      : mode == StoreMode::sub ? sub
                                      : mode == StoreMode::mul ? mul
                                                               : div;
    with(Arg::dst, [&](const Range& x, const Range& old) {
      Range stored = step(algorithm, old, x, given_.arithmetic);
      // The sign of a computed zero is not promised.
      if (algorithm == div && x.contains(0)) stored.include(INFINITY).include(-INFINITY);
      return stored;
    });
  }

  const Given& given_;
  Ranges& result_;
};

}  // namespace

Given::Given(const Problem& stated, const Inputs& stored)
    : problem(stated), descs(declared_args(stated)), inputs(stored) {
  Operands operands = operands_of(problem);
  if (kind_of(problem) == PrimitiveKind::binary) operands.sources.erase(src_arg(2));
  for (const Arg arg : {Arg::scale, Arg::shift, Arg::mean, Arg::variance}) operands.sources.erase(arg);
  const auto all_sources = [&](const auto& predicate) {
    return std::ranges::all_of(operands.sources,
                               [&](const auto& entry) { return predicate(entry.second.type()); });
  };
  const DataType result = operands.outputs.begin()->second.type();
  const bool integers = all_sources([](DataType type) { return !is_float(type); });
  if (!all_sources(is_wide) && !is_wide(result)) return;

  arithmetic = floats = f64;
  if (integers && !is_float(result) && problem.attributes.scales.empty() &&
      std::ranges::all_of(problem.attributes.post_ops, keeps_integers)) {
    arithmetic = result == u64 ? u64 : s64;
  }
}

Values Given::spread(const std::vector<Quantization>& list, Arg tensor, Arg arg) const {
  const auto entry = std::ranges::find(list, tensor, &Quantization::tensor);
  if (entry == list.end()) return {};
  const Values& values = inputs.at(arg);
  Values result;
  for (const std::int64_t at : quantization_positions(*entry, descs.at(tensor).dims()))
    result.push_back(values[at]);
  return result;
}

Values Given::values(Arg arg) const {
  Values values = inputs.at(arg);
  const Values zero_points = spread(problem.attributes.zero_points, arg, zero_points_arg(arg));
  const Values scales = spread(problem.attributes.scales, arg, scales_arg(arg));
  for (std::size_t i = 0; i < zero_points.size(); ++i) values[i] -= zero_points[i];
  for (std::size_t i = 0; i < scales.size(); ++i) values[i] *= scales[i];
  return values;
}

Ranges Given::ranges(Arg arg) const {
  Ranges ranges;
  for (const Real value : values(arg)) ranges.push_back(Range::of(value));
  const Values scales = spread(problem.attributes.scales, arg, scales_arg(arg));
  for (std::size_t i = 0; i < scales.size(); ++i) ranges[i] = after_scale(ranges[i], scales[i], floats);
  if (has(scales_arg(arg)) || has(zero_points_arg(arg))) {
    for (Range& range : ranges) range = rounded_outward(range, arithmetic);
  }
  return ranges;
}

std::vector<Inexact> Given::numbers(Arg arg) const {
  std::vector<Inexact> numbers;
  for (const Range& range : ranges(arg)) numbers.emplace_back(rounded_outward(range, floats), floats);
  return numbers;
}

Ranges Given::broadcast(Arg arg, const Dims& dims) const {
  const Ranges own = ranges(arg);
  Ranges result;
  for (const std::int64_t at : broadcast_positions(descs.at(arg).dims(), dims)) result.push_back(own[at]);
  return result;
}

void Given::quantize(Arg arg, Ranges& values) const {
  const Values scales = spread(problem.attributes.scales, arg, scales_arg(arg));
  const Values zero_points = spread(problem.attributes.zero_points, arg, zero_points_arg(arg));
  for (std::size_t i = 0; i < scales.size(); ++i) {
    values[i] = after_scale(step(div, values[i], Range::of(scales[i]), floats), scales[i], floats);
  }
  for (std::size_t i = 0; i < zero_points.size(); ++i) {
    values[i] = step(add, values[i], Range::of(zero_points[i]), arithmetic);
  }
}

Ranges ranges_of(const std::vector<Total>& totals) {
  Ranges ranges;
  for (const Total& total : totals) ranges.push_back(total.value().range);
  return ranges;
}

Range by_sign(const Range& x, const Range& if_positive, const Range& otherwise) {
  Range result;
  if (x.high > 0) result.include(if_positive);
  if (x.low <= 0 || x.nan) result.include(otherwise);
  return result;
}

Range leaky(const Range& x, const Range& slope, DataType type) {
  const Range positive{std::max<Real>(x.low, 0), x.high};
  const Range rest = x.low <= 0 ? Range{x.low, std::min<Real>(x.high, 0), x.nan} : Range::of(NAN);
  return by_sign(x, rounded_outward(positive, type), step(mul, rest, slope, type));
}

Expected reference(const Problem& problem, const Inputs& inputs, int winograd_tile) {
  const Given given(problem, inputs);
  const Descs outputs = operands_of(problem).outputs;
  Expected all = std::visit([&](const auto& op) { return compute(op, given); }, problem.operation);
  if (winograd_tile != 0) widen_for_winograd(given, winograd_tile, all.at(Arg::dst));
  if (outputs.contains(Arg::dst)) Epilogue(given, all.at(Arg::dst)).run();
  Expected expected;
  for (const auto& [arg, desc] : outputs) {
    for (Range& range : expected[arg] = std::move(all.at(arg))) range = converted(range, desc.type());
  }
  return expected;
}

std::string mismatches(const Values& values, const Ranges& expected, const Dims& dims) {
  std::string first;
  int count = 0;
  for (std::int64_t i = 0; i < std::ssize(values); ++i) {
    if (expected.at(i).contains(values[i]) || ++count > 4) continue;
    fmt::format_to(std::back_inserter(first), "\n  at {}: {:.20g}, expected {}", to_string(index_at(i, dims)),
                   values[i], to_string(expected[i]));
  }
  return count == 0 ? "" : fmt::format("{} of {} values are wrong{}", count, values.size(), first);
}

}  // namespace primjit::test
