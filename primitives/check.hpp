#pragma once

#include <primjit/unstable.hpp>

#include <functional>
#include <vector>

#include "jit/plan.hpp"

namespace primjit::detail {

// Calls run(), which should carry out the plan on `buffers`, and judges what it leaves in the outputs.
// There is a buffer for each tensor; those of scratch tensors are not used.
unstable::CheckReport check_run(const Plan& plan, const std::vector<void*>& buffers,
                                const std::function<void()>& run);

}  // namespace primjit::detail
