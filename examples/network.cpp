// A small residual network: three convolutions and a classifier, each one primitive with its bias,
// activation and shortcut fused. Weights are packed once; then several batches run through it, and the
// scores are compared with those of plain loops.

#include <primjit/primjit.hpp>

#include <algorithm>
#include <cmath>
#include <iostream>
#include <random>
#include <span>
#include <vector>

namespace pj = primjit;

namespace {

constexpr int batch = 2;
constexpr int side = 12;
constexpr int colors = 3;
constexpr int channels = 24;
constexpr int classes = 10;

void randomize(std::span<float> values, float scale, std::mt19937& random) {
  std::uniform_real_distribution<float> uniform(-scale, scale);
  for (float& value : values) value = uniform(random);
}

// As a framework would hold them: outputs x inputs x height x width, row-major.
struct Parameters {
  Parameters(const pj::Dims& weights_dims, std::mt19937& random)
      : desc(weights_dims, pj::f32), weights(desc.element_count()), bias(weights_dims[0]) {
    randomize(weights, std::sqrt(6.0f * bias.size() / weights.size()), random);
    randomize(bias, 0.1f, random);
  }

  pj::MemoryDesc desc;
  std::vector<float> weights;
  std::vector<float> bias;
};

struct Model {
  Parameters stem, first, second, classifier;
};

// A primitive with its arguments. Its output is the next layer's input.
class Layer {
 public:
  Layer(const pj::Stream& stream, const pj::PrimitiveDesc& desc, Parameters& parameters,
        const pj::Memory& input, const pj::Memory& shortcut = {})
      : primitive_(desc), output_(desc.dst_desc(), stream.engine()) {
    // The weights were described as "any", so the implementation has chosen their layout.
    const pj::Memory plain(parameters.desc, stream.engine(), parameters.weights.data());
    args_ = {{pj::Arg::src, input},
             {pj::Arg::weights, pj::reorder(stream, plain, desc.weights_desc())},
             {pj::Arg::bias, pj::Memory(desc.weights_desc(1), stream.engine(), parameters.bias.data())},
             {pj::Arg::dst, output_}};
    if (shortcut) args_.push_back({pj::post_op_arg(0), shortcut});
    std::cout << to_string(desc.kind()) << " -> " << to_string(desc.dst_desc()) << ": "
              << desc.impl_info_str() << '\n';
  }

  const pj::Memory& output() const { return output_; }
  void run(const pj::Stream& stream) const { primitive_.execute(stream, args_); }

 private:
  pj::Primitive primitive_;
  pj::Memory output_;
  std::vector<pj::Argument> args_;
};

// relu(convolution(input) + shortcut)
Layer convolution(const pj::Stream& stream, Parameters& parameters, const pj::Memory& input,
                  const pj::Memory& shortcut = {}) {
  const pj::Convolution operation{.src = input.desc(),
                                  .weights = {parameters.desc.dims(), pj::f32, "any"},
                                  .bias = {{channels}, pj::f32},
                                  .dst = {{batch, channels, side, side}, pj::f32, "nhwc"},
                                  .padding = {1, 1}};
  pj::Attributes attributes;
  if (shortcut) attributes.post_ops.push_back(pj::binary(pj::BinaryAlgorithm::add, shortcut.desc()));
  attributes.post_ops.push_back(pj::relu());
  return {stream, pj::PrimitiveDesc(operation, attributes, stream.engine()), parameters, input, shortcut};
}

Layer classifier(const pj::Stream& stream, Parameters& parameters, const pj::Memory& input) {
  const pj::InnerProduct operation{.src = input.desc(),
                                   .weights = {parameters.desc.dims(), pj::f32, "any"},
                                   .bias = {{classes}, pj::f32},
                                   .dst = {{batch, classes}, pj::f32}};
  return {stream, pj::PrimitiveDesc(operation, stream.engine()), parameters, input};
}

// The same network in plain loops, for one image with its channels first.
namespace plain {

using Image = std::vector<double>;

Image convolution(const Parameters& parameters, const Image& input, const Image& shortcut = {}) {
  const auto inputs = static_cast<int>(parameters.desc.dims()[1]);
  Image output = shortcut.empty() ? Image(std::size_t{channels} * side * side) : shortcut;
  for (int at = 0; at < std::ssize(output); ++at) {
    const int channel = at / (side * side);
    double total = output[at] + parameters.bias[channel];
    for (int tap = 0; tap < inputs * 9; ++tap) {
      const int y = at / side % side + tap / 3 % 3 - 1;
      const int x = at % side + tap % 3 - 1;
      if (y < 0 || y >= side || x < 0 || x >= side) continue;
      total += parameters.weights[channel * inputs * 9 + tap] * input[(tap / 9 * side + y) * side + x];
    }
    output[at] = std::max(total, 0.0);
  }
  return output;
}

std::vector<double> scores(const Model& model, const Image& image) {
  const Image stem = convolution(model.stem, image);
  const Image features = convolution(model.second, convolution(model.first, stem), stem);
  std::vector<double> result(model.classifier.bias.begin(), model.classifier.bias.end());
  for (std::size_t i = 0; i < model.classifier.weights.size(); ++i) {
    result[i / features.size()] += model.classifier.weights[i] * features[i % features.size()];
  }
  return result;
}

}  // namespace plain

}  // namespace

int main() try {
  std::mt19937 random(1);
  Model model{.stem = {{channels, colors, 3, 3}, random},
              .first = {{channels, channels, 3, 3}, random},
              .second = {{channels, channels, 3, 3}, random},
              .classifier = {{classes, channels, side, side}, random}};

  const pj::Stream stream(pj::Engine::cpu());
  const pj::Memory images({{batch, colors, side, side}, pj::f32, "nchw"}, stream.engine());
  const Layer stem = convolution(stream, model.stem, images);
  const Layer first = convolution(stream, model.first, stem.output());
  const Layer second = convolution(stream, model.second, first.output(), stem.output());
  const Layer last = classifier(stream, model.classifier, second.output());

  const std::span pixels(images.map<float>(), images.desc().element_count());
  const std::span scores(last.output().map<float>(), last.output().desc().element_count());
  int wrong = 0;
  for (int round = 0; round < 3; ++round) {
    randomize(pixels, 1, random);
    for (const Layer* layer : {&stem, &first, &second, &last}) layer->run(stream);
    stream.wait();

    for (std::size_t n = 0; n < batch; ++n) {
      const std::span image = pixels.subspan(n * pixels.size() / batch, pixels.size() / batch);
      const std::vector<double> expected = plain::scores(model, {image.begin(), image.end()});
      for (std::size_t c = 0; c < classes; ++c)
        wrong += !(std::abs(scores[n * classes + c] - expected[c]) < 1e-4);
    }
  }
  std::cout << wrong << " scores differ from those of plain loops\n";
  return wrong == 0 ? 0 : 1;
} catch (const pj::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
