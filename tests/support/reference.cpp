#include "tests/support/reference.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace primjit::test {
namespace {

using Ranges = std::vector<Range>;
using Doubles = std::vector<double>;

struct Sum {
  double value = 0;
  double magnitude = 0;
  int terms = 0;

  void add(double term) {
    value += term;
    magnitude += std::abs(term);
    ++terms;
  }
};

// The inputs of a contraction, and what f32 arithmetic may make of a sum over them.
struct Factors {
  explicit Factors(const Inputs& inputs) {
    for (auto [arg, values] : {std::pair{Arg::src, &src}, {Arg::weights, &weights}, {Arg::bias, &bias}}) {
      if (inputs.contains(arg)) values->assign(inputs.at(arg).begin(), inputs.at(arg).end());
      for (const double x : *values)
        sixteenths = sixteenths && (std::isnan(x) || x * 16 == std::floor(x * 16));
    }
  }

  // In any order of n terms, no more than n roundings touch one of them. Multiples of 1/256 below 2^16
  // are never rounded.
  Range range_of(const Sum& total) const {
    if (!std::isfinite(total.value) || (sixteenths && total.magnitude < 0x1p16))
      return Range::of(total.value);
    const double error = (total.terms + 1) * 0x1p-24 * total.magnitude;
    return {total.value - error, total.value + error};
  }

