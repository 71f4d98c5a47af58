#include "tests/support/inexact.hpp"

#include <algorithm>
#include <bit>

namespace primjit::test {
namespace {

Inexact combine(BinaryAlgorithm algorithm, const Inexact& a, const Inexact& b) {
  const DataType type = a.type != undef ? a.type : b.type;
  return {widened(apply(algorithm, a.range, b.range), type, 2), type};
}

}  // namespace

Inexact operator+(const Inexact& a, const Inexact& b) { return combine(BinaryAlgorithm::add, a, b); }
Inexact operator-(const Inexact& a, const Inexact& b) { return combine(BinaryAlgorithm::sub, a, b); }
Inexact operator*(const Inexact& a, const Inexact& b) { return combine(BinaryAlgorithm::mul, a, b); }
Inexact operator/(const Inexact& a, const Inexact& b) { return combine(BinaryAlgorithm::div, a, b); }

Inexact apply(EltwiseAlgorithm algorithm, const Inexact& x) {
  return {widened(apply({algorithm}, x.range, x.type), x.type, 1), x.type};
}

Inexact power(const Inexact& base, const Inexact& exponent) {
  if (!base.range.has_numbers()) return base;
  const auto raise = [](Real x, Real y) {
    // By way of the logarithm, which is several times as fast and still has bits to spare.
    return y == 0 ? 1 : std::exp(y * std::log(std::max<Real>(x, 0)));
  };
  Range result{.nan = base.range.nan};
  for (const Real x : {base.range.low, base.range.high}) {
    result.include(raise(x, exponent.range.low));
    if (exponent.range.low < exponent.range.high) result.include(raise(x, exponent.range.high));
  }
  // The 16 ulp of pow.
  return {widened(result, base.type, 32), base.type};
}

Real quantum_of(Real value) {
  if (value == 0 || !std::isfinite(value)) return INFINITY;
  int exponent = 0;
  const auto bits = static_cast<std::uint64_t>(std::frexp(std::abs(value), &exponent) * 0x1p64L);
  return std::abs(value) / static_cast<Real>(bits >> std::countr_zero(bits));
}

Real error_of_sum(DataType type, Real magnitude, Real quantum, std::int64_t roundings) {
  if (!is_float(type) || !std::isfinite(magnitude)) return 0;
  const Real error = magnitude * unit_roundoff(type);
  return error < quantum ? 0 : error * static_cast<Real>(roundings);
}

void Total::add(const Range& term) {
  sum_ = apply(BinaryAlgorithm::add, sum_, term);
  magnitude_ += std::max(std::abs(term.low), std::abs(term.high));
  if (quantum_ > 0) quantum_ = term.low == term.high ? std::min(quantum_, quantum_of(term.low)) : 0;
  ++terms_;
}

Inexact Total::value() const {
  const Real error = error_of_sum(type_, magnitude_, quantum_, terms_);
  return {{sum_.low - error, sum_.high + error, sum_.nan}, type_};
}

}  // namespace primjit::test
