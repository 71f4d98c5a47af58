// Only the forward formulas are written down. A tape gives their gradients.

#include <algorithm>

#include "tests/support/formulas.hpp"
#include "tests/support/tape.hpp"

namespace primjit::test {
namespace {

class Recurrence {
 public:
  Recurrence(const Rnn& op, const Given& given)
      : op_(op),
        given_(given),
        type_(op.src.type() == f64 || op.weights.type() == f64 || op.dst.type() == f64 ? f64 : f32),
        tape_(type_, given.problem.attributes.math_mode, is_backward(op.direction)),
        steps_(op.src.dims()[0]),
        batch_(op.src.dims()[1]),
        layers_(op.weights.dims()[0]),
        orders_(op.weights.dims()[1]),
        inputs_(op.weights.dims()[2]),
        gates_(op.weights.dims()[3]),
        units_(op.weights.dims()[4]),
        outputs_(op.projection_weights ? op.projection_weights.dims()[3] : units_),
        first_outputs_(op.state_weights.dims()[2]),
        biases_(op.algorithm == RnnAlgorithm::linear_before_reset_gru ? 4 : gates_) {
    const std::int64_t states = layers_ * orders_ * batch_;
    for (const Arg arg :
         {Arg::src, Arg::weights, Arg::state_weights, Arg::peephole_weights, Arg::projection_weights})
      read(arg, 0);
    if (op.attention) read(Arg::attention, 0);
    read(Arg::bias, layers_ * orders_ * biases_ * units_);
    read(Arg::src_state, states * first_outputs_);
    read(Arg::src_cell, states * units_);
    tensors_[Arg::dst].resize(volume(op.dst.dims()));
    tensors_[Arg::dst_state].resize(states * outputs_);
    tensors_[Arg::dst_cell].resize(states * units_);
    for (std::int64_t order = 0; order < orders_; ++order) {
      for (std::int64_t row = 0; row < batch_; ++row) run(order, row);
    }
  }

  Expected results() {
    Expected result;
    for (const Arg arg : {Arg::dst, Arg::dst_state, Arg::dst_cell}) {
      Ranges& ranges = result[arg];
      const bool encodes = arg == Arg::dst_state && op_.dst_state && !is_float(op_.dst_state.type());
      for (const Node* node : tensors_[arg]) ranges.push_back(encodes ? encoded(node) : node->value.range);
    }
    return result;
  }

  Expected gradients() {
    for (const Arg arg : {Arg::dst, Arg::dst_state, Arg::dst_cell}) {
      if (!given_.has(gradient_arg(arg))) continue;
      for (std::size_t i = 0; const Inexact& gradient : given_.numbers(gradient_arg(arg)))
        tensors_[arg][i++]->gradient.add(gradient);
    }
    for (const Arg arg :
         {Arg::weights, Arg::state_weights, Arg::bias, Arg::peephole_weights, Arg::projection_weights}) {
      if (!op_.accumulate || !given_.has(gradient_arg(arg))) continue;
      for (std::size_t i = 0; const Inexact& held : given_.numbers(gradient_arg(arg)))
        tensors_[arg][i++]->gradient.add(held);
    }
    tape_.run_backwards();
    Expected result;
    for (const auto& [arg, nodes] : tensors_) {
      Ranges& ranges = result[gradient_arg(arg)];
      for (const Node* node : nodes) ranges.push_back(node->gradient.value().range);
    }
    return result;
  }

 private:
  struct State {
    Nodes h;
    Nodes c;
  };

  // One that is absent has so many zeros.
  void read(Arg arg, std::int64_t size) {
    const bool decodes = arg == Arg::src_state && op_.src_state && !is_float(op_.src_state.type());
    Nodes& nodes = tensors_[arg];
    for (const Range& value : given_.has(arg) ? given_.ranges(arg) : Ranges(size, Range::of(0)))
      nodes.push_back(tape_.leaf(decodes ? decoded(value) : value));
  }

  Nodes part(Arg arg, std::int64_t index, std::int64_t size) {
    const auto first = tensors_[arg].begin() + index * size;
    return {first, first + size};
  }

  Real of_src(Arg arg, Real absent) const { return given_.has(arg) ? given_.inputs.at(arg)[0] : absent; }
  bool is_quantized() const {
    return given_.has(scales_arg(Arg::src)) || given_.has(zero_points_arg(Arg::src));
  }
  Range encoded(const Node* x) const {
    if (!is_quantized()) return x->value.range;
    return (x->value / of_src(scales_arg(Arg::src), 1) + of_src(zero_points_arg(Arg::src), 0)).range;
  }
  Range decoded(const Range& stored) const {
    if (!is_quantized()) return stored;
    return ((Inexact(stored, type_) - of_src(zero_points_arg(Arg::src), 0)) * of_src(scales_arg(Arg::src), 1))
        .range;
  }
  Range as_src(const Node* x) const { return decoded(converted(encoded(x), op_.src.type())); }

