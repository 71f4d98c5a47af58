// Trains an LSTM and a classifier to tell which symbol a sequence of random symbols began with. The forward
// pass, the gradients and the update are all primitives. The program fails unless the network learns.

#include <primjit/primjit.hpp>

#include <algorithm>
#include <cmath>
#include <iostream>
#include <random>
#include <span>
#include <vector>

namespace pj = primjit;
using pj::Arg;

namespace {

constexpr int steps = 6;
constexpr int batch = 64;
constexpr int symbols = 4;
constexpr int units = 16;
constexpr int gates = 4;
constexpr float learning_rate = 1;

std::span<float> values_of(const pj::Memory& memory) {
  return {memory.map<float>(), static_cast<std::size_t>(memory.desc().element_count())};
}

pj::Memory tensor(const pj::Dims& dims) { return {{dims, pj::f32}, pj::Engine::cpu()}; }

struct Parameter {
  Parameter(const pj::Dims& dims, std::mt19937& random) : value(tensor(dims)), gradient(tensor(dims)) {
    for (float& x : values_of(value)) x = static_cast<float>(random() % 1001) / 1000 - 0.5f;
  }

  pj::Memory value;
  pj::Memory gradient;
};

// The calls of one round of training, in order.
class Round {
 public:
  // A primitive ignores the arguments that it does not use, so all passes of a layer can share theirs.
  void add(const pj::PrimitiveDesc& desc, const std::vector<pj::Argument>& args) {
    calls_.push_back(pj::Primitive(desc).bind(stream_, args));
  }
  void run() const {
    for (const pj::BoundCall& call : calls_) call();
    stream_.wait();
  }

 private:
  pj::Stream stream_{pj::Engine::cpu()};
  std::vector<pj::BoundCall> calls_;
};

// Both the sequences and their labels have a 1 for the symbol, and zeros for the others.
void draw_batch(std::span<float> sequences, std::span<float> labels, std::mt19937& random) {
  std::ranges::fill(sequences, 0.0f);
  for (std::size_t at = 0; at < sequences.size(); at += symbols) sequences[at + random() % symbols] = 1;
  std::ranges::copy(sequences.first(labels.size()), labels.begin());
}

double cross_entropy(std::span<const float> probabilities, std::span<const float> labels) {
  double total = 0;
  for (std::size_t i = 0; i < labels.size(); ++i) total -= labels[i] != 0 ? std::log(probabilities[i]) : 0;
  return total / batch;
}

}  // namespace

int main() try {
  const pj::Engine cpu = pj::Engine::cpu();
  std::mt19937 random(1);
  const Parameter weights({1, 1, symbols, gates, units}, random);
  const Parameter state_weights({1, 1, units, gates, units}, random);
  const Parameter bias({1, 1, gates, units}, random);
  const Parameter classifier({symbols, units}, random);
  // An open forget gate lets the first symbol last until the end.
  std::ranges::fill(values_of(bias.value).subspan(units, units), 2.0f);

  const pj::Memory sequences = tensor({steps, batch, symbols});
  const pj::Memory labels = tensor({batch, symbols});
  const pj::Memory scores = tensor({batch, symbols});
  const pj::Memory diff_scores = tensor({batch, symbols});
  const pj::Memory outputs = tensor({steps, batch, units});
  const pj::Memory diff_outputs = tensor({steps, batch, units});
  // The classifier sees a window on the last step, so the other steps get no gradient from it.
  std::ranges::fill(values_of(diff_outputs), 0.0f);
  const auto last_step = [&](const pj::Memory& all) {
    return pj::Memory({{batch, units}, pj::f32}, cpu, values_of(all).last(batch * units).data());
  };

  pj::Rnn lstm{.src = sequences.desc(),
               .weights = weights.value.desc(),
               .state_weights = state_weights.value.desc(),
               .bias = bias.value.desc(),
               .dst = outputs.desc(),
               .algorithm = pj::RnnAlgorithm::lstm,
               .direction = pj::Direction::forward_training};
  const pj::PrimitiveDesc lstm_forward(lstm, cpu);
  const std::vector<pj::Argument> lstm_args{{Arg::src, sequences},
                                            {Arg::weights, weights.value},
                                            {Arg::state_weights, state_weights.value},
                                            {Arg::bias, bias.value},
                                            {Arg::dst, outputs},
                                            {Arg::workspace, {lstm_forward.workspace_desc(), cpu}},
                                            {Arg::diff_dst, diff_outputs},
                                            {Arg::diff_src, {sequences.desc(), cpu}},
                                            {Arg::diff_weights, weights.gradient},
                                            {Arg::diff_state_weights, state_weights.gradient},
                                            {Arg::diff_bias, bias.gradient}};
  pj::InnerProduct product{
      .src = last_step(outputs).desc(), .weights = classifier.value.desc(), .dst = scores.desc()};
  const std::vector<pj::Argument> product_args{{Arg::src, last_step(outputs)},
                                               {Arg::weights, classifier.value},
                                               {Arg::dst, scores},
                                               {Arg::diff_dst, diff_scores},
                                               {Arg::diff_src, last_step(diff_outputs)},
                                               {Arg::diff_weights, classifier.gradient}};

  Round round;
  round.add(lstm_forward, lstm_args);
  round.add({product, cpu}, product_args);
  round.add({pj::Softmax{scores.desc(), scores.desc()}, cpu}, {{Arg::src, scores}, {Arg::dst, scores}});
  // The gradient of the mean cross-entropy, with respect to what went into the softmax.
  round.add({pj::Sum{{scores.desc(), labels.desc()}, scores.desc(), {1.0f / batch, -1.0f / batch}}, cpu},
            {{pj::src_arg(0), scores}, {pj::src_arg(1), labels}, {Arg::dst, diff_scores}});
  for (const pj::Direction direction : {pj::Direction::backward_data, pj::Direction::backward_weights}) {
    product.direction = direction;
    round.add({product, cpu}, product_args);
  }
  lstm.direction = pj::Direction::backward;
  round.add({lstm, {}, cpu, lstm_forward}, lstm_args);
  for (const Parameter* parameter : {&weights, &state_weights, &bias, &classifier}) {
    const pj::MemoryDesc& desc = parameter->value.desc();
    round.add({pj::Eltwise{desc, desc, pj::EltwiseAlgorithm::linear, learning_rate},
               {.store_mode = pj::StoreMode::sub},
               cpu},
              {{Arg::src, parameter->gradient}, {Arg::dst, parameter->value}});
  }

  // Every batch is new, so its loss is that of data which the network has not seen.
  std::vector<double> losses;
  for (int i = 0; i <= 300; ++i) {
    draw_batch(values_of(sequences), values_of(labels), random);
    round.run();
    losses.push_back(cross_entropy(values_of(scores), values_of(labels)));
    if (i % 50 == 0) std::cout << "round " << i << ": loss " << losses.back() << '\n';
  }
  // Guessing has a loss of log 4, or 1.39.
  return losses.front() > 1 && losses.back() < 0.05 ? 0 : 1;
} catch (const pj::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
