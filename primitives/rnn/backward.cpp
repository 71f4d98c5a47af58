// The backward pass of recurrent layers: for each, a loop back through the steps that gives the gradients of
// the gates, and then products over all steps.

#include "primitives/functions.hpp"
#include "primitives/rnn/layout.hpp"

namespace primjit::detail {
namespace {

Expr logistic_slope(const Expr& y) { return y * (1 - y); }
Expr tanh_slope(const Expr& y) { return fma(-y, y, 1); }

class Backward {
 public:
  Backward(Rnn& op, const RnnLayout& layout, const Attributes& attributes)
      : op_(op),
        n_(layout),
        last_(layout.steps - 1),
        b_(attributes, layout.type, op.direction),
        weights_(b_.declared({Arg::weights, op.weights})),
        state_weights_(b_.declared({Arg::state_weights, op.state_weights})),
        record_(b_.argument(Arg::workspace, n_.record(n_.layers))),
        gates_(b_.scratch(n_.timed({n_.orders, n_.gate_slots}, n_.units, n_.type))),
        flows_(b_.scratch(n_.timed({n_.orders, op.projection_weights   ? 4
                                               : is_lstm() || is_gru() ? 3
                                                                       : 2},
                                   n_.widest(), n_.type))),
        input_(b_.scratch(n_.timed({n_.orders}, n_.inputs, n_.type))) {}

  Plan plan() {
    load_result();
    if (op_.direction == Direction::backward) n_.copy_input(b_, input_);
    for (layer_ = n_.layers; layer_-- > 0;) {
      load_last_states();
      b_.begin_loop();
      is_gru() ? add_gru_step() : add_step();
      b_.end_loop(n_.steps, {record_, gates_, flows_}, -1);
      store_first_states();
      if (op_.direction == Direction::backward) add_parameters();
      pass_down();
    }
    store_input();
    return b_.finish();
  }

 private:
  // The slots of `flows_`: the gradients of a step's output by the layer above, and of what it starts from.
  static constexpr int output = 0;
  static constexpr int state = 1;
  static constexpr int cell = 2;
  static constexpr int reset = 2;        // Of a GRU's reset state, and later that state itself.
  static constexpr int unprojected = 3;  // Likewise, of an LSTM's state before its projection.

  bool is_lstm() const { return op_.algorithm == RnnAlgorithm::lstm; }
  bool is_gru() const { return op_.algorithm == RnnAlgorithm::gru; }
  std::int64_t first_state_slot() const { return n_.gate_slots - n_.gates; }

  static Indices slot(const RnnPoint& p, const Index& number, const Index& time) {
    return {p.order, number, time, p.row, p.unit};
  }
  Indices outer_state(const RnnPoint& p) const { return {layer_, p.order, p.row, p.unit}; }
  Expr recorded(const RnnPoint& p, std::int64_t number, const Index& time) {
    return b_.load(record_, {layer_, p.order, number, time, p.row, p.unit});
  }
  Expr gate(const RnnPoint& p, std::int64_t number) { return recorded(p, number, last_); }
  Expr flow(const RnnPoint& p, int number, const Index& time) {
    return b_.load(flows_, slot(p, number, time));
  }
  void give(const RnnPoint& p, std::int64_t number, const Expr& value) {
    b_.store(gates_, slot(p, number, last_), value);
  }
  Expr arriving(const RnnPoint& p) { return flow(p, output, last_) + flow(p, state, last_ + 1); }

  void load_result() {
    for (std::int64_t order = 0; order < n_.orders; ++order) {
      const Indices at = b_.parallel({n_.steps, n_.batch, n_.outputs});
      b_.store(flows_, {order, output, at[0], at[1], at[2]},
               b_.load({Arg::diff_dst, op_.diff_dst},
                       {n_.time_of(order, at[0]), at[1], n_.channel_of(order, at[2])}));
      b_.end_stage();
    }
  }

