#pragma once

#include <primjit/attributes.hpp>

#include <optional>
#include <vector>

#include "jit/plan.hpp"
#include "primitives/operands.hpp"

// Scales and zero points, as tensors of the plan that have the rank of the tensor that they belong to.
namespace primjit::detail {

// Where one element's scale and zero point are, if it has them.
struct Quantized {
  std::optional<Access> scale;
  std::optional<Access> zero_point;

  // (stored - zero point) scale, and its inverse. Both keep the type of their operand.
  Expr decode(const Plan& plan, Stage& stage, Expr stored) const;
  Expr encode(const Plan& plan, Stage& stage, Expr value) const;
};

// Adds them to the plan. Throws where the mask or the groups do not suit the tensor.
Quantized quantization_of(const Attributes& attributes, const Operand& operand, const std::vector<Index>& at,
                          Plan& plan);

// The checks that need no tensor.
void check_quantization(const Attributes& attributes);
void require_quantization_used(const Attributes& attributes, const Plan& plan);

// Whether an argument is some tensor's scales or zero points.
constexpr bool is_quantization_arg(Arg arg) { return arg >= scales_arg(Arg::src); }

}  // namespace primjit::detail
