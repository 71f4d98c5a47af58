#include <algorithm>

#include "tests/support/formulas.hpp"

namespace primjit::test {
namespace {

// A place in each of src, weights and dst, or in their gradients.
using Places = std::array<std::int64_t, 3>;

// Every pass of a contraction has the same products of three places. It reads two and sums into the third.
class Contraction {
 public:
  Contraction(const Given& given, Direction direction) : given_(given) {
    if (direction == Direction::backward_data) {
      args_ = {Arg::weights, Arg::diff_dst, Arg::diff_src};
      roles_ = {1, 2, 0};
    } else if (direction == Direction::backward_weights) {
      args_ = {Arg::src, Arg::diff_dst, Arg::diff_weights};
      roles_ = {0, 2, 1};
    }
    for (int i = 0; i < 2; ++i) read(args_[i], factors_[i]);
    sums_.resize(volume(given.descs.at(args_[2]).dims()));
  }

  void add(const Places& first, const Places& steps, std::int64_t count) {
    for (std::int64_t i = 0; i < count; ++i) {
      const auto place = [&](int which) { return first[roles_[which]] + i * steps[roles_[which]]; };
      const double term = factors_[0][place(0)] * factors_[1][place(1)];
      Partial& sum = sums_[place(2)];
      sum = {sum.value + term, sum.magnitude + std::abs(term), sum.terms + 1};
    }
  }

  // `bias_dims` are the bias's as it broadcasts to dst.
  Expected finish(const Dims& dst, const Dims& bias_dims) const {
    Expected result;
    const Offsets bias_at = broadcast_positions(bias_dims, dst);
    const Values bias = given_.has(Arg::bias) && args_[2] == Arg::dst ? given_.values(Arg::bias) : Values();
    Ranges& sums = result[args_[2]];
    for (const Partial& sum : sums_)
      sums.push_back(range_of(sum, bias.empty() ? 0 : bias[bias_at[sums.size()]]));
    if (args_[2] == Arg::diff_weights) {
      std::vector<Total> totals(volume(bias_dims), Total(given_.floats));
      const Ranges gradient = given_.ranges(Arg::diff_dst);
      for (std::size_t i = 0; i < gradient.size(); ++i) totals[bias_at[i]].add(gradient[i]);
      result[Arg::diff_bias] = ranges_of(totals);
    }
    return result;
  }

 private:
  struct Partial {
    double value = 0;
    double magnitude = 0;
    std::int64_t terms = 0;
  };

  void read(Arg arg, std::vector<double>& factor) {
    const MathMode mode = given_.problem.attributes.math_mode;
    const bool is_scaled = given_.has(scales_arg(arg));
    integers_ = integers_ && !is_float(given_.descs.at(arg).type()) && !is_scaled;
    Real quantum = INFINITY;
    bool fits_bf16 = true;
    for (const Real value : given_.values(arg)) {
      factor.push_back(static_cast<double>(value));
      const Real own = quantum_of(value);
      quantum = std::min(quantum, own);
      fits_bf16 = fits_bf16 && std::abs(value) < own * 256;
    }
    quantum_ *= quantum;
    if (is_scaled) roundings_ += 3;
    if (mode != MathMode::strict && !fits_bf16) narrowing_ += mode == MathMode::tf32 ? 0x1p-11 : 0x1p-8;
  }

  Range range_of(const Partial& sum, Real bias) const {
    if (integers_) {
      const Range exact = Range::of(sum.value);
      return bias == 0 ? rounded_outward(exact, given_.arithmetic)
                       : step(BinaryAlgorithm::add, exact, Range::of(bias), given_.arithmetic);
    }
    const Real value = sum.value + bias;
    if (!std::isfinite(value)) return Range::of(value);
    // In f64 these loops err as much as the library may.
    const std::int64_t roundings = (sum.terms + roundings_) * (given_.floats == f64 ? 2 : 1);
    const Real error =
        narrowing_ * sum.magnitude + error_of_sum(given_.floats, sum.magnitude + std::abs(bias),
                                                  std::min(quantum_, quantum_of(bias)), roundings);
    return {value - error, value + error};
  }

