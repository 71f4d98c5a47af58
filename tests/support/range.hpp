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
  Real middle() const { return (low + high) / 2; }
  bool contains(Real value) const { return std::isnan(value) ? nan : low <= value && value <= high; }
};
using Ranges = std::vector<Range>;
std::string to_string(const Range& range);

// The greatest relative error of one rounding in f32 or f64.
inline Real unit_roundoff(DataType type) { return type == f64 ? 0x1p-53L : 0x1p-24L; }
// Out to the nearest values of `type`, which admits any rounding of this step, or none (a fused one).
Range rounded_outward(Range range, DataType type);
// By the relative error of so many roundings in `type`. Integers have none.
Range widened(Range range, DataType type, int roundings);
// After a store as `type`.
Range converted(const Range& range, DataType type);

// Without rounding, and not for select.
Range apply(BinaryAlgorithm algorithm, const Range& left, const Range& right);
// The same as one operation in `type`.
Range step(BinaryAlgorithm algorithm, const Range& left, const Range& right, DataType type);
// The function and its derivative, with the error that they may have in f32 or f64.
Range apply(const EltwisePostOp& function, const Range& x, DataType type);
Range derivative(const EltwisePostOp& function, const Range& x, DataType type);

}  // namespace primjit::test
