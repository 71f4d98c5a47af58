#pragma once

#include <algorithm>

#include "tests/support/inexact.hpp"

namespace primjit::test {

// A sum of products of ranges, in any order and with its scales applied early or late.
class Dot {
 public:
  Dot(DataType type, MathMode mode) : type_(type), mode_(mode) {}

  void add(const Range& a, const Range& b) {
    const Real a_radius = (a.high - a.low) / 2;
    const Real b_radius = (b.high - b.low) / 2;
    const Real term = (a.low + a_radius) * (b.low + b_radius);
    if (!std::isfinite(term) || a.nan || b.nan) {
      unusual_ = apply(BinaryAlgorithm::add, unusual_, apply(BinaryAlgorithm::mul, a, b));
      return;
    }
    const Real greatest = std::max(-a.low, a.high) * std::max(-b.low, b.high);
    middle_ += term;
    radius_ += a_radius * std::max(-b.low, b.high) + b_radius * std::abs(a.low + a_radius);
    magnitude_ += greatest;
    ++terms_;
  }

  Inexact value() const {
    constexpr int roundings_of_a_term = 6;
    // Each of the two factors may be narrowed.
    const Real narrowing = mode_ == MathMode::strict ? 0 : mode_ == MathMode::tf32 ? 0x1p-10 : 0x1p-7;
    const Real error = radius_ + narrowing * (1 + narrowing) * magnitude_ +
                       error_of_sum(type_, magnitude_, 0, terms_ + roundings_of_a_term);
    return {apply(BinaryAlgorithm::add, {middle_ - error, middle_ + error}, unusual_), type_};
  }

 private:
  DataType type_;
  MathMode mode_;
  Real middle_ = 0;
  Real radius_ = 0;
  Real magnitude_ = 0;
  std::int64_t terms_ = 0;
  Range unusual_ = Range::of(0);  // The terms that may be infinite or NaN.
};

}  // namespace primjit::test
