// One linear layer in f32, in int8, and with weights of 4 bits. The weights are quantised and packed once;
// then batches of several sizes run through each form, and the results are compared with those of f32.

#include <primjit/primjit.hpp>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <iostream>
#include <random>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

namespace pj = primjit;

namespace {

constexpr std::int64_t inputs = 512;
constexpr std::int64_t outputs = 384;
constexpr std::int64_t group = 32;  // So many inputs share a scale in the weights of 4 bits.

// Masks for inputs x outputs weights: bit d is set if the scales vary along dimension d.
constexpr int each_output = 0b10;
constexpr int each_group = 0b11;

// On the CPU a memory's buffer is an ordinary array.
std::span<float> elements(const pj::Memory& memory) {
  return {static_cast<float*>(memory.data_handle()), static_cast<std::size_t>(memory.desc().element_count())};
}

pj::Memory random_tensor(const pj::Engine& cpu, const pj::Dims& dims, float mean, std::mt19937& random) {
  const pj::Memory tensor({dims, pj::f32}, cpu);
  std::normal_distribution<float> normal(mean);
  for (float& value : elements(tensor)) value = normal(random);
  return tensor;
}

// A stored element q stands for scale (q - zero point). Symmetric codes have no zero points.
struct Code {
  int mask = 0;
  pj::Dims groups = {};
  pj::Memory scales = {};
  pj::Memory zero_points = {};

  // Tells a primitive that `tensor` is in this code.
  void declare(pj::Arg tensor, pj::Attributes& attributes) const {
    attributes.scales.push_back({tensor, mask, groups, scales.desc().type()});
    if (zero_points) attributes.zero_points.push_back({tensor, mask, groups, zero_points.desc().type()});
  }

  // The values are arguments, so they may change from call to call.
  void pass(pj::Arg tensor, std::vector<pj::Argument>& args) const {
    args.push_back({pj::scales_arg(tensor), scales});
    if (zero_points) args.push_back({pj::zero_points_arg(tensor), zero_points});
  }
};

// It always includes 0, so that the zero point is one of the levels.
struct Range {
  float low = 0;
  float high = 0;

  void include(float value) {
    low = std::min(low, value);
    high = std::max(high, value);
  }
};

// The range of each run of `rows` weights down a column, in row-major order.
std::vector<Range> ranges_of(const pj::Memory& weights, std::int64_t rows) {
  const std::span values = elements(weights);
  std::vector<Range> ranges((inputs + rows - 1) / rows * outputs);
  for (std::int64_t i = 0; i < inputs * outputs; ++i)
    ranges[i / outputs / rows * outputs + i % outputs].include(values[i]);
  return ranges;
}

// Puts each range within -127 to 127.
Code symmetric(const pj::Engine& cpu, const std::vector<Range>& ranges, int mask) {
  const pj::Memory scales({{std::ssize(ranges)}, pj::f32}, cpu);
  for (std::size_t i = 0; i < ranges.size(); ++i)
    elements(scales)[i] = std::max(-ranges[i].low, ranges[i].high) / 127;
  return {.mask = mask, .scales = scales};
}

// Spreads each range over all values of an unsigned type, which the zero points have too.
Code asymmetric(const pj::Stream& stream, const std::vector<Range>& ranges, pj::DataType type, int mask = 0,
                const pj::Dims& groups = {}) {
  const pj::Dims count{std::ssize(ranges)};
  const pj::Memory scales({count, pj::f32}, stream.engine());
  const pj::Memory zero_points({count, pj::f32}, stream.engine());
  for (std::size_t i = 0; i < ranges.size(); ++i) {
    const float scale = (ranges[i].high - ranges[i].low) / static_cast<float>(pj::highest(type));
    elements(scales)[i] = scale;
    elements(zero_points)[i] = -ranges[i].low / scale;
  }
  return {mask, groups, scales, pj::reorder(stream, zero_points, {count, type})};
}

// A reorder whose dst has scales stores value / scale + zero point, rounded and saturated.
pj::Memory quantize(const pj::Stream& stream, const pj::Memory& values, pj::DataType type, const Code& code) {
  const pj::Memory stored({values.desc().dims(), type}, stream.engine());
  pj::Attributes attributes;
  code.declare(pj::Arg::dst, attributes);
  std::vector<pj::Argument> args{{pj::Arg::src, values}, {pj::Arg::dst, stored}};
  code.pass(pj::Arg::dst, args);
  const pj::PrimitiveDesc desc(pj::Reorder{values.desc(), stored.desc()}, attributes, stream.engine());
  pj::Primitive(desc).execute(stream, args);
  return stored;
}

// f32 = src x weights + bias, for any number of rows, from one packed copy of the weights.
class Layer {
 public:
  // `args` are the bias, and the scales and zero points that the attributes declare.
  Layer(const pj::Stream& stream, pj::DataType src_type, const pj::Memory& weights, pj::Attributes attributes,
        std::vector<pj::Argument> args)
      : stream_(stream), attributes_(std::move(attributes)), args_(std::move(args)) {
    // "any" leaves the layout to the library, which looks at the types and the attributes.
    const pj::MemoryDesc any(weights.desc().dims(), weights.desc().type(), "any");
    packed_ = pj::reorder(stream, weights, describe({{1, inputs}, src_type}, any).weights_desc());
  }

