#include "tests/support/range.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cfloat>
#include <stdexcept>

namespace primjit::test {
namespace {

Real evaluate(BinaryAlgorithm algorithm, Real a, Real b) {
  using enum BinaryAlgorithm;
  switch (algorithm) {
    case add: return a + b;
    case sub: return a - b;
    case mul: return a * b;
    case div: return a / b;
    case min: return std::isunordered(a, b) ? NAN : std::min(a, b);
    case max: return std::isunordered(a, b) ? NAN : std::max(a, b);
    case right: return b;
    case eq: return a == b;
    case ne: return a != b;
    case lt: return a < b;
    case le: return a <= b;
    case gt: return a > b;
    case ge: return a >= b;
    case select: break;
  }
  throw std::logic_error("not a function of two values");
}

// The values of `range` at which a function that also takes `other` can be extreme.
template <class Visit> void for_each_extreme(const Range& range, const Range& other, const Visit& visit) {
  if (range.nan) visit(NAN);
  if (!range.has_numbers()) return;
  visit(range.low);
  if (range.low == range.high) return;
  visit(range.high);
  for (const Real inner : {other.low, other.high, Real{0}, -Real{0}}) {
    if (range.contains(inner)) visit(inner);
  }
}

}  // namespace

Range& Range::include(Real value) {
  if (std::isnan(value)) {
    nan = true;
  } else {
    low = std::min(low, value);
    high = std::max(high, value);
  }
  return *this;
}

Range& Range::include(const Range& other) {
  nan = nan || other.nan;
  return other.has_numbers() ? include(other.low).include(other.high) : *this;
}

std::string to_string(const Range& range) {
  if (!range.has_numbers()) return "NaN";
  const std::string numbers = range.low == range.high
                                  ? fmt::format("{:.20g}", range.low)
                                  : fmt::format("[{:.10g}, {:.10g}]", range.low, range.high);
  return range.nan ? numbers + " or NaN" : numbers;
}

Range rounded_outward(Range range, DataType type) {
  if (!is_float(type)) return range.include(converted(range, type));
  if (!range.has_numbers()) return range;
  const auto down = [type](Real value) {
    const Real nearest = convert(type, value);
    if (nearest <= value) return nearest;
    return type == f64 ? Real{std::nextafter(static_cast<double>(nearest), -HUGE_VAL)}
                       : Real{std::nextafter(static_cast<float>(nearest), -HUGE_VALF)};
  };
  return {down(range.low), -down(-range.high), range.nan};
}

Range widened(Range range, DataType type, int roundings) {
  if (!is_float(type) || !range.has_numbers()) return range;
  const Real smallest = type == f64 ? DBL_MIN : FLT_MIN;
  const auto error = [&](Real value) {
    if (value == 0 || std::isinf(value)) return Real{0};
    return std::max(std::abs(value), smallest) * unit_roundoff(type) * roundings;
  };
  range = {range.low - error(range.low), range.high + error(range.high), range.nan};
  // What overflows may be infinite.
  return std::max(-range.low, range.high) > FLT_MAX ? rounded_outward(range, type) : range;
}

Range converted(const Range& range, DataType type) {
  Range result;
  for_each_extreme(range, range, [&](Real value) { result.include(convert(type, value)); });
  return result;
}

Range apply(BinaryAlgorithm algorithm, const Range& left, const Range& right) {
  if (algorithm == BinaryAlgorithm::add && std::isfinite(left.low + left.high + right.low + right.high)) {
    return {left.low + right.low, left.high + right.high, left.nan || right.nan};
  }
  Range result;
  for_each_extreme(left, right, [&](Real a) {
    for_each_extreme(right, left, [&](Real b) { result.include(evaluate(algorithm, a, b)); });
  });
  return result;
}

Range step(BinaryAlgorithm algorithm, const Range& left, const Range& right, DataType type) {
  if (is_float(type)) {
    return rounded_outward(apply(algorithm, rounded_outward(left, type), rounded_outward(right, type)), type);
  }
  Range result = apply(algorithm, left, right);
  // So large a quotient has no bits left to tell on which side of a tie it lies.
  if (algorithm == BinaryAlgorithm::div && result.low == result.high && std::isfinite(result.low) &&
      std::abs(left.low) > 0x1p60L) {
    result = Range::of(std::rint((left.low - std::remainder(left.low, right.low)) / right.low));
  }
  return rounded_outward(result, type);
}

}  // namespace primjit::test
