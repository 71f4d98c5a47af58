#pragma once

#include <primjit/attributes.hpp>

#include <cmath>
#include <string>

#include "tests/support/elements.hpp"

namespace primjit::test {

// The results that count as right. Every step of the reference maps a range to a range, so a tolerance
// grows and shrinks with the computation, and is nothing where the computation is exact.
struct Range {
  Real low = INFINITY;
  Real high = -INFINITY;
  bool nan = false;

  static Range of(Real value) { return Range().include(value); }
  Range& include(Real value);
  Range& include(const Range& other);
  bool has_numbers() const { return low <= high; }
  bool contains(Real value) const { return std::isnan(value) ? nan : low <= value && value <= high; }
};
std::string to_string(const Range& range);

// Out to the nearest values of `type`, which admits any rounding of this step, or none (a fused one).
// `undef` stands for exact arithmetic.
Range rounded_outward(Range range, DataType type);
// After a store as `type`.
Range converted(const Range& range, DataType type);

// Without rounding, and not for select.
Range apply(BinaryAlgorithm algorithm, const Range& left, const Range& right);
// With the error that the function may have in f32.
Range apply(const EltwisePostOp& function, const Range& x);

}  // namespace primjit::test
