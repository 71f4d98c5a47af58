#include <algorithm>

#include "tests/support/formulas.hpp"

namespace primjit::test {
namespace {

using Numbers = std::vector<Inexact>;

// Within each image and channel, an element of dst takes `weight` times an element of src.
struct Link {
  std::int64_t dst;
  std::int64_t src;
  Inexact weight = 1;
};

// A linear layer. Its backward pass follows the same links the other way.
template <class Layer> Expected follow(const std::vector<Link>& links, const Layer& op, const Given& given) {
  const bool back = is_backward(op.direction);
  const std::int64_t src_size = volume(spatial(op.src));
  const std::int64_t dst_size = volume(spatial(op.dst));
  const Numbers from = given.numbers(back ? Arg::diff_dst : Arg::src);
  std::vector<Total> to(volume((back ? op.src : op.dst).dims()), Total(given.floats));
  for (std::int64_t plane = 0; plane < op.src.dims()[0] * op.src.dims()[1]; ++plane) {
    for (const Link& link : links) {
      const std::int64_t src = plane * src_size + link.src;
      const std::int64_t dst = plane * dst_size + link.dst;
      const Inexact& value = from[back ? dst : src];
      to[back ? src : dst].add(link.weight.type == undef ? value : value * link.weight);
    }
  }
  return {{back ? Arg::diff_src : Arg::dst, ranges_of(to)}};
}

Expected pool_maxima(const Pooling& op, const std::vector<std::vector<Tap>>& taps, const Given& given) {
  const Ranges src = given.ranges(Arg::src);
  const Ranges diff_dst = is_backward(op.direction) ? given.ranges(Arg::diff_dst) : Ranges();
  const std::int64_t src_size = volume(spatial(op.src));
  Ranges dst;
  std::vector<Total> diff_src(is_backward(op.direction) ? src.size() : 0, Total(given.floats));
  for (std::int64_t plane = 0; plane < op.src.dims()[0] * op.src.dims()[1]; ++plane) {
    for (const std::vector<Tap>& window : taps) {
      Range greatest = Range::of(window.empty() ? facts_of(op.dst.type()).lowest : -INFINITY);
      std::int64_t first = -1;
      for (const Tap& tap : window) {
        const std::int64_t at = plane * src_size + tap.pixel;
        if (first < 0 || (!greatest.nan && (src[at].nan || src[at].low > greatest.low))) first = at;
        greatest = apply(BinaryAlgorithm::max, greatest, src[at]);
      }
      if (first >= 0 && !diff_dst.empty()) diff_src[first].add(diff_dst[dst.size()]);
      dst.push_back(rounded_outward(greatest, given.floats));
    }
  }
  return {{Arg::dst, dst}, {Arg::diff_src, ranges_of(diff_src)}};
}

// The links of one dimension.
std::vector<Link> stretch(std::int64_t from, std::int64_t to, const Resampling& op, DataType type) {
  std::vector<Link> links;
  for (std::int64_t y = 0; y < to; ++y) {
    const std::int64_t nearest = (2 * y + 1) * from / (2 * to);
    if (op.algorithm == ResamplingAlgorithm::nearest) {
      links.push_back({y, nearest});
      continue;
    }
    const Real centre = static_cast<Real>((2 * y + 1) * from) / static_cast<Real>(2 * to);
    const Real position = op.f32_positions ? static_cast<float>(centre) - 0.5F : centre - 0.5L;
    const auto left = static_cast<std::int64_t>(std::floor(position));
    for (const std::int64_t x : {left, left + 1}) {
      // A weight may be one minus the other, so that its error is absolute.
      const Real weight = 1 - std::abs(position - static_cast<Real>(x));
      const Real error = 2 * unit_roundoff(type);
      if (weight == 0) continue;
      links.push_back(
          {y, std::clamp<std::int64_t>(x, 0, from - 1), {{weight - error, weight + error}, type}});
    }
  }
  return links;
}

// The derivative where the function has the value y.
Range slope_at_result(const Eltwise& op, const Inexact& y) {
  const Range one = Range::of(1);
  switch (op.algorithm) {
    case EltwiseAlgorithm::relu: return by_sign(y.range, one, y.range.nan ? y.range : Range::of(op.alpha));
    case EltwiseAlgorithm::elu: return by_sign(y.range, one, (y + op.alpha).range);
    case EltwiseAlgorithm::tanh: return (Inexact(one, y.type) - y * y).range;
    case EltwiseAlgorithm::logistic: return (y * (Inexact(one, y.type) - y)).range;
    case EltwiseAlgorithm::exp: return y.range;
    case EltwiseAlgorithm::sqrt: return (Inexact(one, y.type) / (y * 2)).range;
    default:
      return y.range.nan ? y.range : Range::of(y.range.low > op.alpha && y.range.high < op.beta ? 1 : 0);
  }
}

}  // namespace

Expected compute(const Eltwise& op, const Given& given) {
  const bool reads_dst = op.from_dst && is_backward(op.direction);
  const EltwisePostOp function{op.algorithm, op.alpha, op.beta};
  const Numbers src = given.numbers(reads_dst ? Arg::dst : Arg::src);
  Ranges result;
  if (!is_backward(op.direction)) {
    for (const Inexact& x : src) result.push_back(rounded_outward(apply(function, x.range, x.type), x.type));
    return {{Arg::dst, result}};
  }
  const Numbers diff_dst = given.numbers(Arg::diff_dst);
  for (std::size_t i = 0; i < src.size(); ++i) {
    const Range slope =
        reads_dst ? slope_at_result(op, src[i]) : derivative(function, src[i].range, given.floats);
    result.push_back(step(BinaryAlgorithm::mul, slope, diff_dst[i].range, given.floats));
  }
  return {{Arg::diff_src, result}};
}

Expected compute(const Prelu& op, const Given& given) {
  const Ranges weights = given.broadcast(Arg::weights, op.src.dims());
  Ranges result = given.ranges(Arg::src);
  if (!is_backward(op.direction)) {
    for (std::size_t i = 0; i < result.size(); ++i) result[i] = leaky(result[i], weights[i], given.floats);
    return {{Arg::dst, result}};
  }
  const Ranges diff_dst = given.ranges(Arg::diff_dst);
  const Offsets weight_at = broadcast_positions(op.weights.dims(), op.src.dims());
  std::vector<Total> diff_weights(volume(op.weights.dims()), Total(given.floats));
  for (std::size_t i = 0; i < result.size(); ++i) {
    const auto gradient_times = [&](const Range& factor) {
      return step(BinaryAlgorithm::mul, diff_dst[i], factor, given.floats);
    };
    diff_weights[weight_at[i]].add(by_sign(result[i], Range::of(0), gradient_times(result[i])));
    result[i] = gradient_times(result[i].nan ? result[i] : by_sign(result[i], Range::of(1), weights[i]));
  }
  return {{Arg::diff_src, result}, {Arg::diff_weights, ranges_of(diff_weights)}};
}

Expected compute(const Softmax& op, const Given& given) {
  using enum EltwiseAlgorithm;
  Dims row_dims = op.dst.dims();
  row_dims[axis_of(op.axis, op.dst)] = 1;
  const Offsets row = broadcast_positions(row_dims, op.dst.dims());
  std::vector<Total> totals(volume(row_dims), Total(given.floats));
  Ranges result;
  if (is_backward(op.direction)) {
    const Numbers y = given.numbers(Arg::dst);
    const Numbers dy = given.numbers(Arg::diff_dst);
    for (std::size_t i = 0; i < y.size(); ++i) totals[row[i]].add(op.logarithm ? dy[i] : dy[i] * y[i]);
    for (std::size_t i = 0; i < y.size(); ++i) {
      const Inexact total = totals[row[i]].value();
      result.push_back((op.logarithm ? dy[i] - apply(exp, y[i]) * total : y[i] * (dy[i] - total)).range);
    }
    return {{Arg::diff_src, result}};
  }

  Numbers x = given.numbers(Arg::src);
  Ranges greatest(totals.size(), Range::of(-INFINITY));
  for (std::size_t i = 0; i < x.size(); ++i) {
    greatest[row[i]] = apply(BinaryAlgorithm::max, greatest[row[i]], x[i].range);
  }
  Numbers weights;
  for (std::size_t i = 0; i < x.size(); ++i) {
    x[i] = x[i] - Inexact(greatest[row[i]], given.floats);
    totals[row[i]].add(weights.emplace_back(apply(exp, x[i])));
  }
  for (std::size_t i = 0; i < x.size(); ++i) {
    const Inexact total = totals[row[i]].value();
    result.push_back((op.logarithm ? x[i] - apply(log, total) : weights[i] / total).range);
  }
  return {{Arg::dst, result}};
}

Expected compute(const Pooling& op, const Given& given) {
  const auto taps =
      Windows{op.kernel, op.strides, op.dilation, op.padding}.taps(spatial(op.src), spatial(op.dst));
  if (op.algorithm == PoolingAlgorithm::max) return pool_maxima(op, taps, given);
  std::vector<Link> links;
  for (std::int64_t pixel = 0; pixel < std::ssize(taps); ++pixel) {
    const auto count =
        op.algorithm == PoolingAlgorithm::average ? std::ssize(taps[pixel]) : volume(op.kernel);
    const Inexact weight(Range::of(1 / static_cast<Real>(count)), given.floats);
    for (const Tap& tap : taps[pixel]) links.push_back({pixel, tap.pixel, weight});
  }
  return follow(links, op, given);
}

Expected compute(const Resampling& op, const Given& given) {
  std::vector<Link> links{{0, 0}};
  for (std::size_t d = 2; d < op.src.rank(); ++d) {
    const std::int64_t from = op.src.dims()[d];
    const std::int64_t to = op.dst.dims()[d];
    std::vector<Link> longer;
    for (const Link& inner : stretch(from, to, op, given.floats)) {
      for (const Link& outer : links) {
        longer.push_back({outer.dst * to + inner.dst, outer.src * from + inner.src,
                          outer.weight.type == undef ? inner.weight : outer.weight * inner.weight});
      }
    }
    links = std::move(longer);
  }
  return follow(links, op, given);
}

Expected compute(const Lrn& op, const Given& given) {
  const Dims image = slice(op.src.dims(), 1, op.src.rank());
  Windows windows{.kernel = image, .padding = image};
  for (std::size_t d = 0; d < image.size(); ++d) {
    windows.kernel[d] = (d == 0) == (op.algorithm == LrnAlgorithm::across_channels) ? op.size : 1;
    windows.padding[d] = (windows.kernel[d] - 1) / 2;
  }
  const auto taps = windows.taps(image, image);
  const Inexact alpha =
      Inexact(Range::of(op.alpha), given.floats) / static_cast<Real>(volume(windows.kernel));
  const Numbers x = given.numbers(Arg::src);
  const Numbers dy = is_backward(op.direction) ? given.numbers(Arg::diff_dst) : Numbers();
  Numbers squares;
  for (const Inexact& value : x) squares.push_back(apply(EltwiseAlgorithm::square, value));

  Numbers factors;
  std::vector<Total> through_windows(dy.size(), Total(given.floats));
  for (std::size_t i = 0; i < x.size(); ++i) {
    const std::size_t first = i - i % taps.size();
    Total total(given.floats);
    for (const Tap& tap : taps[i - first]) total.add(squares[first + tap.pixel]);
    const Inexact base = op.k + alpha * total.value();
    factors.push_back(power(base, -op.beta));
    if (dy.empty()) continue;
    const Inexact share = dy[i] * x[i] * factors[i] / base;
    for (const Tap& tap : taps[i - first]) through_windows[first + tap.pixel].add(share);
  }
  Ranges result;
  for (std::size_t i = 0; i < x.size(); ++i) {
    result.push_back(
        dy.empty() ? (x[i] * factors[i]).range
                   : (dy[i] * factors[i] - 2 * op.beta * alpha * x[i] * through_windows[i].value()).range);
  }
  return {{is_backward(op.direction) ? Arg::diff_src : Arg::dst, result}};
}

Expected compute(const Shuffle& op, const Given& given) {
  const bool back = is_backward(op.direction);
  const std::size_t axis = axis_of(op.axis, op.src);
  const std::int64_t size = op.src.dims()[axis];
  const std::int64_t stride = step_along(axis, op.src.dims());
  const Ranges from = given.ranges(back ? Arg::diff_dst : Arg::src);
  Ranges to(from.size());
  for (std::int64_t dst = 0; dst < std::ssize(to); ++dst) {
    const std::int64_t c = dst / stride % size;
    const std::int64_t src = dst + (c % op.groups * (size / op.groups) + c / op.groups - c) * stride;
    to[back ? src : dst] = from[back ? dst : src];
  }
  return {{back ? Arg::diff_src : Arg::dst, to}};
}

}  // namespace primjit::test
