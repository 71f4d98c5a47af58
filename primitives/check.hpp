#pragma once

#include <primjit/unstable.hpp>

#include <functional>
#include <vector>

#include "jit/plan.hpp"
#include "primitives/check_interval.hpp"

namespace primjit::detail {

// Calls run(), which should carry out the plan on `buffers`, and judges what it leaves in the outputs.
// There is a buffer for each tensor; those of scratch tensors are not used.
unstable::CheckReport check_run(const Plan& plan, const std::vector<void*>& buffers,
                                const std::function<void()>& run, Additions additions = Additions::rounded);
// The same for an implementation of a plan that has loops or may be fused.
unstable::CheckReport check_by_rerun(const Plan& plan, const PrimitiveDesc& desc,
                                     const std::vector<void*>& buffers, const std::function<void()>& run);

}  // namespace primjit::detail
