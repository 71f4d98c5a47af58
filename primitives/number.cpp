#include "primitives/number.hpp"

#include "primitives/functions.hpp"

namespace primjit::detail {
namespace {

// Each subtraction of u64 stops at 0.
Number difference(const Number& a, const Number& b) {
  return {(a.value - b.value) + (b.minus - a.minus), (a.minus - b.minus) + (b.value - a.value)};
}

}  // namespace

Number split(const Number& x) {
  if (x.is_split()) return x;
  if (x.value->type == u64) return {x.value, cast(0, u64)};
  const Expr whole = cast(x.value, s64);
  return {cast(whole, u64), select(whole < 0, cast(-1 - whole, u64) + 1, 0)};
}

Expr joined(const Number& x, DataType type) {
  if (!x.is_split() || type == u64) return x.value;
  if (has_infinity(type)) return cast(x.value, f64) - cast(x.minus, f64);
  return select(x.minus > 0, -1 - cast(x.minus - 1, s64), cast(x.value, s64));
}

Number combined(BinaryAlgorithm algorithm, const Number& left, const Number& right, const Expr& condition) {
  const auto on = [&](const Expr& x, const Expr& y) { return binary_function(algorithm, x, y, condition); };
  if (!left.is_split() && !right.is_split()) return {on(left.value, right.value)};
  const Number a = split(left);
  const Number b = split(right);
  switch (algorithm) {
    case BinaryAlgorithm::add: return difference(a, {b.minus, b.value});
    case BinaryAlgorithm::sub: return difference(a, b);
    case BinaryAlgorithm::mul:
    case BinaryAlgorithm::div: {
      const Expr magnitude = on(a.value + a.minus, b.value + b.minus);
      const Expr same_sign = equal(min(a.minus, 1), min(b.minus, 1));
      return {select(same_sign, magnitude, 0), select(same_sign, 0, magnitude)};
    }
    case BinaryAlgorithm::min: return {min(a.value, b.value), max(a.minus, b.minus)};
    case BinaryAlgorithm::max: return {max(a.value, b.value), min(a.minus, b.minus)};
    case BinaryAlgorithm::right:
    case BinaryAlgorithm::select: return {on(a.value, b.value), on(a.minus, b.minus)};
    default: {
      const Number gap = difference(a, b);
      return {on(gap.value, gap.minus), cast(0, u64)};
    }
  }
}

}  // namespace primjit::detail
