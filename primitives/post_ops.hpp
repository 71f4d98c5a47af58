#pragma once

#include "primitives/builder.hpp"

namespace primjit::detail {

// What the result for one element of dst becomes through the post-ops and the store mode.
Expr apply_post_ops(Builder& builder, const Attributes& attributes, const Operand& dst, const Indices& at,
                    const Expr& result);

// An integer result stays one if dst, every operand and every operation allow it.
DataType chain_type(const Attributes& attributes, DataType result, DataType dst);

}  // namespace primjit::detail
