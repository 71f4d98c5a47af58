#pragma once

#include "jit/expr.hpp"

namespace primjit::detail {

// Replaces each elementary function by arithmetic and bit operations, in f32 for an f32 and otherwise in f64.
// With `has_scale`, f32 may use Op::scale, which gives the same results in fewer steps.
Program expand_elementary(const Program& program, bool has_scale = false);

// exp x in f32 for an x that is not positive, in fewer steps. It is 0 below -80, so that its products with
// ordinary numbers are never subnormal, which some CPUs take a hundred times as long for.
Expr flushed_exp(const Expr& x);

// The divider would be the limit of a quantised layer. These two add up to 1 / divisor to 45 bits, so
// fma(x, high, x low) is any quotient exactly that f32 holds, such as a tie between two integers.
struct Reciprocal {
  Expr high;
  Expr low;
};
Reciprocal reciprocal_of(const Expr& divisor);

// Prepares an f32 value for a narrower storage type, so that converting it needs no special case:
// integers are clamped and lose NaN, and a bf16's NaN survives rounding. s8 and u8 are left to saturate
// from below as integers, with NaN as the lowest.
Expr saturate(const Expr& x, DataType storage);

}  // namespace primjit::detail
