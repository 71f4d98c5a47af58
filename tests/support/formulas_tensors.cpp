#include <cfloat>

#include "tests/support/formulas.hpp"

namespace primjit::test {
namespace {

Range norm_of(const Reduction& op, const Ranges& terms, DataType type) {
  using enum ReductionAlgorithm;
  Total total(type);
  for (const Range& term : terms) {
    total.add(power({apply({EltwiseAlgorithm::abs}, rounded_outward(term, type), type), type}, op.p));
  }
  const bool adds = op.algorithm == norm || op.algorithm == norm_power;
  const Range bounded = step(adds ? BinaryAlgorithm::add : BinaryAlgorithm::max, total.value().range,
                             Range::of(op.epsilon), type);
  if (op.algorithm == norm_power || op.algorithm == norm_power_floor) return bounded;
  return power({bounded, type}, {rounded_outward(Range::of(1 / Real{op.p}), type), type}).range;
}

// Scales may make factors so unlike that some order leaves the range of `type` on the way.
Range in_any_order(Range product, const Ranges& factors, DataType type) {
  Real growth = 1;
  Real decay = 1;
  for (const Range& factor : factors) {
    growth *= std::max({Real{1}, std::abs(factor.low), std::abs(factor.high)});
    decay *= std::min({Real{1}, std::abs(factor.low), std::abs(factor.high)});
  }
  if (!is_float(type) || !product.has_numbers() || growth == 1 || decay == 1) return product;
  const bool overflows = growth > (type == f64 ? DBL_MAX : FLT_MAX);
  const bool underflows = decay < (type == f64 ? DBL_MIN : FLT_MIN);
  if (overflows && decay > 0) product.include(std::copysign(Real{INFINITY}, product.high));
  if (underflows) product.include(Range{0, 0, overflows});
  return product;
}

Range reduce(const Reduction& op, const Ranges& terms, const Given& given) {
  using enum ReductionAlgorithm;
  const auto fold = [&](BinaryAlgorithm algorithm, Real identity) {
    Range result = Range::of(identity);
    for (const Range& term : terms) result = apply(algorithm, result, term);
    return result;
  };
  if (op.algorithm == min) return rounded_outward(fold(BinaryAlgorithm::min, INFINITY), given.arithmetic);
  if (op.algorithm == max) return rounded_outward(fold(BinaryAlgorithm::max, -INFINITY), given.arithmetic);
  if (op.algorithm == product) {
    // Only a factor that is not a power of two can bring a rounding.
    int roundings = 0;
    for (const Range& term : terms)
      roundings += term.low < term.high || quantum_of(term.low) != std::abs(term.low);
    return in_any_order(widened(fold(BinaryAlgorithm::mul, 1), given.arithmetic, roundings), terms,
                        given.arithmetic);
  }
  if (op.algorithm != sum && op.algorithm != mean) return norm_of(op, terms, given.floats);

  Total total(given.arithmetic);
  for (const Range& term : terms) total.add(term);
  if (op.algorithm == sum) return total.value().range;
  const Range count = Range::of(static_cast<Real>(terms.size()));
  return widened(step(BinaryAlgorithm::div, total.value().range, count, given.arithmetic), given.arithmetic,
                 2);
}

}  // namespace

Expected compute(const Reorder&, const Given& given) { return {{Arg::dst, given.ranges(Arg::src)}}; }

Expected compute(const Binary& op, const Given& given) {
  Ranges result = given.broadcast(src_arg(0), op.dst.dims());
  const Ranges right = given.broadcast(src_arg(1), op.dst.dims());
  const Ranges condition = op.condition ? given.broadcast(src_arg(2), op.dst.dims()) : Ranges();
  for (std::size_t i = 0; i < result.size(); ++i) {
    const Range left = result[i];
    result[i] = op.condition
                    ? rounded_outward(condition[i].contains(0) ? right[i] : result[i], given.arithmetic)
                    : step(op.algorithm, result[i], right[i], given.arithmetic);
    // Post-ops and store modes get a quotient of integers in f64, whose last bit may decide a later tie.
    const Attributes& attributes = given.problem.attributes;
    if (op.algorithm == BinaryAlgorithm::div && !is_float(given.arithmetic) &&
        (!attributes.post_ops.empty() || attributes.store_mode != StoreMode::assign))
      result[i].include(step(op.algorithm, left, right[i], f64));
  }
  return {{Arg::dst, result}};
}

Expected compute(const Reduction& op, const Given& given) {
  const Ranges src = given.ranges(Arg::src);
  const Offsets place = broadcast_positions(op.dst.dims(), op.src.dims());
  std::vector<Ranges> terms(volume(op.dst.dims()));
  for (std::size_t i = 0; i < src.size(); ++i) terms[place[i]].push_back(src[i]);
  Ranges result;
  for (const Ranges& row : terms) result.push_back(reduce(op, row, given));
  return {{Arg::dst, result}};
}

Expected compute(const Concat& op, const Given& given) {
  const std::int64_t rows = volume(slice(op.dst.dims(), 0, axis_of(op.axis, op.dst)));
  std::vector<Ranges> sources;
  for (int i = 0; i < std::ssize(op.sources); ++i) sources.push_back(given.ranges(src_arg(i)));
  Ranges result;
  for (std::int64_t row = 0; row < rows; ++row) {
    for (const Ranges& source : sources) {
      const std::int64_t length = std::ssize(source) / rows;
      result.insert(result.end(), source.begin() + row * length, source.begin() + (row + 1) * length);
    }
  }
  return {{Arg::dst, result}};
}

Expected compute(const Sum& op, const Given& given) {
  std::vector<Total> totals(volume(op.dst.dims()), Total(given.floats));
  for (int source = 0; source < std::ssize(op.sources); ++source) {
    const Range factor = Range::of(op.factors.empty() ? 1 : op.factors[source]);
    const Ranges values = given.ranges(src_arg(source));
    for (std::size_t i = 0; i < totals.size(); ++i) {
      totals[i].add(step(BinaryAlgorithm::mul, values[i], factor, given.floats));
    }
  }
  return {{Arg::dst, ranges_of(totals)}};
}

}  // namespace primjit::test
