#include "jit/elementary.hpp"

#include <algorithm>
#include <numbers>

#include "jit/expansion.hpp"

// The polynomials are minimax fits of the result's relative error, with each coefficient rounded to
// f32 before the next was fitted.
namespace primjit::detail {
namespace {

using namespace expansion;

// ln 2 in two parts, the first so short that its product with any exponent is exact.
constexpr double ln2_high = 0x1.62e4p-1;
constexpr double ln2_low = std::numbers::ln2 - ln2_high;
constexpr double exponent_carrier = format_of(f32).carrier();

// exp(x - n ln 2) - 1
Expr exp_fraction(const Expr& x, const Expr& n) {
  const Expr r = fma(n, -ln2_low, fma(n, -ln2_high, x));
  const Expr tail = polynomial(r, {0.49999997, 0.166665465, 0.0416674353, 0.00836627278, 0.00138707063});
  return fma(tail * r, r, r);
}

SplitExp split_exp(const Expr& x) {
  const Expr n = round(x * std::numbers::log2e);
  return {n, exp_fraction(x, n)};
}

using Scale = Expr (*)(const Expr& x, const Expr& n);

Expr expand_exp(const Expr& x, Scale scaled) {
  const auto [n, fraction] = split_exp(clamp(x, -104, 89));
  return scaled(fraction + 1, n);
}

// exp(x) 2^shift, where that is a normal number.
Expr shifted_exp(const Expr& x, double shift) {
  const Expr carried = fma(x, std::numbers::log2e, exponent_carrier + shift);
  const Expr power = power_of_two(carried);
  return fma(exp_fraction(x, carried - (exponent_carrier + shift)), power, power);
}

// The power of two is too large by 2^64, so that it is normal even where the result is not.
Expr expand_decay(const Expr& x, bool has_scale) {
  const Expr bounded = max(x, -104);
  if (has_scale) {
    const auto [n, fraction] = split_exp(bounded);
    return apply(Op::scale, fraction + 1, n);
  }
  return shifted_exp(bounded, 64) * 0x1p-64;
}

Expr expand_expm1(const Expr& x) { return minus_one(split_exp(clamp(x, -18, 0))); }

Expr expand_tanh(const Expr& x) { return tanh_from(minus_one(split_exp(min(abs(x), 10) * 2)), x); }

Expr expand_log(const Expr& x) {
  const auto [exponent, f] = split_log(x);
  const Expr tail = polynomial(f, {-0.499999881, 0.333333254, -0.250016093, 0.200020134, -0.166084304,
                                   0.141805962, -0.132475004, 0.129147291, -0.0762317032});
  const Expr rest = fma(tail * f, f, f);
  return whole_log(x, fma(exponent, ln2_high, fma(exponent, ln2_low, rest)));
}

// 2^f for |f| up to 1/2.
Expr small_exp2(const Expr& f) {
  return polynomial(
      f, {1, 0.693147182, 0.240226477, 0.0555035956, 0.00961850584, 0.00133910251, 0.000153267916});
}

// The fit of log2 erfc x ends at 4.2, where erfc is 3e-9, and falls from there to minus infinity.
Expr expand_erfc(const Expr& x) {
  const Expr slope =
      polynomial(x, {-1.62790847, -0.918424428, -0.14840062, 0.0279362574, -0.000159034069, -0.00213993317,
                     0.000829975063, -0.000168185739, 1.86248344e-05, -8.85909571e-07});
  const Expr exponent = max(slope * x, -127);
  const Expr n = round(exponent);
  return small_exp2(exponent - n) * power_of_two(n + exponent_carrier);
}

// y multiplies the error of log2 x, so that is kept as the sum of two numbers. With s = f / (f + 2),
// log(1 + f) = 2 (s + s^3 / 3 + s^5 / 5 + ...), of which only the first term needs the extra care.
Expr expand_pow(const Expr& x, const Expr& y, Scale scaled) {
  constexpr double factor = 2 * std::numbers::log2e;
  constexpr double factor_high = static_cast<float>(factor);
  const auto [exponent, f] = split_log(x);
  const Expr inverse = 1 / (f + 2);
  const Expr s = f * inverse;
  const Expr s_error = fma(-s, f, fma(s, -2, f)) * inverse;
  const Expr square = s * s;
  const Expr series = fma(polynomial(square, {1.0 / 3, 1.0 / 5, 1.0 / 7, 1.0 / 9, 1.0 / 11}), s, s_error);
  const Expr small = fma(fma(series, square, s_error), factor, s * (factor - factor_high));
  const Expr high = fma(s, factor_high, small) + exponent;
  const Expr low = fma(s, factor_high, exponent - high) + small;
  const Expr n = clamp(round(high * y), -152, 130);
  const Expr rest = fma(low, y, fma(high, y, -n));
  return whole_pow(x, y, scaled(small_exp2(clamp(rest, -1, 1)), n));
}

}  // namespace

Program expand_elementary(const Program& program, bool has_scale) {
  if (std::ranges::all_of(program, [](const Instruction& step) { return step.op < Op::exp; })) return program;
  const Scale scaled =
      has_scale ? [](const Expr& x, const Expr& n) { return apply(Op::scale, x, n); } : scale;
  return flatten(rebuild(program, [&](const Expr& call) {
    const Expr& x = call->operands[0];
    if (call->op >= Op::exp && call->type != f32) {
      const Expr y = call->op == Op::pow ? cast(call->operands[1], f64) : Expr();
      return cast(expand_f64(call->op, cast(x, f64), y), call->type);
    }
    switch (call->op) {
      case Op::exp: return call->immediate != 0 ? expand_decay(x, has_scale) : expand_exp(x, scaled);
      case Op::expm1: return expand_expm1(x);
      case Op::log: return expand_log(x);
      case Op::tanh: return expand_tanh(x);
      case Op::erfc: return expand_erfc(x);
      case Op::pow: return expand_pow(x, call->operands[1], scaled);
      default: return call;
    }
  }));
}

Expr flushed_exp(const Expr& x) {
  const Expr bounded = max(x, -81);
  return select(bounded < -80, 0, shifted_exp(bounded, 0));
}

// Both parts have one sign, so that infinities come through.
Reciprocal reciprocal_of(const Expr& divisor) {
  const Expr reciprocal = 1 / divisor;
  const Expr high = reciprocal * (1 - 0x1p-22);
  const Expr low = fma(-high, divisor, 1) * reciprocal;
  return {high, select(abs(low) < infinity, low, reciprocal)};
}

Expr saturate(const Expr& x, DataType storage) {
  if (storage == bf16) return select(equal(x, x), x, not_a_number);
  if (has_infinity(storage)) return x;
  if (storage == boolean) return select(abs(x) > 0, 1, 0);
  const auto low = static_cast<double>(lowest(storage));
  const auto high = static_cast<double>(highest(storage));
  if (bits_of(storage) == 8) return min(low == 0 ? x : select(equal(x, x), x, 0), high);
  return low == 0 ? min(select(x > 0, x, 0), high) : clamp(select(equal(x, x), x, 0), low, high);
}

}  // namespace primjit::detail