  const Given& given_;
  std::array<Arg, 3> args_ = {Arg::src, Arg::weights, Arg::dst};
  std::array<int, 3> roles_ = {0, 1, 2};
  std::array<std::vector<double>, 2> factors_;
  std::vector<Partial> sums_;
  bool integers_ = true;
  Real quantum_ = 1;
  int roundings_ = 2;  // Of a term, beside those of the additions.
  Real narrowing_ = 0;
};

Expected convolve(const Convolution& op, const Given& given, bool transposed) {
  const Dims image = spatial(op.src);
  const Dims output = spatial(op.dst);
  const Dims kernel = slice(op.weights.dims(), op.weights.rank() - image.size(), op.weights.rank());
  const Windows windows{kernel, op.strides, op.dilation, op.padding};
  const auto taps = transposed ? windows.taps(output, image) : windows.taps(image, output);
  const std::int64_t groups = op.weights.rank() > op.src.rank() ? op.weights.dims()[0] : 1;
  const std::int64_t inputs = op.src.dims()[1] / groups;
  const std::int64_t outputs = op.dst.dims()[1];
  const Places sizes{volume(image), volume(kernel), volume(output)};

  Contraction sums(given, op.direction);
  for (std::int64_t n = 0; n < op.dst.dims()[0]; ++n) {
    for (std::int64_t o = 0; o < outputs; ++o) {
      const std::int64_t first_input = (n * groups + o / (outputs / groups)) * inputs;
      for (std::int64_t pixel = 0; pixel < std::ssize(taps); ++pixel) {
        for (const Tap& tap : taps[pixel]) {
          sums.add(
              {first_input * sizes[0] + (transposed ? pixel : tap.pixel), o * inputs * sizes[1] + tap.weight,
               (n * outputs + o) * sizes[2] + (transposed ? tap.pixel : pixel)},
              {sizes[0], sizes[1], 0}, inputs);
        }
      }
    }
  }
  Dims bias = Dims::filled(op.dst.rank(), 1);
  bias[1] = outputs;
  return sums.finish(op.dst.dims(), bias);
}

}  // namespace

std::vector<std::vector<Tap>> Windows::taps(const Dims& image, const Dims& output) const {
  const auto at = [](const Dims& list, std::size_t d, std::int64_t absent) {
    return list.empty() ? absent : list[d];
  };
  std::vector<std::vector<Tap>> taps(volume(output));
  const std::int64_t size = volume(kernel);
  for (std::int64_t pixel = 0; pixel < std::ssize(taps); ++pixel) {
    const Dims y = index_at(pixel, output);
    Dims k = Dims::filled(kernel.size(), 0);
    for (Tap tap{0, 0}; tap.weight < size; tap = {0, tap.weight + 1}, advance(k, kernel)) {
      bool inside = true;
      for (std::size_t d = 0; d < image.size(); ++d) {
        const std::int64_t x = y[d] * at(strides, d, 1) + k[d] * at(dilation, d, 1) - at(padding, d, 0);
        inside = inside && x >= 0 && x < image[d];
        tap.pixel = tap.pixel * image[d] + x;
      }
      if (inside) taps[pixel].push_back(tap);
    }
  }
  return taps;
}

Expected compute(const Convolution& op, const Given& given) { return convolve(op, given, false); }

void widen_for_winograd(const Given& given, int tile, Ranges& sums) {
  const Dims& dims = given.descs.at(Arg::dst).dims();
  const Values weights = given.values(Arg::weights);
  Values sizes(dims[1]);
  for (std::size_t i = 0; i < weights.size(); ++i)
    sizes[i * dims[1] / weights.size()] += std::abs(weights[i]);
  Real largest = 0;
  for (const Real x : given.values(Arg::src)) largest = std::max(largest, std::abs(x));
  // Not an integer: Clang 19 miscompiles an integer power of two times a constant long double.
  const Real roundings = tile == 4 ? 32.0L : 4.0L;
  for (std::int64_t i = 0; Range & sum : sums) {
    const Real bound = roundings * unit_roundoff(f32) * largest * sizes[i++ / (dims[2] * dims[3]) % dims[1]];
    sum = {sum.low - bound, sum.high + bound};
  }
}

Expected compute(const Deconvolution& op, const Given& given) {
  return convolve({op.src, op.weights, op.bias, op.dst, op.strides, op.dilation, op.padding, op.padding_end,
                   op.algorithm, op.direction},
                  given, true);
}

Expected compute(const InnerProduct& op, const Given& given) {
  const std::int64_t depth = step_along(0, op.src.dims());
  const std::int64_t outputs = op.dst.dims()[1];
  Contraction sums(given, op.direction);
  for (std::int64_t n = 0; n < op.dst.dims()[0]; ++n) {
    for (std::int64_t o = 0; o < outputs; ++o)
      sums.add({n * depth, o * depth, n * outputs + o}, {1, 1, 0}, depth);
  }
  return sums.finish(op.dst.dims(), {outputs});
}

Expected compute(const Matmul& op, const Given& given) {
  const Dims& dst = op.dst.dims();
  const std::int64_t rows = dst[dst.size() - 2];
  const std::int64_t columns = dst[dst.size() - 1];
  const std::int64_t depth = op.src.dims()[op.src.rank() - 1];
  const auto batch = [](const MemoryDesc& desc) { return slice(desc.dims(), 0, desc.rank() - 2); };
  const Offsets src_batch = broadcast_positions(batch(op.src), batch(op.dst));
  const Offsets weights_batch = broadcast_positions(batch(op.weights), batch(op.dst));

  Contraction sums(given, Direction::forward);
  for (std::int64_t b = 0; b < std::ssize(src_batch); ++b) {
    for (std::int64_t m = 0; m < rows; ++m) {
      for (std::int64_t k = 0; k < depth; ++k) {
        sums.add({(src_batch[b] * rows + m) * depth + k, (weights_batch[b] * depth + k) * columns,
                  (b * rows + m) * columns},
                 {0, 1, 1}, columns);
      }
    }
  }
  return sums.finish(dst, op.bias.dims());
}

Expected compute(const Gemm& op, const Given& given) {
  using enum BinaryAlgorithm;
  const Descs& descs = given.descs;
  const Matmul product{
      .src = descs.at(Arg::src), .weights = descs.at(Arg::weights), .dst = descs.at(Arg::dst)};
  Ranges result = op.alpha == 0 ? Ranges(op.m * op.n, Range::of(0)) : compute(product, given).at(Arg::dst);
  const Ranges old = op.beta == 0 ? Ranges() : given.ranges(Arg::dst);
  for (Range& range : result) range = step(mul, range, Range::of(op.alpha), given.floats);
  for (std::size_t i = 0; i < old.size(); ++i) {
    result[i] = step(add, result[i], step(mul, old[i], Range::of(op.beta), given.floats), given.floats);
  }
  return {{Arg::dst, result}};
}

}  // namespace primjit::test