  void load_last_states() {
    const auto given = [&](const RnnPoint& p, const Operand& from) {
      return from.desc ? b_.load(from, outer_state(p)) : cast(0, n_.type);
    };
    const RnnPoint p(b_, n_, n_.outputs);
    b_.store(flows_, slot(p, state, n_.steps), given(p, {Arg::diff_dst_state, op_.diff_dst_state}));
    const RnnPoint q = p.among_units(b_, n_);
    if (is_lstm())
      b_.store(flows_, slot(q, cell, n_.steps), given(q, {Arg::diff_dst_cell, op_.diff_dst_cell}));
    b_.end_stage();
  }

  // Takes some gates' gradients back through the state's weights, into a flow or on top of it.
  void multiply_back(std::int64_t first_gate, std::int64_t count, int into, bool adds) {
    const RnnPoint p(b_, n_, n_.first_outputs);
    const Index number = b_.reduction(count) + first_gate;
    const Index k = b_.reduction(n_.units);
    const Expr sum = b_.sum_of_products(gates_, {p.order, number + first_state_slot(), last_, p.row, k},
                                        state_weights_, {layer_, p.order, p.unit, number, k});
    b_.store(flows_, slot(p, into, last_), adds ? sum + flow(p, into, last_) : sum);
    b_.end_stage();
  }

  // The output's slot takes all that arrives, for the gradient of the weights.
  void project_back() {
    const RnnPoint p(b_, n_, n_.outputs);
    b_.store(flows_, slot(p, output, last_), arriving(p));
    b_.end_stage();
    const RnnPoint q(b_, n_);
    const Index k = b_.reduction(n_.outputs);
    b_.store(
        flows_, slot(q, unprojected, last_),
        b_.sum_of_products(flows_, {q.order, output, last_, q.row, k},
                           {Arg::projection_weights, op_.projection_weights}, {layer_, q.order, q.unit, k}));
    b_.end_stage();
  }

  Expr plus_peephole(const RnnPoint& p, std::int64_t number, const Expr& factor, const Expr& sum) {
    return with_peephole(b_, op_, layer_, p, number, factor, sum);
  }

  void add_lstm_gates(const RnnPoint& p) {
    const Expr dh = op_.projection_weights ? flow(p, unprojected, last_) : arriving(p);
    const Expr before = gate(p, n_.cell_slot);
    const Expr after = recorded(p, n_.cell_slot, last_ + 1);
    const Expr i = logistic(plus_peephole(p, 0, before, gate(p, 0)));
    const Expr f = logistic(plus_peephole(p, 1, before, gate(p, 1)));
    const Expr g = tanh(gate(p, 2));
    const Expr o = logistic(plus_peephole(p, 2, after, gate(p, 3)));
    const Expr squashed = tanh(after);
    const Expr d_o = dh * squashed * logistic_slope(o);
    const Expr dc = plus_peephole(p, 2, d_o, fma(dh * o, tanh_slope(squashed), flow(p, cell, last_ + 1)));
    const Expr di = dc * g * logistic_slope(i);
    const Expr df = dc * before * logistic_slope(f);
    give(p, 0, di);
    give(p, 1, df);
    give(p, 2, dc * i * tanh_slope(g));
    give(p, 3, d_o);
    b_.store(flows_, slot(p, cell, last_), plus_peephole(p, 0, di, plus_peephole(p, 1, df, dc * f)));
    if (op_.projection_weights) b_.store(flows_, slot(p, unprojected, last_), o * squashed);
  }

  // Gives the gradients of the update and of the candidate, and lets the state's through.
  std::pair<Expr, Expr> add_update(const RnnPoint& p, const Expr& update, const Expr& candidate) {
    const Expr dh = arriving(p);
    const Expr u = logistic(update);
    const Expr fresh = tanh(candidate);
    const Expr du = dh * (gate(p, n_.state_slot) - fresh) * logistic_slope(u);
    const Expr d_candidate = dh * (1 - u) * tanh_slope(fresh);
    give(p, 0, du);
    give(p, 2, d_candidate);
    b_.store(flows_, slot(p, state, last_), dh * u);
    return {du, d_candidate};
  }

