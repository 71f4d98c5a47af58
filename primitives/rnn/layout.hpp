#pragma once

#include <primjit/operations/sequences.hpp>

#include <algorithm>

#include "primitives/builder.hpp"

// What the passes of a recurrent layer share.
namespace primjit::detail {

// The sizes of a checked layer, and the tensors of its plan. Those hold each order's steps in the sequence in
// which it takes them, so that both orders go through one loop.
class RnnLayout {
 public:
  // Throws for a request that is not valid, and resolves its layouts.
  RnnLayout(Rnn& op, const Attributes& attributes);

  // A tensor of `outer` dimensions, then steps + 1 times, the batch and `width`.
  MemoryDesc timed(Dims outer, std::int64_t width, DataType element) const;
  // The record has what a backward pass needs, for `layers` x orders x slots. Its first slots are the gates
  // before their activations: those from the input, and apart from them any from the state.
  MemoryDesc record(std::int64_t kept_layers) const {
    return timed({kept_layers, orders, state_slot + 1}, widest(), type);
  }

  std::int64_t widest() const { return std::max({units, first_outputs, outputs}); }

  // The place in src and dst of a step that an order takes.
  Index time_of(std::int64_t order, const Index& step) const;
  // Of dst.
  Index channel_of(std::int64_t order, const Index& unit) const;
  // Stages that copy src, as it is stored, into a tensor that is timed for each order.
  void copy_input(Builder& b, const Operand& to) const;

  const Rnn& op;
  std::int64_t layers = 0;
  std::int64_t orders = 0;
  std::int64_t steps = 0;
  std::int64_t batch = 0;
  std::int64_t inputs = 0;
  std::int64_t units = 0;
  std::int64_t outputs = 0;        // The size of the state that a step gives,
  std::int64_t first_outputs = 0;  // and of the one that it starts from.
  std::int64_t gates = 0;
  std::int64_t gate_slots = 0;
  std::int64_t cell_slot = 0;  // Like the state's, at time t it has what step t starts from.
  std::int64_t state_slot = 0;
  DataType type = f32;

 private:
  void take_sizes(Rnn& given);
  void check_cell(Rnn& given) const;
  void check_dims(Rnn& given) const;
  Dims dims_of(Arg arg) const;
  void check_types(Rnn& given, const Attributes& attributes);
  void resolve_layouts(Rnn& given, const Attributes& attributes) const;

  Operand src_;
};

// The axes that every stage of a step starts with.
struct RnnPoint {
  RnnPoint(Builder& b, const RnnLayout& layout) : RnnPoint(b, layout, layout.units) {}
  RnnPoint(Builder& b, const RnnLayout& layout, std::int64_t size)
      : order(b.parallel(layout.orders)),
        row(b.parallel(layout.batch)),
        unit(b.parallel(size)),
        extent(size) {}

  // A point among the units: this one if it has their number, or else that of a new stage.
  RnnPoint among_units(Builder& b, const RnnLayout& layout) const;

  Index order;
  Index row;
  Index unit;
  std::int64_t extent;
};

// The argument of an LSTM's gate i, f or o, which are number 0, 1 and 2, with its view of the cell.
Expr with_peephole(Builder& b, Rnn& op, std::int64_t layer, const RnnPoint& p, std::int64_t number,
                   const Expr& cell, const Expr& gate);

Plan rnn_forward(Rnn& op, const RnnLayout& layout, const Attributes& attributes);
Plan rnn_backward(Rnn& op, const RnnLayout& layout, const Attributes& attributes);

}  // namespace primjit::detail
