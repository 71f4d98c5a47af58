#pragma once

#include <limits>
#include <numbers>
#include <ranges>
#include <vector>

#include "jit/expr.hpp"

// What the expansions of the elementary functions share, for f32 and f64 alike. All of it assumes rounding
// to nearest.
namespace primjit::detail::expansion {

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

struct FloatFormat {
  int fraction_bits;
  int bias;
  double whole;  // From here on the last bit is worth 1.
  double least_normal;

  // Adding this rounds a small number to an integer, and leaves its biased exponent in the low bits.
  constexpr double carrier() const { return 1.5 * whole + bias; }
};
constexpr FloatFormat format_of(DataType type) {
  return type == f32 ? FloatFormat{23, 127, 0x1p23, 0x1p-126} : FloatFormat{52, 1023, 0x1p52, 0x1p-1022};
}

inline Expr shift_past_fraction(Op op, const Expr& x) {
  return {op, x->type, {x}, static_cast<double>(format_of(x->type).fraction_bits)};
}

// c0 + c1 x + c2 x^2 + ...
inline Expr polynomial(const Expr& x, const std::vector<double>& coefficients) {
  Expr sum;
  for (const double c : std::views::reverse(coefficients)) sum = sum ? fma(sum, x, c) : Expr(c);
  return sum;
}

// 2^n from n + carrier, for the exponents of normal numbers; 0 for the one below them.
inline Expr power_of_two(const Expr& carried) { return shift_past_fraction(Op::shift_left, carried); }

// x 2^n for an integer n, in two factors, so that it overflows and turns subnormal in one rounding.
inline Expr scale(const Expr& x, const Expr& n) {
  const double carrier = format_of(x->type).carrier();
  const Expr half = fma(n, 0.5, carrier);
  const Expr rest = n - half + 2 * carrier;
  return x * power_of_two(half) * power_of_two(rest);
}

// exp x = 2^n (1 + fraction)
struct SplitExp {
  Expr n;
  Expr fraction;
};

// exp x - 1, where 2^n is a normal number.
inline Expr minus_one(const SplitExp& exp) {
  const Expr power = power_of_two(exp.n + format_of(exp.n->type).carrier());
  return fma(power, exp.fraction, power - 1);
}

// tanh x from e = exp 2|x| - 1.
inline Expr tanh_from(const Expr& e, const Expr& x) {
  return apply(Op::bit_or, e / (e + 2), apply(Op::bit_and, x, -0.0));
}

// x = 2^exponent (1 + fraction), with the factor from 1 / sqrt 2 to sqrt 2, for a positive, finite x.
struct SplitLog {
  Expr exponent;
  Expr fraction;
};
inline SplitLog split_log(const Expr& x) {
  const auto [fraction_bits, bias, whole, least_normal] = format_of(x->type);
  const Expr subnormal = x < least_normal;
  const Expr normal = x * select(subnormal, whole, 1);
  const Expr biased = apply(Op::bit_or, shift_past_fraction(Op::shift_right, normal), whole);
  const double all_fraction_bits = least_normal - least_normal / whole;
  const Expr mantissa = apply(Op::bit_or, apply(Op::bit_and, normal, all_fraction_bits), 1);
  const Expr high = mantissa > std::numbers::sqrt2;
  return {biased - select(subnormal, whole + bias + fraction_bits, whole + bias) + select(high, 1, 0),
          fma(mantissa, select(high, 0.5, 1), -1)};
}

// Each extends a result that is right for a positive, finite x to every x.
inline Expr whole_log(const Expr& x, const Expr& finite) {
  return select(x > 0, select(x < infinity, finite, x), select(equal(x, 0), -infinity, not_a_number));
}
inline Expr whole_pow(const Expr& x, const Expr& y, const Expr& finite) {
  const Expr limit = select(y > 0, x, 1 / x);
  return select(x > 0, select(x < infinity, finite, limit), limit);
}

// Of f64 operands. Only pow has a `y`.
Expr expand_f64(Op op, const Expr& x, const Expr& y);

}  // namespace primjit::detail::expansion