  void add_late_reset_gates(const RnnPoint& p) {
    const Expr r = logistic(gate(p, 1) + gate(p, 4));
    const Expr linear = gate(p, 5);
    const auto [du, d_candidate] = add_update(p, gate(p, 0) + gate(p, 3), fma(r, linear, gate(p, 2)));
    const Expr dr = d_candidate * linear * logistic_slope(r);
    give(p, 1, dr);
    give(p, 3, du);
    give(p, 4, dr);
    give(p, 5, d_candidate * r);
  }

  void add_step() {
    if (op_.projection_weights) project_back();
    const RnnPoint p(b_, n_);
    const bool is_vanilla = op_.algorithm == RnnAlgorithm::vanilla;
    if (is_vanilla) {
      give(p, 0, arriving(p) * eltwise_derivative(op_.activation, op_.alpha, op_.beta, gate(p, 0)));
    } else {
      is_lstm() ? add_lstm_gates(p) : add_late_reset_gates(p);
    }
    b_.end_stage();
    multiply_back(0, n_.gates, state, !is_vanilla && !is_lstm());
  }

  void add_gru_step() {
    const RnnPoint p(b_, n_);
    add_update(p, gate(p, 0), gate(p, 2));
    b_.end_stage();
    multiply_back(2, 1, reset, false);
    const RnnPoint q(b_, n_);
    const Expr r = logistic(gate(q, 1));
    const Expr before = gate(q, n_.state_slot);
    const Expr d_reset = flow(q, reset, last_);
    give(q, 1, d_reset * before * logistic_slope(r));
    b_.store(flows_, slot(q, state, last_), fma(d_reset, r, flow(q, state, last_)));
    b_.end_stage();
    multiply_back(0, 2, state, true);
  }

  void store_first_states() {
    const RnnPoint p(b_, n_, n_.first_outputs);
    if (op_.diff_src_state)
      b_.store({Arg::diff_src_state, op_.diff_src_state}, outer_state(p), flow(p, state, 0));
    const RnnPoint q = p.among_units(b_, n_);
    if (op_.diff_src_cell)
      b_.store({Arg::diff_src_cell, op_.diff_src_cell}, outer_state(q), flow(q, cell, 0));
    b_.end_stage();
  }

  // Ends a stage with the gradient of a parameter.
  void store_gradient(const Operand& to, const Indices& at, const Expr& sum) {
    b_.store(to, at, op_.accumulate ? sum + b_.load(to, at) : sum);
    b_.end_stage();
  }

  // What some weights multiplied: a tensor, its indices before the time, and which of them is the order.
  struct Multiplied {
    const Operand& from;
    Indices outer;
    std::size_t order_at;
    std::int64_t first_time = 0;
  };

  void add_weights(const Operand& to, const Multiplied& x, std::int64_t first_slot, std::int64_t first_gate,
                   std::int64_t count) {
    const Indices at = b_.parallel({n_.orders, to.dims()[2], count, n_.units});
    const Index time = b_.reduction(n_.steps);
    const Index row = b_.reduction(n_.batch);
    Indices from = x.outer;
    from[x.order_at] = at[0];
    from.insert(from.end(), {time + x.first_time, row, at[1]});
    const Index number = at[2] + first_gate;
    store_gradient(to, {layer_, at[0], at[1], number, at[3]},
                   b_.sum_of_products(x.from, from, gates_, {at[0], number + first_slot, time, row, at[3]}));
  }

  void add_bias(std::int64_t first_slot, std::int64_t first_gate, std::int64_t count) {
    const Indices at = b_.parallel({n_.orders, count, n_.units});
    const Index time = b_.reduction(n_.steps);
    const Index row = b_.reduction(n_.batch);
    store_gradient({Arg::diff_bias, op_.diff_bias}, {layer_, at[0], at[1] + first_gate, at[2]},
                   b_.sum(b_.load(gates_, {at[0], at[1] + first_slot, time, row, at[2]})));
  }

