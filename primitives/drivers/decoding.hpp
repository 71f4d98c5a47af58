#pragma once

#include "primitives/drivers/product.hpp"

// Weights that a product reads as they are stored, and decodes with their zero points and scales.
namespace primjit::detail {

// The loads of a contraction's factor, which is (stored - zero point) * scale.
struct Factor {
  static constexpr int none = -1;

  Factor(const Stage& stage, int which);
  bool is_plain() const { return zero_point == none && scale == none; }

  int stored = 0;
  int zero_point = none;
  int scale = none;
};

// Whether the zero points and the scales of the second factor have views that tiles can follow.
bool has_views_to_decode(const Plan& plan, const Stage& stage);

// Sets Product::group. False if the kernels cannot follow the zero points and scales through the sum.
bool find_group(Product& product);

// (operand 1 - zero point) * scale, with the operands that the multiplier numbers.
Program decoding_of(const x64::Multiplier& multiplier);

}  // namespace primjit::detail
