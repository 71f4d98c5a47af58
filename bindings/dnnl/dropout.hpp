#pragma once

#include "bindings/dnnl/arguments.hpp"

// oneDNN's dropout is two post-ops of ours: a product with 1 / (1 - p), and a select by a mask. The mask is
// drawn here and not in the library, because it has to be the one that oneDNN would draw from the same seed.
namespace primjit::dnnl {

// In place of DNNL_ARG_*, for the operands of those post-ops that no caller gives.
inline constexpr int dropout_factor_id = -1;
inline constexpr int dropout_own_mask_id = -2;

// Fills the mask and `factor`, and points the handles of the slots to them.
void draw_dropout(const Translation& translation, Args args, std::span<void*> handles, float& factor);

}  // namespace primjit::dnnl
