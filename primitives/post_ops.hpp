#pragma once

#include "primitives/builder.hpp"

namespace primjit::detail {

// What the result for one element of dst becomes through the post-ops and the store mode.
Number apply_post_ops(Builder& builder, const Attributes& attributes, const Operand& dst, const Indices& at,
                      const Number& result);

}  // namespace primjit::detail
