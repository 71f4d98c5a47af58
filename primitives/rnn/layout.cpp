#include "primitives/rnn/layout.hpp"

#include <algorithm>

#include "primitives/definition.hpp"
#include "primitives/products.hpp"
#include "runtime/arithmetic.hpp"
#include "runtime/fail.hpp"

namespace primjit::detail {
namespace {

// Those of any pass, apart from src and the weights of the products.
Operands plain_tensors_of(Rnn& op) {
  return {{Arg::bias, op.bias},           {Arg::dst, op.dst},
          {Arg::src_state, op.src_state}, {Arg::src_cell, op.src_cell},
          {Arg::dst_state, op.dst_state}, {Arg::dst_cell, op.dst_cell},
          {Arg::attention, op.attention}, {Arg::peephole_weights, op.peephole_weights}};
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
  all.push_back({{Arg::diff_peephole_weights, op.diff_peephole_weights}, op.peephole_weights});
  all.push_back({{Arg::diff_projection_weights, op.diff_projection_weights}, op.projection_weights});
  return all;
}

}  // namespace

RnnLayout::RnnLayout(Rnn& given, const Attributes& attributes) : op(given), src_{Arg::src, given.src} {
  require_direction(op.direction, Direction::backward_weights);
  take_sizes(given);
  check_dims(given);
  check_cell(given);
  check_types(given, attributes);
  resolve_layouts(given, attributes);
}

void RnnLayout::take_sizes(Rnn& given) {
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
  outputs = units;
  if (op.projection_weights) {
    require_rank({Arg::projection_weights, given.projection_weights}, 4, 4);
    outputs = op.projection_weights.dims()[3];
  }
  const bool may_differ = steps == 1 && (has_cell || gates == 1) && op.state_weights.rank() == 5;
  first_outputs = may_differ ? op.state_weights.dims()[2] : outputs;
}

void RnnLayout::check_cell(Rnn& given) const {
  const bool is_lstm = op.algorithm == RnnAlgorithm::lstm;
  const auto only = [&](bool has_it, std::string_view who, const Operands& operands) {
    for (const Operand& operand : operands) {
      if (operand.desc && !has_it)
        invalid("{} is given, but only {}, and this is {}", operand.name(), who, to_string(op.algorithm));
    }
  };
  only(is_lstm, "an lstm has a cell", {{Arg::src_cell, given.src_cell}, {Arg::dst_cell, given.dst_cell}});
  only(is_lstm || !is_backward(op.direction), "an lstm has a cell",
       {{Arg::diff_src_cell, given.diff_src_cell}, {Arg::diff_dst_cell, given.diff_dst_cell}});
  only(
      is_lstm, "an lstm has them",
      {{Arg::peephole_weights, given.peephole_weights}, {Arg::projection_weights, given.projection_weights}});
  only(gates == 3, "a gru has it", {{Arg::attention, given.attention}});
  if (op.attention && is_backward(op.direction))
    fail(Status::unimplemented, "a gru with attention has no backward pass");
}

void RnnLayout::check_dims(Rnn& given) const {
  const std::string cell = fmt::format("for {} and {}", to_string(op.algorithm), to_string(op.order));
  require_dims({Arg::weights, given.weights}, {layers, orders, inputs, gates, units},
               fmt::format("{}, and src {}", cell, to_string(src_.dims())));
  for (const MemoryDesc* weights : {&op.weights, &op.state_weights, &op.projection_weights}) {
    if (*weights && weights->element_count() == 0)
      invalid("weights {} have no elements; each dimension must be at least 1", to_string(weights->dims()));
  }
  if (layers > max_rnn_layers) invalid("there are {} layers, but the limit is {}", layers, max_rnn_layers);
  if (layers > 1 && inputs != outputs)
    invalid("src has {} channels, expected {}, the size of the state, since there are several layers", inputs,
            outputs);

  const std::string because = fmt::format("{}, and weights {}", cell, to_string(op.weights.dims()));
  require_dims({Arg::state_weights, given.state_weights}, {layers, orders, first_outputs, gates, units},
               because);
  require_dims({Arg::dst, given.dst},
               {steps, batch, op.order == RnnOrder::both_concatenated ? 2 * outputs : outputs}, because);
  Operands others = plain_tensors_of(given);
  others.push_back({Arg::projection_weights, given.projection_weights});
  for (const auto& [operand, tensor] : gradients_of(given)) {
    if (!is_backward(op.direction)) break;
    default_to(operand.desc, tensor);
    const bool needs_tensor =
        operand.arg == Arg::diff_peephole_weights || operand.arg == Arg::diff_projection_weights;
    if (operand.desc && !tensor && needs_tensor) invalid("{} is given without its tensor", operand.name());
    others.push_back(operand);
  }
  for (const Operand& operand : others) {
    if (operand.desc) require_dims(operand, dims_of(operand.arg), because);
  }
}

Dims RnnLayout::dims_of(Arg arg) const {
  switch (arg) {
    case Arg::diff_src: return op.src.dims();
    case Arg::dst:
    case Arg::diff_dst: return op.dst.dims();
    case Arg::diff_weights: return op.weights.dims();
    case Arg::diff_state_weights: return op.state_weights.dims();
    case Arg::bias:
    case Arg::diff_bias: return {layers, orders, gate_slots > gates ? gates + 1 : gates, units};
    case Arg::peephole_weights:
    case Arg::diff_peephole_weights: return {layers, orders, 3, units};
    case Arg::projection_weights:
    case Arg::diff_projection_weights: return {layers, orders, units, outputs};
    case Arg::attention: return {steps, batch, 1};
    case Arg::src_state:
    case Arg::diff_src_state: return {layers, orders, batch, first_outputs};
    case Arg::dst_state:
    case Arg::diff_dst_state: return {layers, orders, batch, outputs};
    default: return {layers, orders, batch, units};  // A cell.
  }
}

void RnnLayout::check_types(Rnn& given, const Attributes& attributes) {
  const bool infers = op.direction == Direction::forward;
  for (const Operand& operand : Operands{src_,
                                         {Arg::weights, given.weights},
                                         {Arg::state_weights, given.state_weights},
                                         {Arg::projection_weights, given.projection_weights},
                                         {Arg::dst, given.dst},
                                         {Arg::src_state, given.src_state},
                                         {Arg::dst_state, given.dst_state}}) {
    infers ? require_float(operand, {s8, u8}) : require_float(operand);
  }
  for (const Operand& operand : Operands{{Arg::bias, given.bias},
                                         {Arg::src_cell, given.src_cell},
                                         {Arg::dst_cell, given.dst_cell},
                                         {Arg::peephole_weights, given.peephole_weights},
                                         {Arg::attention, given.attention}})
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
  for (MemoryDesc* weights : {&given.weights, &given.state_weights, &given.projection_weights}) {
    if (!*weights) continue;
    const std::size_t rank = weights->rank();
    if (is_backward(op.direction)) {
      resolve_weights(*weights, row_major(rank), 2, 1);
    } else {
      const ProductPass pass{{Direction::forward, src_, {Arg::dst, given.dst}},
                             {Arg::weights, *weights},
                             {Arg::bias, given.bias}};
      resolve_weights(*weights, moved_last(row_major(rank), 2), rank - 1, terms_per_word(pass, attributes));
    }
  }
  resolve_row_major(given.src);
  for (const Operand& operand : plain_tensors_of(given)) resolve_row_major(operand.desc);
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
  return op.order == RnnOrder::both_concatenated ? unit + order * outputs : unit;
}

void RnnLayout::copy_input(Builder& b, const Operand& to) const {
  for (std::int64_t order = 0; order < orders; ++order) {
    const Indices at = b.parallel(src_.dims());
    b.store_as_is(to, {order, at[0], at[1], at[2]},
                  b.load_stored(src_, {time_of(order, at[0]), at[1], at[2]}, value_type(src_.type())));
    b.end_stage();
  }
}

RnnPoint RnnPoint::among_units(Builder& b, const RnnLayout& layout) const {
  if (extent == layout.units) return *this;
  b.end_stage();
  return {b, layout};
}

Expr with_peephole(Builder& b, Rnn& op, std::int64_t layer, const RnnPoint& p, std::int64_t number,
                   const Expr& cell, const Expr& gate) {
  if (!op.peephole_weights) return gate;
  return fma(b.load({Arg::peephole_weights, op.peephole_weights}, {layer, p.order, number, p.unit}), cell,
             gate);
}

Definition define(Rnn op, const Attributes& attributes) {
  const RnnLayout layout(op, attributes);
  Plan plan = (is_backward(op.direction) ? rnn_backward : rnn_forward)(op, layout, attributes);
  return {op, std::move(plan)};
}

}  // namespace primjit::detail
