// The forward pass of recurrent layers: for each, one product over all steps of the input, and then a loop.

#include "primitives/functions.hpp"
#include "primitives/products.hpp"
#include "primitives/rnn/layout.hpp"

namespace primjit::detail {
namespace {

class Forward {
 public:
  Forward(Rnn& op, const RnnLayout& layout, const Attributes& attributes)
      : op_(op),
        n_(layout),
        trains_(op.direction == Direction::forward_training),
        b_(attributes, layout.type, op.direction),
        weights_(b_.declared({Arg::weights, op.weights})),
        state_weights_(b_.declared({Arg::state_weights, op.state_weights})),
        record_(trains_ ? b_.argument(Arg::workspace, n_.record(n_.layers))
                        : b_.scratch(n_.timed({1, n_.orders, n_.state_slot}, n_.units, n_.type))),
        input_(b_.scratch(n_.timed({n_.orders}, n_.inputs, op.src.type()), Arg::src)),
        states_(b_.scratch(n_.timed({n_.orders}, std::max(n_.first_outputs, n_.outputs), op.src.type()),
                           Arg::src)) {}

  Plan plan() {
    n_.copy_input(b_, input_);
    Operands moving{record_, states_};
    if (op_.attention) moving.push_back(attention_.emplace(copy_attention()));
    if (op_.algorithm == RnnAlgorithm::gru || op_.projection_weights)
      inner_.emplace(b_.scratch({{n_.orders, 1, n_.batch, n_.units}, op_.src.type()}, Arg::src));
    for (layer_ = 0; layer_ < n_.layers; ++layer_) {
      multiply_input();
      load_first_states();
      b_.begin_loop();
      op_.algorithm == RnnAlgorithm::gru ? add_gru_step() : add_step();
      if (op_.projection_weights) project();
      b_.end_loop(n_.steps, moving, 1);
      if (trains_) record_states();
      store_last_states();
    }
    store_result();
    return b_.finish();
  }

 private:
  Indices slot(const RnnPoint& p, const Index& number, const Index& time = 0) const {
    return {trains_ ? layer_ : 0, p.order, number, time, p.row, p.unit};
  }
  static Indices state(const RnnPoint& p, const Index& time) { return {p.order, time, p.row, p.unit}; }
  Indices outer_state(const RnnPoint& p) const { return {layer_, p.order, p.row, p.unit}; }
  Expr gate(const RnnPoint& p, std::int64_t number) { return b_.load(record_, slot(p, number)); }
  Expr biased(const Expr& sum, const RnnPoint& p, const Index& number) {
    if (!op_.bias) return sum;
    return plus_bias(sum, b_.load({Arg::bias, op_.bias}, {layer_, p.order, number, p.unit}));
  }
  // A state of an integer type has the scale and zero point of src.
  Operand outer(Arg arg, MemoryDesc& desc) {
    return b_.declared({arg, desc}, has_infinity(desc.type()) ? arg : Arg::src);
  }

  Operand copy_attention() {
    const Operand copy = b_.scratch(n_.timed({n_.orders}, 1, n_.type));
    for (std::int64_t order = 0; order < n_.orders; ++order) {
      const Indices at = b_.parallel({n_.steps, n_.batch});
      b_.store(copy, {order, at[0], at[1], 0},
               b_.load({Arg::attention, op_.attention}, {n_.time_of(order, at[0]), at[1], 0}));
      b_.end_stage();
    }
    return copy;
  }

  void multiply_input() {
    const RnnPoint p(b_, n_);
    const Index time = b_.parallel(n_.steps);
    const Index number = b_.parallel(n_.gates);
    const Index k = b_.reduction(n_.inputs);
    const Expr sum =
        b_.sum_of_products(layer_ == 0 ? input_ : states_, {p.order, time + (layer_ == 0 ? 0 : 1), p.row, k},
                           weights_, {layer_, p.order, k, number, p.unit});
    b_.store(record_, slot(p, number, time), biased(sum, p, number));
    b_.end_stage();
  }

  void load_first_states() {
    const RnnPoint p(b_, n_, n_.first_outputs);
    const Expr zero = cast(0, n_.type);
    b_.store(states_, state(p, 0),
             op_.src_state ? b_.load(outer(Arg::src_state, op_.src_state), outer_state(p)) : zero);
    if (op_.algorithm == RnnAlgorithm::lstm) {
      const RnnPoint q = p.among_units(b_, n_);
      b_.store(record_, slot(q, n_.cell_slot),
               op_.src_cell ? b_.load({Arg::src_cell, op_.src_cell}, outer_state(q)) : zero);
    }
    b_.end_stage();
  }

  // Adds to the input's share of some gates, unless the state's has slots of its own.
  void multiply_state(const Operand& from, std::int64_t first_gate, std::int64_t count) {
    const RnnPoint p(b_, n_);
    const Index number = b_.parallel(count) + first_gate;
    const Index k = b_.reduction(n_.first_outputs);
    const Expr sum = b_.sum_of_products(from, {p.order, 0, p.row, k}, state_weights_,
                                        {layer_, p.order, k, number, p.unit});
    const Indices at = slot(p, number + (n_.gate_slots - n_.gates));
    b_.store(record_, at, n_.gate_slots > n_.gates ? sum : plus_bias(sum, b_.load(record_, at)));
    b_.end_stage();
  }

