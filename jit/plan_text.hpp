#pragma once

#include <string>

#include "jit/plan.hpp"

namespace primjit::detail {

// A plan for people to read. Parallel axes are i0, i1, ..., and reduction axes k2, k3, ..., by their
// positions.
std::string plan_text(const Plan& plan);

}  // namespace primjit::detail
