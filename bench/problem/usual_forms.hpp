#pragma once

#include "bench/problem/problem.hpp"

#include <vector>

namespace primjit::bench {

/// The same work as most callers would ask for it: in f32, without scales or zero points, with weights
/// that the primitive lays out, and with the other tensors all row-major, and then all channels-last.
std::vector<Problem> usual_forms(const Problem& problem);

}  // namespace primjit::bench