  pj::Memory operator()(const pj::Memory& src) const {
    const pj::PrimitiveDesc desc = describe(src.desc(), packed_.desc());
    const pj::Memory dst(desc.dst_desc(), stream_.engine());
    std::vector<pj::Argument> args = args_;
    args.insert(args.end(), {{pj::Arg::src, src}, {pj::Arg::weights, packed_}, {pj::Arg::dst, dst}});
    pj::Primitive(desc).execute(stream_, args);  // The cache has the code for a size that came before.
    stream_.wait();
    return dst;
  }

 private:
  pj::PrimitiveDesc describe(const pj::MemoryDesc& src, const pj::MemoryDesc& weights) const {
    const pj::Matmul operation{.src = src,
                               .weights = weights,
                               .bias = {{outputs}, pj::f32},
                               .dst = {{src.dims()[0], outputs}, pj::f32}};
    return {operation, attributes_, stream_.engine()};
  }

  pj::Stream stream_;
  pj::Attributes attributes_;
  std::vector<pj::Argument> args_;
  pj::Memory packed_;
};

// u8 activations by s8 weights. The sums are exact integers, and are scaled afterwards.
Layer in_int8(const pj::Stream& stream, const pj::Memory& weights, const pj::Memory& bias,
              const Code& src_code) {
  const Code code = symmetric(stream.engine(), ranges_of(weights, inputs), each_output);
  pj::Attributes attributes;
  src_code.declare(pj::Arg::src, attributes);
  code.declare(pj::Arg::weights, attributes);
  std::vector<pj::Argument> args{{pj::Arg::bias, bias}};
  src_code.pass(pj::Arg::src, args);
  code.pass(pj::Arg::weights, args);
  return {stream, pj::u8, quantize(stream, weights, pj::s8, code), attributes, args};
}

// f32 activations by u4 weights. Only the weights lose precision.
Layer in_4_bits(const pj::Stream& stream, const pj::Memory& weights, const pj::Memory& bias) {
  const Code code = asymmetric(stream, ranges_of(weights, group), pj::u4, each_group, {group, 1});
  pj::Attributes attributes;
  code.declare(pj::Arg::weights, attributes);
  std::vector<pj::Argument> args{{pj::Arg::bias, bias}};
  code.pass(pj::Arg::weights, args);
  return {stream, pj::f32, quantize(stream, weights, pj::u4, code), attributes, args};
}

// Prints the error's norm as a share of the expected result's.
bool is_close(std::string_view name, const pj::Memory& result, const pj::Memory& expected, double limit) {
  double error = 0;
  double norm = 0;
  for (std::size_t i = 0; i < elements(expected).size(); ++i) {
    error += std::pow(elements(result)[i] - elements(expected)[i], 2);
    norm += std::pow(elements(expected)[i], 2);
  }
  const double share = std::sqrt(error / norm);
  std::cout << name << ", batch of " << result.desc().dims()[0] << ": error " << share << ", limit " << limit
            << '\n';
  return share < limit;
}

}  // namespace

int main() try {
  const pj::Engine cpu = pj::Engine::cpu();
  const pj::Stream stream(cpu);
  std::mt19937 random(1);
  const pj::Memory bias = random_tensor(cpu, {outputs}, 0, random);
  const pj::Memory weights = random_tensor(cpu, {inputs, outputs}, 0, random);
  // As in a trained layer, some outputs have much larger weights than others.
  for (std::int64_t i = 0; i < inputs * outputs; ++i)
    elements(weights)[i] *= 0.01f * static_cast<float>(1 + i % outputs % 10);

  // The range of the activations comes from a sample. Later values outside it saturate.
  const pj::Memory sample = random_tensor(cpu, {64, inputs}, 1, random);
  Range range;
  for (const float value : elements(sample)) range.include(value);
  const Code src_code = asymmetric(stream, {range}, pj::u8);

  const Layer exact(stream, pj::f32, weights, {}, {{pj::Arg::bias, bias}});
  const Layer int8 = in_int8(stream, weights, bias, src_code);
  const Layer narrow = in_4_bits(stream, weights, bias);

  // Rounding to steps of s leaves an error of s / sqrt(12). For these data that is 1% in int8, and 8% in
  // 4 bits.
  int wrong = 0;
  for (const std::int64_t rows : {1, 64}) {
    const pj::Memory src = random_tensor(cpu, {rows, inputs}, 1, random);
    const pj::Memory expected = exact(src);
    wrong += !is_close("int8", int8(quantize(stream, src, pj::u8, src_code)), expected, 0.015);
    wrong += !is_close("4-bit weights", narrow(src), expected, 0.1);
  }
  return wrong == 0 ? 0 : 1;
} catch (const pj::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
