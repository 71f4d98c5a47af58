#pragma once

#include "bench/problem/problem.hpp"

#include <primjit/primitive_desc.hpp>

#include <cstddef>
#include <functional>
#include <vector>

namespace primjit::bench {

/// Throws Error unless the memory that is free can hold the arguments and the scratch.
void require_memory(const PrimitiveDesc& desc);

/// A tensor of random values, which depend on the argument and the index but not on the layout.
/// None is zero but half of a condition's, and weights are scaled so that results stay near 1.
Memory random_memory(const Request& request, Arg arg, const MemoryDesc& desc);

/// Everything that a call needs, dst and the scratchpad too.
std::vector<Argument> random_arguments(const Request& request, const PrimitiveDesc& desc);

const Memory& memory_of(const std::vector<Argument>& arguments, Arg arg);

/// A function that puts back what `dst` holds now, or none if the request never reads dst.
/// Without it, repeated calls would drive dst to infinities or subnormals.
std::function<void()> dst_restorer(const Request& request, void* dst, std::size_t bytes);

}  // namespace primjit::bench