  Doubles src;
  Doubles weights;
  Doubles bias;
  bool sixteenths = true;
};

Dims slice(const Dims& dims, std::size_t first, std::size_t end) {
  return std::span(dims.begin() + first, dims.begin() + end);
}

Ranges compute(const Matmul& op, const Inputs& inputs) {
  const Factors in(inputs);
  const Dims& dst = op.dst.dims();
  const std::int64_t rows = dst[dst.size() - 2];
  const std::int64_t columns = dst[dst.size() - 1];
  const std::int64_t depth = op.src.dims()[op.src.rank() - 1];
  const auto batch = [](const MemoryDesc& desc) { return slice(desc.dims(), 0, desc.rank() - 2); };
  const Offsets src_batch = broadcast_positions(batch(op.src), batch(op.dst));
  const Offsets weights_batch = broadcast_positions(batch(op.weights), batch(op.dst));
  const Offsets bias_at = op.bias ? broadcast_positions(op.bias.dims(), dst) : Offsets();

  Ranges result;
  for (std::size_t b = 0; b < src_batch.size(); ++b) {
    for (std::int64_t m = 0; m < rows; ++m) {
      std::vector<Sum> row(columns);
      for (std::int64_t k = 0; k < depth; ++k) {
        const double left = in.src[(src_batch[b] * rows + m) * depth + k];
        const double* right = in.weights.data() + (weights_batch[b] * depth + k) * columns;
        for (std::int64_t n = 0; n < columns; ++n) row[n].add(left * right[n]);
      }
      for (Sum& total : row) {
        if (op.bias) total.add(in.bias[bias_at[result.size()]]);
        result.push_back(in.range_of(total));
      }
    }
  }
  return result;
}

Ranges compute(const Gemm& op, const Inputs& inputs) {
  const Matmul product{
      .src = {{op.m, op.k}, f32}, .weights = {{op.k, op.n}, f32}, .dst = {{op.m, op.n}, f32}};
  Ranges result = op.alpha == 0 ? Ranges(op.m * op.n, Range::of(0)) : compute(product, inputs);
  const auto step = [](BinaryAlgorithm algorithm, const Range& a, const Range& b) {
    return rounded_outward(apply(algorithm, a, b), f32);
  };
  for (std::size_t i = 0; i < result.size(); ++i) {
    result[i] = step(BinaryAlgorithm::mul, result[i], Range::of(op.alpha));
    if (op.beta == 0) continue;
    const Range old = step(BinaryAlgorithm::mul, Range::of(inputs.at(Arg::dst)[i]), Range::of(op.beta));
    result[i] = step(BinaryAlgorithm::add, result[i], old);
  }
  return result;
}

Ranges compute(const InnerProduct& op, const Inputs& inputs) {
  const Factors in(inputs);
  const std::int64_t depth = volume(slice(op.src.dims(), 1, op.src.rank()));
  Ranges result;
  for (std::int64_t n = 0; n < op.dst.dims()[0]; ++n) {
    for (std::int64_t o = 0; o < op.dst.dims()[1]; ++o) {
      Sum total;
      for (std::int64_t k = 0; k < depth; ++k) total.add(in.src[n * depth + k] * in.weights[o * depth + k]);
      if (op.bias) total.add(in.bias[o]);
      result.push_back(in.range_of(total));
    }
  }
  return result;
}

struct Tap {
  std::int64_t pixel;
  std::int64_t weight;
};

// For each output pixel, the taps that fall inside the image.
std::vector<std::vector<Tap>> taps_of(const Convolution& op, const Dims& image, const Dims& kernel,
                                      const Dims& output) {
  const auto at = [](const Dims& list, std::size_t d, std::int64_t absent) {
    return list.empty() ? absent : list[d];
  };
  std::vector<std::vector<Tap>> taps(volume(output));
  for (std::int64_t pixel = 0; pixel < volume(output); ++pixel) {
    const Dims y = index_at(pixel, output);
    Dims k = Dims::filled(kernel.size(), 0);
    for (Tap tap{0, 0}; tap.weight < volume(kernel); tap = {0, tap.weight + 1}, advance(k, kernel)) {
      bool inside = true;
      for (std::size_t d = 0; d < image.size(); ++d) {
        const std::int64_t x =
            y[d] * at(op.strides, d, 1) + k[d] * at(op.dilation, d, 1) - at(op.padding, d, 0);
        inside = inside && x >= 0 && x < image[d];
        tap.pixel = tap.pixel * image[d] + x;
      }
      if (inside) taps[pixel].push_back(tap);
    }
  }
  return taps;
}

Ranges compute(const Convolution& op, const Inputs& inputs) {
  const Factors in(inputs);
  const std::size_t rank = op.src.rank();
  const Dims image = slice(op.src.dims(), 2, rank);
  const Dims kernel = slice(op.weights.dims(), op.weights.rank() - image.size(), op.weights.rank());
  const auto taps = taps_of(op, image, kernel, slice(op.dst.dims(), 2, rank));
  const std::int64_t groups = op.weights.rank() > rank ? op.weights.dims()[0] : 1;
  const std::int64_t group_inputs = op.src.dims()[1] / groups;
  const std::int64_t outputs = op.dst.dims()[1];
  const std::int64_t image_size = volume(image);
  const std::int64_t kernel_size = volume(kernel);

  Ranges result;
  for (std::int64_t n = 0; n < op.dst.dims()[0]; ++n) {
    for (std::int64_t o = 0; o < outputs; ++o) {
      const double* src = in.src.data() + (n * groups + o / (outputs / groups)) * group_inputs * image_size;
      const double* filter = in.weights.data() + o * group_inputs * kernel_size;
      for (const std::vector<Tap>& window : taps) {
        Sum total;
        for (const Tap& tap : window) {
          for (std::int64_t i = 0; i < group_inputs; ++i) {
            total.add(src[i * image_size + tap.pixel] * filter[i * kernel_size + tap.weight]);
          }
        }
        if (op.bias) total.add(in.bias[o]);
        result.push_back(in.range_of(total));
      }
    }
  }
  return result;
}

Ranges compute(const Reorder&, const Inputs& inputs) {
  Ranges result;
  for (const Real value : inputs.at(Arg::src)) result.push_back(Range::of(value));
  return result;
}

template <class Op> Ranges compute(const Op&, const Inputs&) { throw std::logic_error("no reference"); }

// The post-ops and the store mode.
class Epilogue {
 public:
  Epilogue(const Problem& problem, const Inputs& inputs)
      : problem_(problem), inputs_(inputs), descs_(declared_args(problem)) {}

