#pragma once

#include "tests/support/range.hpp"

namespace primjit::test {

// A value in a formula that is computed in f32 or f64. Each operator admits two roundings, exact or not, so
// that an implementation may regroup factors and divide by way of a reciprocal.
struct Inexact {
  Inexact(Real literal = 0) : range(Range::of(literal)) {}
  Inexact(const Range& values, DataType arithmetic) : range(values), type(arithmetic) {}

  Range range;
  DataType type = undef;  // A literal takes that of what it is combined with.
};

Inexact operator+(const Inexact& a, const Inexact& b);
Inexact operator-(const Inexact& a, const Inexact& b);
Inexact operator*(const Inexact& a, const Inexact& b);
Inexact operator/(const Inexact& a, const Inexact& b);
Inexact apply(EltwiseAlgorithm algorithm, const Inexact& x);
// Of a base that is known not to be negative.
Inexact power(const Inexact& base, const Inexact& exponent);

// The greatest power of two of which `value` is a multiple; infinity for 0 and for what is no number.
Real quantum_of(Real value);
// How far a sum may be off, in any order. Its terms are multiples of `quantum`, their absolute values add up
// to `magnitude`, and no more than `roundings` touch one of them.
Real error_of_sum(DataType type, Real magnitude, Real quantum, std::int64_t roundings);

// A sum in any order, which is exact in an integer type and where no partial sum needs rounding.
class Total {
 public:
  explicit Total(DataType type) : type_(type) {}

  void add(const Range& term);
  void add(const Inexact& term) { add(term.range); }
  Inexact value() const;

 private:
  DataType type_;
  Range sum_ = Range::of(0);
  Real magnitude_ = 0;
  Real quantum_ = INFINITY;
  std::int64_t terms_ = 0;
};

}  // namespace primjit::test