  Expr updated(const RnnPoint& p, const Expr& update, const Expr& candidate) {
    const Expr fresh = tanh(candidate);
    Expr kept = logistic(update);
    if (attention_) kept = kept * (1 - b_.load(*attention_, {p.order, 0, p.row, 0}));
    return fma(kept, b_.load(states_, state(p, 0)) - fresh, fresh);
  }

  void add_step() {
    multiply_state(states_, 0, n_.gates);
    const RnnPoint p(b_, n_);
    Expr next;
    Expr linear;
    if (op_.algorithm == RnnAlgorithm::vanilla) {
      next = eltwise_function(op_.activation, op_.alpha, op_.beta, gate(p, 0));
    } else if (op_.algorithm == RnnAlgorithm::lstm) {
      const auto opened = [&](std::int64_t number, const Expr& seen) {
        return logistic(
            with_peephole(b_, op_, layer_, p, std::min<std::int64_t>(number, 2), seen, gate(p, number)));
      };
      const Expr before = gate(p, n_.cell_slot);
      const Expr cell = fma(opened(1, before), before, opened(0, before) * tanh(gate(p, 2)));
      b_.store(record_, slot(p, n_.cell_slot, 1), cell);
      next = opened(3, cell) * tanh(cell);
    } else {
      linear = biased(gate(p, 5), p, 3);
      next = updated(p, gate(p, 0) + gate(p, 3), fma(logistic(gate(p, 1) + gate(p, 4)), linear, gate(p, 2)));
    }
    inner_ ? b_.store(*inner_, state(p, 0), next) : b_.store(states_, state(p, 1), next);
    // So the backward pass needs no bias.
    if (linear && trains_ && op_.bias) b_.store(record_, slot(p, 5), linear);
    b_.end_stage();
  }

  void project() {
    const RnnPoint p(b_, n_, n_.outputs);
    const Index k = b_.reduction(n_.units);
    b_.store(
        states_, state(p, 1),
        b_.sum_of_products(*inner_, {p.order, 0, p.row, k}, {Arg::projection_weights, op_.projection_weights},
                           {layer_, p.order, k, p.unit}));
    b_.end_stage();
  }

  void add_gru_step() {
    const Operand& reset = *inner_;
    multiply_state(states_, 0, 2);
    const RnnPoint p(b_, n_);
    b_.store(reset, state(p, 0), logistic(gate(p, 1)) * b_.load(states_, state(p, 0)));
    b_.end_stage();
    multiply_state(reset, 2, 1);
    const RnnPoint q(b_, n_);
    b_.store(states_, state(q, 1), updated(q, gate(q, 0), gate(q, 2)));
    b_.end_stage();
  }

  void record_states() {
    const auto record = [&](std::int64_t size, std::int64_t first, std::int64_t count) {
      const RnnPoint p(b_, n_, size);
      const Index time = b_.parallel(count) + first;
      b_.store(record_, slot(p, n_.state_slot, time), b_.load(states_, state(p, time)));
      b_.end_stage();
    };
    if (n_.first_outputs == n_.outputs) return record(n_.outputs, 0, n_.steps + 1);
    record(n_.first_outputs, 0, 1);
    record(n_.outputs, 1, n_.steps);
  }

  void store_last_states() {
    const RnnPoint p(b_, n_, n_.outputs);
    if (op_.dst_state)
      b_.store(outer(Arg::dst_state, op_.dst_state), outer_state(p), b_.load(states_, state(p, n_.steps)));
    const RnnPoint q = p.among_units(b_, n_);
    if (op_.dst_cell)
      b_.store({Arg::dst_cell, op_.dst_cell}, outer_state(q),
               b_.load(record_, slot(q, n_.cell_slot, n_.steps)));
    b_.end_stage();
  }

  void store_result() {
    const bool sums = op_.order == RnnOrder::both_summed;
    for (std::int64_t order = 0; order < (sums ? 1 : n_.orders); ++order) {
      const Indices at = b_.parallel({n_.steps, n_.batch, n_.outputs});
      const auto result = [&](std::int64_t of) {
        return b_.load(states_, {of, n_.time_of(of, at[0]) + 1, at[1], at[2]});
      };
      Expr value = result(order);
      if (sums) value = value + result(1);
      b_.store({Arg::dst, op_.dst}, {at[0], at[1], n_.channel_of(order, at[2])}, value);
      b_.end_stage();
    }
  }

  Rnn& op_;
  const RnnLayout& n_;
  bool trains_;
  Builder b_;
  Operand weights_;
  Operand state_weights_;
  Operand record_;  // For inference, the layers take turns in one.
  Operand input_;
  Operand states_;  // At time t, what step t starts from.
  std::optional<Operand> attention_;
  std::optional<Operand>
      inner_;  // What a step's second product multiplies: a reset state, or one to project.
  std::int64_t layer_ = 0;
};

}  // namespace

Plan rnn_forward(Rnn& op, const RnnLayout& layout, const Attributes& attributes) {
  return Forward(op, layout, attributes).plan();
}

}  // namespace primjit::detail