  void run(Ranges& result) const {
    for (int position = 0; const PostOp& post_op : problem_.attributes.post_ops) {
      std::visit([&](const auto& op) { run(op, position, result); }, post_op);
      ++position;
    }
    if (problem_.attributes.store_mode != StoreMode::assign) store(problem_.attributes.store_mode, result);
    for (Range& range : result) range = converted(range, descs_.at(Arg::dst).type());
  }

 private:
  Range rounded(const Range& range) const { return rounded_outward(range, problem_.arithmetic); }
  Range step(BinaryAlgorithm algorithm, const Range& left, const Range& right) const {
    return rounded(apply(algorithm, rounded(left), rounded(right)));
  }

  Ranges broadcast(Arg arg) const {
    const Values& values = inputs_.at(arg);
    Ranges ranges;
    for (const std::int64_t at : broadcast_positions(descs_.at(arg).dims(), descs_.at(Arg::dst).dims())) {
      ranges.push_back(Range::of(values[at]));
    }
    return ranges;
  }

  void run(const EltwisePostOp& op, int, Ranges& result) const {
    for (Range& range : result) range = rounded(apply(op, rounded(range)));
  }

  void run(const BinaryPostOp& op, int position, Ranges& result) const {
    const Ranges right = broadcast(post_op_arg(position));
    if (op.algorithm != BinaryAlgorithm::select) {
      for (std::size_t i = 0; i < result.size(); ++i) result[i] = step(op.algorithm, result[i], right[i]);
      return;
    }
    const Ranges condition = broadcast(post_op_condition_arg(position));
    for (std::size_t i = 0; i < result.size(); ++i) {
      result[i] = rounded(condition[i].contains(0) ? right[i] : result[i]);
    }
  }

  void run(const PreluPostOp&, int position, Ranges& result) const {
    const Ranges weights = broadcast(post_op_arg(position));
    for (std::size_t i = 0; i < result.size(); ++i) {
      result[i] = rounded(apply({EltwiseAlgorithm::relu, static_cast<float>(weights[i].low)}, result[i]));
    }
  }

  void run(const SumPostOp& op, int, Ranges& result) const {
    const Ranges old = broadcast(Arg::dst);
    for (std::size_t i = 0; i < result.size(); ++i) {
      result[i] =
          step(BinaryAlgorithm::add, result[i], step(BinaryAlgorithm::mul, old[i], Range::of(op.scale)));
    }
  }

  void store(StoreMode mode, Ranges& result) const {
    const BinaryAlgorithm algorithm = mode == StoreMode::add   ? BinaryAlgorithm::add
                                      : mode == StoreMode::sub ? BinaryAlgorithm::sub
                                      : mode == StoreMode::mul ? BinaryAlgorithm::mul
                                                               : BinaryAlgorithm::div;
    const Ranges old = broadcast(Arg::dst);
    for (std::size_t i = 0; i < result.size(); ++i) {
      const bool zero_divisor = mode == StoreMode::div && result[i].contains(0);
      result[i] = step(algorithm, old[i], result[i]);
      // The sign of a computed zero is not promised.
      if (zero_divisor) result[i].include(INFINITY).include(-INFINITY);
    }
  }

  const Problem& problem_;
  const Inputs& inputs_;
  std::map<Arg, MemoryDesc> descs_;
};

}  // namespace

Ranges reference(const Problem& problem, const Inputs& inputs) {
  Ranges result = std::visit([&](const auto& op) { return compute(op, inputs); }, problem.operation);
  Epilogue(problem, inputs).run(result);
  return result;
}

std::string mismatches(const Values& values, const Ranges& expected, const Dims& dims) {
  std::string first;
  int count = 0;
  for (std::int64_t i = 0; i < std::ssize(values); ++i) {
    if (expected.at(i).contains(values[i]) || ++count > 4) continue;
    fmt::format_to(std::back_inserter(first), "\n  at {}: {:.20g}, expected {}", to_string(index_at(i, dims)),
                   values[i], to_string(expected[i]));
  }
  return count == 0 ? "" : fmt::format("{} of {} values are wrong{}", count, values.size(), first);
}

}  // namespace primjit::test
