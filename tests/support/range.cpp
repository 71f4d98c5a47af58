#include "tests/support/range.hpp"

#include <fmt/format.h>

#include <algorithm>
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
  if (type == undef || !range.has_numbers()) return range;
  const auto down = [type](Real value) {
    const Real nearest = convert(type, value);
    if (nearest <= value) return nearest;
    return std::isinf(nearest) ? facts_of(type).highest : convert(type, nearest - spacing(type, value));
  };
  return {down(range.low), -down(-range.high), range.nan};
}

Range converted(const Range& range, DataType type) {
  Range result;
  for_each_extreme(range, range, [&](Real value) { result.include(convert(type, value)); });
  return result;
}

Range apply(BinaryAlgorithm algorithm, const Range& left, const Range& right) {
  Range result;
  for_each_extreme(left, right, [&](Real a) {
    for_each_extreme(right, left, [&](Real b) { result.include(evaluate(algorithm, a, b)); });
  });
  return result;
}

}  // namespace primjit::test
