#include "jit/expansion.hpp"

// exp and log take Taylor series, which at this precision are only a term or two longer than a fit.
namespace primjit::detail::expansion {
namespace {

// ln 2 in two parts, the first so short that its product with any exponent is exact.
constexpr double ln2_high = 0x1.62e42fefa2p-1;
constexpr double ln2_low = 0x1.9ef35793c7673p-41;

// A number as the sum of two, the second far smaller.
struct Wide {
  Expr high;
  Expr low;
};
Wide exact_product(const Expr& a, const Expr& b) {
  const Expr product = a * b;
  return {product, fma(a, b, -product)};
}
// `large` is 0, or not less than `small` in size.
Wide exact_sum(const Expr& large, const Expr& small) {
  const Expr sum = large + small;
  return {sum, large - sum + small};
}

// Of x + low, if there is a `low`.
SplitExp split_exp(const Expr& x, const Expr& low = {}) {
  const Expr n = round(x * std::numbers::log2e);
  const Expr near = fma(n, -ln2_high, x);
  const Expr r = low ? near + fma(n, -ln2_low, low) : fma(n, -ln2_low, near);
  std::vector<double> coefficients{0.5};
  for (int k = 3; k <= 13; ++k) coefficients.push_back(coefficients.back() / k);
  return {n, fma(polynomial(r, coefficients) * r, r, r)};
}

Expr expand_exp(const Expr& x, const Expr& low = {}) {
  const auto [n, fraction] = split_exp(clamp(x, -746, 710), low);
  return scale(fraction + 1, n);
}

// With s = f / (f + 2), log(1 + f) = 2 s + 2 s^3 / 3 + 2 s^5 / 5 + ... These are its terms from s^first to
// s^last, divided by s^first.
Expr log_series(const Expr& square, int first, int last) {
  std::vector<double> coefficients;
  for (int k = first; k <= last; k += 2) coefficients.push_back(2.0 / k);
  return polynomial(square, coefficients);
}

// 2 s = f - s f, which leaves the rounding of s only in a small correction.
Expr expand_log(const Expr& x) {
  const auto [exponent, f] = split_log(x);
  const Expr s = f / (f + 2);
  const Expr square = s * s;
  const Expr rest = fma(fma(log_series(square, 3, 21), square, -f), s, f);
  return whole_log(x, fma(exponent, ln2_high, fma(exponent, ln2_low, rest)));
}

// y multiplies the error of log x by up to 2^10, so the series' first two terms are kept wide.
Expr expand_pow(const Expr& x, const Expr& y) {
  constexpr double two_thirds_low = 0x1.5555555555555p-55;
  const auto [exponent, f] = split_log(x);
  const Expr inverse = 1 / (f + 2);
  const Expr s = f * inverse;
  const Expr s_error = fma(-s, f, fma(s, -2, f)) * inverse;
  const Wide square = exact_product(s, s);
  const Wide cube = exact_product(square.high, s);
  const Wide second = exact_product(cube.high, 2.0 / 3);
  const Wide first = exact_sum(exponent * ln2_high, s + s);
  const Wide both = exact_sum(first.high, second.high);
  Expr low = fma(fma(square.low, s, cube.low), 2.0 / 3, fma(cube.high, two_thirds_low, second.low));
  low = fma(s_error, polynomial(square.high, {2, 2, 2}), fma(exponent, ln2_low, low + first.low + both.low));
  const Wide log = exact_sum(both.high, fma(log_series(square.high, 5, 25), cube.high * square.high, low));
  const Wide product = exact_product(log.high, y);
  const Expr rest = select(abs(product.high) < 1000, fma(log.low, y, product.low), 0);
  return whole_pow(x, y, expand_exp(product.high, rest));
}

// (1 + 2 x) exp(x^2) erfc x stays between 1 and 1.3. This is its Chebyshev interpolant in (x - 4) / (x + 4),
// up to x = 27.5, past which erfc rounds to 0.
Expr expand_erfc(const Expr& unbounded) {
  const Expr x = min(unbounded, 27.5);
  const Expr level = polynomial(
      (x - 4) / (x + 4),
      {1.2329951186255526,     -0.13962111684056286,   0.015379652102620996,    0.06809705425473468,
       -0.10103906603636773,   0.0937328349968727,     -0.06633036581115447,    0.03716751556148306,
       -0.016197734063710445,  0.005031969762284736,   -0.0007577733091379332,  -0.00019925552619520982,
       0.00015062210715057866, -2.440316536962711e-05, -1.1224436722701745e-05, 5.718019430428633e-06,
       3.00822697160671e-07,   -8.355403600708081e-07, 6.309931892048124e-08,   1.1579545491817747e-07,
       -7.770852409868655e-09, -1.387063343675277e-08, -1.8822551750393533e-09});
  const Wide exponent = exact_product(-x, x);
  const auto [n, fraction] = split_exp(exponent.high, exponent.low);
  return scale(fma(level, fraction, level) / fma(x, 2, 1), n);
}

}  // namespace

Expr expand_f64(Op op, const Expr& x, const Expr& y) {
  switch (op) {
    case Op::exp: return expand_exp(x);
    case Op::expm1: return minus_one(split_exp(clamp(x, -40, 0)));
    case Op::log: return expand_log(x);
    case Op::tanh: return tanh_from(minus_one(split_exp(min(abs(x), 20) * 2)), x);
    case Op::erfc: return expand_erfc(x);
    default: return expand_pow(x, y);
  }
}

}  // namespace primjit::detail::expansion
