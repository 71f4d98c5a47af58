#pragma once

#include "measure/request.hpp"

#include <primjit/memory.hpp>

namespace primjit::measure {

/// Whether it is a product of bytes whose source takes all values of its type, and whose weights all of
/// `weight_bits`. Not where nothing would keep such sums within the range of dst.
bool fills_its_bytes(const Request& request);

/// A tensor of random values, which depend on the argument and the index but not on the layout. None is
/// zero but half of a condition's or a bool's, and some of the bytes above. Weights or their scales keep
/// results near 1, or well within an integer dst. Variances, scales, zero points and the source of a
/// logarithm, root or power are positive.
Memory random_memory(const Request& request, Arg arg, const MemoryDesc& desc);

}  // namespace primjit::measure