  // Gates i and f saw the cell before their step, and o the one after it.
  void add_peephole(std::int64_t number, std::int64_t count, bool is_output) {
    const Indices at = b_.parallel({n_.orders, count, n_.units});
    const Index time = b_.reduction(n_.steps);
    const Index row = b_.reduction(n_.batch);
    const std::int64_t later = is_output ? 1 : 0;
    const Expr seen = b_.load(record_, {layer_, at[0], n_.cell_slot, time + later, row, at[2]});
    store_gradient({Arg::diff_peephole_weights, op_.diff_peephole_weights},
                   {layer_, at[0], at[1] + number, at[2]},
                   b_.sum(seen * b_.load(gates_, {at[0], at[1] + number + later, time, row, at[2]})));
  }

  void add_projection() {
    const Indices at = b_.parallel({n_.orders, n_.units, n_.outputs});
    const Index time = b_.reduction(n_.steps);
    const Index row = b_.reduction(n_.batch);
    store_gradient({Arg::diff_projection_weights, op_.diff_projection_weights}, {layer_, at[0], at[1], at[2]},
                   b_.sum_of_products(flows_, {at[0], unprojected, time, row, at[1]}, flows_,
                                      {at[0], output, time, row, at[2]}));
  }

  void add_parameters() {
    const Operand diff_state_weights{Arg::diff_state_weights, op_.diff_state_weights};
    add_weights(
        {Arg::diff_weights, op_.diff_weights},
        layer_ == 0 ? Multiplied{input_, {0}, 0} : Multiplied{record_, {layer_ - 1, 0, n_.state_slot}, 1, 1},
        0, 0, n_.gates);
    add_weights(diff_state_weights, {record_, {layer_, 0, n_.state_slot}, 1}, first_state_slot(), 0,
                is_gru() ? 2 : n_.gates);
    if (is_gru()) {
      const RnnPoint p(b_, n_);
      const Index time = b_.parallel(n_.steps);
      b_.store(flows_, slot(p, reset, time),
               logistic(recorded(p, 1, time)) * recorded(p, n_.state_slot, time));
      b_.end_stage();
      add_weights(diff_state_weights, {flows_, {0, reset}, 0}, 0, 2, 1);
    }
    if (op_.peephole_weights) {
      add_peephole(0, 2, false);
      add_peephole(2, 1, true);
    }
    if (op_.projection_weights) add_projection();
    if (!op_.diff_bias) return;
    add_bias(0, 0, n_.gates);
    if (first_state_slot() > 0) add_bias(5, 3, 1);
  }

  // The first layer's gradient takes the place of its input.
  void pass_down() {
    const Indices at = b_.parallel({n_.orders, n_.steps, n_.batch, n_.inputs});
    const Index number = b_.reduction(n_.gates);
    const Index k = b_.reduction(n_.units);
    const Expr sum = b_.sum_of_products(gates_, {at[0], number, at[1], at[2], k}, weights_,
                                        {layer_, at[0], at[3], number, k});
    if (layer_ == 0) {
      b_.store(input_, at, sum);
    } else {
      b_.store(flows_, {at[0], output, at[1], at[2], at[3]}, sum);
    }
    b_.end_stage();
  }

  void store_input() {
    const Indices at = b_.parallel(op_.src.dims());
    const auto of = [&](std::int64_t order) {
      return b_.load(input_, {order, n_.time_of(order, at[0]), at[1], at[2]});
    };
    Expr sum = of(0);
    if (n_.orders > 1) sum = sum + of(1);
    b_.store({Arg::diff_src, op_.diff_src}, at, sum);
    b_.end_stage();
  }

  Rnn& op_;
  const RnnLayout& n_;
  std::int64_t last_;  // The step that the loop starts with.
  Builder b_;
  Operand weights_;
  Operand state_weights_;
  Operand record_;
  Operand gates_;  // The gradients of the record's first slots.
  Operand flows_;
  Operand input_;
  std::int64_t layer_ = 0;
};

}  // namespace

Plan rnn_backward(Rnn& op, const RnnLayout& layout, const Attributes& attributes) {
  return Backward(op, layout, attributes).plan();
}

}  // namespace primjit::detail
