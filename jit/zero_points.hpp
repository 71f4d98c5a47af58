#pragma once

#include "jit/plan.hpp"

namespace primjit::detail {

// For a contraction that sums in s32, with zero points that do not vary along the sum. Appends small stages
// that work out what the zero points add, and then the contraction of the factors as they are stored. Returns
// false for any other stage.
bool append_compensated(Plan& plan, const Stage& stage);

}  // namespace primjit::detail
