#pragma once

#include <primjit/memory_desc.hpp>

// Each throws an Error for what is wrong. Past them, no arithmetic on a descriptor overflows.
namespace primjit::detail {

// No dimension is negative, and their product is within max_elements, taking 0 as 1.
void check_dims(const Dims& dims);

// The same for the dimensions rounded up to the layout's blocks, and the blocks themselves.
void check_blocks(const Dims& dims, const Layout& layout);

// `order` has each of 0 to rank - 1 once.
void check_order(const Dims& order, std::size_t rank);

// Everything, for a descriptor whose format is not undef.
void check_desc(const MemoryDesc& desc);

}  // namespace primjit::detail
