#pragma once

#include <utility>
#include <vector>

#include "jit/plan.hpp"

// What a plan's structure says about the buffers that it may be given.
namespace primjit::detail {

// False for a tensor that is only a factor of sums without terms, such as gemm's A when alpha is 0.
bool needs_buffer(const Plan& plan, int tensor);

// The pairs of an argument and an output that must not have the same data handle. Views of one parent share
// a handle, so only tensors that start at the same element are known to overlap.
std::vector<std::pair<int, int>> pairs_kept_apart(const Plan& plan);

}  // namespace primjit::detail