  // One sequence in one order, through all layers.
  void run(std::int64_t order, std::int64_t row) {
    const bool leftwards = op_.order == RnnOrder::right_to_left || order == 1;
    std::vector<Nodes> sequence;
    for (std::int64_t t = 0; t < steps_; ++t) sequence.push_back(part(Arg::src, t * batch_ + row, inputs_));
    for (std::int64_t layer = 0; layer < layers_; ++layer) {
      cell_ = layer * orders_ + order;
      const std::int64_t place = cell_ * batch_ + row;
      State state{part(Arg::src_state, place, first_outputs_), part(Arg::src_cell, place, units_)};
      for (Node*& h : state.h) h = tape_.rounded(h, as_src(h));
      for (std::int64_t i = 0; i < steps_; ++i) {
        const std::int64_t t = leftwards ? steps_ - 1 - i : i;
        state =
            next(sequence[t], state, op_.attention ? tensors_[Arg::attention][t * batch_ + row] : nullptr);
        if (op_.projection_weights) state.h = projected(state.h);
        sequence[t] = state.h;
      }
      std::ranges::copy(state.h, tensors_[Arg::dst_state].begin() + place * outputs_);
      std::ranges::copy(state.c, tensors_[Arg::dst_cell].begin() + place * units_);
    }
    const std::int64_t first = op_.order == RnnOrder::both_concatenated ? order * outputs_ : 0;
    for (std::int64_t t = 0; t < steps_; ++t) {
      for (std::int64_t j = 0; j < outputs_; ++j) {
        Node*& y = tensors_[Arg::dst][(t * batch_ + row) * op_.dst.dims()[2] + first + j];
        y = y != nullptr ? tape_.plus(y, sequence[t][j]) : sequence[t][j];
      }
    }
  }

  // x W_g + h U_g + b, where x or h may be empty.
  Node* linear(const Nodes& x, const Nodes& h, std::int64_t gate, std::int64_t bias, std::int64_t j) {
    Products terms{{one_, tensors_[Arg::bias][(cell_ * biases_ + bias) * units_ + j]}};
    terms.reserve(1 + x.size() + h.size());
    for (const auto& [from, arg] : {std::pair(&x, Arg::weights), {&h, Arg::state_weights}}) {
      const Nodes& weights = tensors_[arg];
      for (std::int64_t k = 0; k < std::ssize(*from); ++k)
        terms.emplace_back((*from)[k],
                           weights[((cell_ * std::ssize(*from) + k) * gates_ + gate) * units_ + j]);
    }
    return tape_.sum(std::move(terms));
  }

  Nodes projected(const Nodes& h) {
    Nodes result;
    for (std::int64_t j = 0; j < outputs_; ++j) {
      Products terms;
      for (std::int64_t k = 0; k < units_; ++k)
        terms.emplace_back(h[k], tensors_[Arg::projection_weights][(cell_ * units_ + k) * outputs_ + j]);
      Node* y = tape_.sum(std::move(terms));
      result.push_back(tape_.rounded(y, as_src(y)));
    }
    return result;
  }

  State next(const Nodes& x, const State& before, Node* attention) {
    const Nodes& h = before.h;
    const auto sigma = [&](std::int64_t gate, std::int64_t j, Node* seen = nullptr) {
      Node* a = linear(x, h, gate, gate, j);
      if (op_.peephole_weights) {
        const std::int64_t row = cell_ * 3 + (gate == 3 ? 2 : gate);
        a = tape_.plus(a, tape_.times(tensors_[Arg::peephole_weights][row * units_ + j], seen));
      }
      return tape_.activated({EltwiseAlgorithm::logistic}, a);
    };
    const auto tanh = [&](Node* a) { return tape_.activated({EltwiseAlgorithm::tanh}, a); };
    Nodes reset;
    for (std::int64_t j = 0; j < units_ && op_.algorithm == RnnAlgorithm::gru; ++j) {
      Node* product = tape_.times(sigma(1, j), h[j]);
      // As a factor of a product, it may be rounded like the state.
      reset.push_back(tape_.rounded(product, as_src(product).include(product->value.range)));
    }
    State after{Nodes(units_), before.c};
    for (std::int64_t j = 0; j < units_; ++j) {
      Node* y = nullptr;
      if (op_.algorithm == RnnAlgorithm::vanilla) {
        y = tape_.activated({op_.activation, op_.alpha, op_.beta}, linear(x, h, 0, 0, j));
      } else if (op_.algorithm == RnnAlgorithm::lstm) {
        after.c[j] = tape_.plus(tape_.times(sigma(1, j, before.c[j]), before.c[j]),
                                tape_.times(sigma(0, j, before.c[j]), tanh(linear(x, h, 2, 2, j))));
        y = tape_.times(sigma(3, j, after.c[j]), tanh(after.c[j]));
      } else {
        Node* u = attention ? tape_.times(tape_.one_minus(attention), sigma(0, j)) : sigma(0, j);
        Node* o = tanh(reset.empty() ? tape_.plus(linear(x, {}, 2, 2, j),
                                                  tape_.times(sigma(1, j), linear({}, h, 2, 3, j)))
                                     : linear(x, reset, 2, 2, j));
        y = tape_.plus(tape_.times(u, h[j]), tape_.times(tape_.one_minus(u), o));
      }
      // The projection's gradient may take its factor unrounded.
      after.h[j] = tape_.rounded(y, op_.projection_weights && is_backward(op_.direction)
                                        ? as_src(y).include(y->value.range)
                                        : as_src(y));
    }
    return after;
  }

  const Rnn& op_;
  const Given& given_;
  DataType type_;
  Tape tape_;
  std::int64_t steps_;
  std::int64_t batch_;
  std::int64_t layers_;
  std::int64_t orders_;
  std::int64_t inputs_;
  std::int64_t gates_;
  std::int64_t units_;
  std::int64_t outputs_;
  std::int64_t first_outputs_;
  std::int64_t biases_;
  std::int64_t cell_ = 0;  // Counts the layers and their orders.
  Node* one_ = tape_.leaf(Range::of(1));
  std::map<Arg, Nodes> tensors_;
};

}  // namespace

Expected compute(const Rnn& op, const Given& given) {
  Recurrence recurrence(op, given);
  return is_backward(op.direction) ? recurrence.gradients() : recurrence.results();
}

}  // namespace primjit::test
