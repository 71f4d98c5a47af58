#include <algorithm>

#include "tests/support/formulas.hpp"

namespace primjit::test {
namespace {

using Numbers = std::vector<Inexact>;

// The three kinds differ only in which elements share statistics, and which a scale and a shift.
struct Normalization {
  Offsets row;
  std::int64_t rows;
  Offsets channel;
  std::int64_t channels;
  float epsilon;
  bool given_statistics;
  bool centred = true;
};

// The mean of term(i) over each row; 0 for an empty one.
template <class Term> Numbers means(const Normalization& op, DataType type, const Term& term) {
  std::vector<Total> totals(op.rows, Total(type));
  for (std::size_t i = 0; i < op.row.size(); ++i) totals[op.row[i]].add(term(i));
  Numbers result;
  for (const Total& total : totals)
    result.push_back(total.value() / std::max<Real>(static_cast<Real>(op.row.size()) / op.rows, 1));
  return result;
}

Ranges ranges_of(const Numbers& numbers) {
  Ranges ranges;
  for (const Inexact& number : numbers) ranges.push_back(number.range);
  return ranges;
}

// src with mean 0 and variance 1.
struct Standardized {
  Standardized(const Normalization& op, const Given& given, bool reads_statistics)
      : x(given.numbers(Arg::src)) {
    if (op.centred) {
      mean = reads_statistics ? given.numbers(Arg::mean)
                              : means(op, given.floats, [&](std::size_t i) { return x[i]; });
      for (std::size_t i = 0; i < x.size(); ++i) x[i] = x[i] - mean[op.row[i]];
    }
    const auto square = [&](std::size_t i) { return apply(EltwiseAlgorithm::square, x[i]); };
    variance = reads_statistics ? given.numbers(Arg::variance) : means(op, given.floats, square);
    for (const Inexact& value : variance)
      deviation.push_back(apply(EltwiseAlgorithm::sqrt, value + op.epsilon));
    for (std::size_t i = 0; i < x.size(); ++i) x[i] = x[i] / deviation[op.row[i]];
  }

  Numbers x;
  Numbers mean;
  Numbers variance;
  Numbers deviation;
};

Numbers vector_or(Real absent, Arg arg, const Normalization& op, const Given& given) {
  return given.has(arg) ? given.numbers(arg) : Numbers(op.channels, absent);
}

Expected forward(const Normalization& op, const Given& given) {
  const Standardized src(op, given, op.given_statistics);
  const Numbers scale = vector_or(1, Arg::scale, op, given);
  const Numbers shift = vector_or(0, Arg::shift, op, given);
  Ranges dst;
  for (std::size_t i = 0; i < src.x.size(); ++i) {
    dst.push_back((src.x[i] * scale[op.channel[i]] + shift[op.channel[i]]).range);
  }
  return {{Arg::dst, dst}, {Arg::mean, ranges_of(src.mean)}, {Arg::variance, ranges_of(src.variance)}};
}

Expected backward(const Normalization& op, const Given& given, Numbers dy) {
  const Standardized src(op, given, true);
  const Numbers scale = vector_or(1, Arg::scale, op, given);
  std::vector<Total> diff_scale(op.channels, Total(given.floats));
  std::vector<Total> diff_shift = diff_scale;
  for (std::size_t i = 0; i < dy.size(); ++i) {
    diff_scale[op.channel[i]].add(dy[i] * src.x[i]);
    diff_shift[op.channel[i]].add(dy[i]);
    dy[i] = dy[i] * scale[op.channel[i]];
  }
  const Numbers through_mean = means(op, given.floats, [&](std::size_t i) { return dy[i]; });
  const Numbers through_variance = means(op, given.floats, [&](std::size_t i) { return dy[i] * src.x[i]; });
  for (std::size_t i = 0; i < dy.size(); ++i) {
    const std::int64_t row = op.row[i];
    if (!op.given_statistics)
      dy[i] = dy[i] - (op.centred ? through_mean[row] : 0) - src.x[i] * through_variance[row];
    dy[i] = dy[i] / src.deviation[row];
  }
  return {{Arg::diff_src, ranges_of(dy)},
          {Arg::diff_scale, test::ranges_of(diff_scale)},
          {Arg::diff_shift, test::ranges_of(diff_shift)}};
}

Expected either_pass(const Normalization& op, const Given& given) {
  return is_backward(direction_of(given.problem.operation))
             ? backward(op, given, given.numbers(Arg::diff_dst))
             : forward(op, given);
}

// For each element, its index along dimension 1.
Offsets channels_of(const Dims& dims) {
  Dims own = Dims::filled(dims.size(), 1);
  own[1] = dims[1];
  return broadcast_positions(own, dims);
}

}  // namespace

Expected compute(const BatchNormalization& op, const Given& given) {
  const Offsets channel = channels_of(op.src.dims());
  const std::int64_t channels = op.src.dims()[1];
  const Normalization batch{channel, channels, channel, channels, op.epsilon, op.given_statistics};
  if (!op.relu) return either_pass(batch, given);
  if (!is_backward(op.direction)) {
    Expected result = forward(batch, given);
    for (Range& y : result[Arg::dst]) y = apply(BinaryAlgorithm::max, y, Range::of(0));
    return result;
  }
  const Problem before = forward_of(given.problem);
  const Inputs inputs = make_inputs(before);
  const Ranges y = forward(batch, Given(before, inputs)).at(Arg::dst);
  Numbers dy = given.numbers(Arg::diff_dst);
  for (std::size_t i = 0; i < dy.size(); ++i) dy[i].range = by_sign(y[i], dy[i].range, Range::of(0));
  return backward(batch, given, dy);
}

Expected compute(const LayerNormalization& op, const Given& given) {
  const Dims& dims = op.src.dims();
  const std::int64_t channels = dims[dims.size() - 1];
  Dims rows = dims;
  rows[dims.size() - 1] = 1;
  return either_pass({broadcast_positions(rows, dims), volume(rows), broadcast_positions({channels}, dims),
                      channels, op.epsilon, op.given_statistics, !op.rms},
                     given);
}

Expected compute(const GroupNormalization& op, const Given& given) {
  const Dims& dims = op.src.dims();
  const std::int64_t rows = dims[0] * op.groups;
  return either_pass({broadcast_positions({rows, 1}, {rows, step_along(0, dims) / op.groups}), rows,
                      channels_of(dims), dims[1], op.epsilon, op.given_statistics},
                     given);
}

}  // namespace primjit::test
