#pragma once

#include "bench/problem/problem.hpp"

#include <primjit/memory.hpp>

namespace primjit::bench {

/// A tensor of random values, which depend on the argument and the index but not on the layout. None is
/// zero but half of a condition's or a bool's. Weights are scaled so that results stay near 1. Variances,
/// scales, zero points and the source of a logarithm, root or power are positive.
Memory random_memory(const Request& request, Arg arg, const MemoryDesc& desc);

}  // namespace primjit::bench
