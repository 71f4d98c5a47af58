#include "primitives/rnn/layout.hpp"

#include <algorithm>

#include "primitives/definition.hpp"
#include "primitives/products.hpp"
#include "runtime/arithmetic.hpp"
#include "runtime/fail.hpp"

namespace primjit::detail {
namespace {

Operands states_of(Rnn& op) {
  return {{Arg::src_state, op.src_state},
          {Arg::src_cell, op.src_cell},
          {Arg::dst_state, op.dst_state},
          {Arg::dst_cell, op.dst_cell}};
}

// Each gradient that a backward pass may have, with its tensor.
std::vector<std::pair<Operand, const MemoryDesc&>> gradients_of(Rnn& op) {
  std::vector<std::pair<Operand, const MemoryDesc&>> all{
      {{Arg::diff_src, op.diff_src}, op.src},
      {{Arg::diff_dst, op.diff_dst}, op.dst},
      {{Arg::diff_src_state, op.diff_src_state}, op.src_state},
      {{Arg::diff_src_cell, op.diff_src_cell}, op.src_cell},
      {{Arg::diff_dst_state, op.diff_dst_state}, op.dst_state},
      {{Arg::diff_dst_cell, op.diff_dst_cell}, op.dst_cell}};
  if (op.direction != Direction::backward) return all;
  all.push_back({{Arg::diff_weights, op.diff_weights}, op.weights});
  all.push_back({{Arg::diff_state_weights, op.diff_state_weights}, op.state_weights});
  all.push_back({{Arg::diff_bias, op.diff_bias}, op.bias});
  return all;
}

}  // namespace

RnnLayout::RnnLayout(Rnn& given, const Attributes& attributes) : op(given), src_{Arg::src, given.src} {
  require_direction(op.direction, Direction::backward_weights);
  check_dims(given);
  check_types(given, attributes);
  resolve_layouts(given, attributes);
}

void RnnLayout::check_dims(Rnn& given) {
  const std::string cell = fmt::format("for {} and {}", to_string(op.algorithm), to_string(op.order));
  const Operand weights{Arg::weights, given.weights};
  require_rank(src_, 3, 3);
  require_rank(weights, 5, 5);
  const bool resets_late = op.algorithm == RnnAlgorithm::linear_before_reset_gru;
  const bool has_cell = op.algorithm == RnnAlgorithm::lstm;
  layers = weights.dims()[0];
  orders = op.order >= RnnOrder::both_concatenated ? 2 : 1;
  steps = src_.dims()[0];
  batch = src_.dims()[1];
  inputs = src_.dims()[2];
  units = weights.dims()[4];
  gates = op.algorithm == RnnAlgorithm::vanilla ? 1 : has_cell ? 4 : 3;
  cell_slot = gate_slots = resets_late ? 2 * gates : gates;
  state_slot = cell_slot + (has_cell ? 1 : 0);

  require_dims(weights, {layers, orders, inputs, gates, units},
               fmt::format("{}, and src {}", cell, to_string(src_.dims())));
  if (op.weights.element_count() == 0)
    invalid("weights {} have no elements; each dimension must be at least 1", to_string(weights.dims()));
  if (layers > max_rnn_layers) invalid("there are {} layers, but the limit is {}", layers, max_rnn_layers);
  if (layers > 1 && inputs != units)
    invalid("src has {} channels, expected {}, the number of units, since there are several layers", inputs,
            units);
  const std::string because = fmt::format("{}, and weights {}", cell, to_string(weights.dims()));
  require_dims({Arg::state_weights, given.state_weights}, {layers, orders, units, gates, units}, because);
  const Dims bias{layers, orders, gates + (resets_late ? 1 : 0), units};
  const Dims state{layers, orders, batch, units};
  if (op.bias) require_dims({Arg::bias, given.bias}, bias, because);
  require_dims({Arg::dst, given.dst},
               {steps, batch, op.order == RnnOrder::both_concatenated ? 2 * units : units}, because);

  Operands states = states_of(given);
  for (const auto& [operand, tensor] : gradients_of(given)) {
    if (!is_backward(op.direction)) break;
    default_to(operand.desc, tensor);
    if (!operand.desc) continue;
    require_dims(operand, tensor ? tensor.dims() : operand.arg == Arg::diff_bias ? bias : state, because);
    states.push_back(operand);
  }
  for (const Operand& operand : states) {
    const bool is_cell = operand.arg == Arg::src_cell || operand.arg == Arg::dst_cell ||
                         operand.arg == Arg::diff_src_cell || operand.arg == Arg::diff_dst_cell;
    if (operand.desc && is_cell && !has_cell)
      invalid("{} is given, but only an lstm has a cell, and this is {}", operand.name(),
              to_string(op.algorithm));
  }
  for (const Operand& operand : states_of(given)) {
    if (operand.desc) require_dims(operand, state, because);
  }
}

void RnnLayout::check_types(Rnn& given, const Attributes& attributes) {
  const bool infers = op.direction == Direction::forward;
  for (const Operand& operand : Operands{src_,
                                         {Arg::weights, given.weights},
                                         {Arg::state_weights, given.state_weights},
                                         {Arg::dst, given.dst},
                                         {Arg::src_state, given.src_state},
                                         {Arg::dst_state, given.dst_state}}) {
    infers ? require_float(operand, {s8, u8}) : require_float(operand);
  }
  for (const Operand& operand :
       Operands{{Arg::bias, given.bias}, {Arg::src_cell, given.src_cell}, {Arg::dst_cell, given.dst_cell}})
    require_float(operand);
  for (const auto& [operand, tensor] : gradients_of(given)) require_float(operand);
  if (op.src.type() == f64 || op.weights.type() == f64 || op.state_weights.type() == f64 ||
      op.dst.type() == f64)
    type = f64;

  if (op.direction == Direction::forward_training &&
      !(attributes.scales.empty() && attributes.zero_points.empty()))
    invalid(
        "the attributes have scales or zero points, which only inference takes, and the direction is "
        "forward_training");
  for (const std::vector<Quantization>* list : {&attributes.scales, &attributes.zero_points}) {
    const auto found = std::ranges::find(*list, Arg::src, &Quantization::tensor);
    if (found != list->end() && found->mask != 0)
      invalid("a scale or zero point of src has mask {}, expected 0, since the states share it", found->mask);
  }
}

void RnnLayout::resolve_layouts(Rnn& given, const Attributes& attributes) const {
  for (MemoryDesc* weights : {&given.weights, &given.state_weights}) {
    if (is_backward(op.direction)) {
      resolve_weights(*weights, row_major(5), 2, 1);
    } else {
      const ProductPass pass{{Direction::forward, src_, {Arg::dst, given.dst}},
                             {Arg::weights, *weights},
                             {Arg::bias, given.bias}};
      resolve_weights(*weights, moved_last(row_major(5), 2), 4, terms_per_word(pass, attributes));
    }
  }
  for (MemoryDesc* desc : {&given.src, &given.bias, &given.dst}) resolve_row_major(*desc);
  for (const Operand& operand : states_of(given)) resolve_row_major(operand.desc);
  for (const auto& [operand, tensor] : gradients_of(given)) resolve_row_major(operand.desc);
}

// Each time starts at a multiple of 16 elements, since a GPU's kernels count on aligned pointers.
MemoryDesc RnnLayout::timed(Dims outer, std::int64_t width, DataType element) const {
  Dims padded = outer;
  padded.push_back(steps + 1);
  padded.push_back(round_up(MemoryDesc({batch, width}, element).element_count(), 16));
  Dims strides = MemoryDesc(padded, element).layout().strides;
  strides[strides.size() - 1] = width;
  strides.push_back(1);
  for (const std::int64_t size : {steps + 1, batch, width}) outer.push_back(size);
  return batch == 0 ? MemoryDesc(outer, element) : MemoryDesc::strided(outer, element, strides);
}

Index RnnLayout::time_of(std::int64_t order, const Index& step) const {
  return order == 1 || op.order == RnnOrder::right_to_left ? step * -1 + (steps - 1) : step;
}

Index RnnLayout::channel_of(std::int64_t order, const Index& unit) const {
  return op.order == RnnOrder::both_concatenated ? unit + order * units : unit;
}

void RnnLayout::copy_input(Builder& b, const Operand& to) const {
  for (std::int64_t order = 0; order < orders; ++order) {
    const Indices at = b.parallel(src_.dims());
    b.store_as_is(to, {order, at[0], at[1], at[2]},
                  b.load_stored(src_, {time_of(order, at[0]), at[1], at[2]}, value_type(src_.type())));
    b.end_stage();
  }
}

Definition define(Rnn op, const Attributes& attributes) {
  const RnnLayout layout(op, attributes);
  Plan plan = (is_backward(op.direction) ? rnn_backward : rnn_forward)(op, layout, attributes);
  return {op, std::move(plan)};
}

}  // namespace primjit::detail
