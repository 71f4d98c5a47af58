#pragma once

#include <primjit/memory_desc.hpp>

#include <cstdint>

// What the library knows of layouts beyond the public API. Unlike MemoryDesc's own functions these
// see through Format::packed, whose fields describe an ordinary blocked layout.
namespace primjit::detail {

// The product of the inner blocks of dimension `dim`: 1 when it has none.
std::int64_t block_of(const Layout& layout, std::size_t dim);

// What index `i` of dimension `dim` adds to an element's offset. Layout::offset is not included.
std::int64_t offset_along(const Layout& layout, std::size_t dim, std::int64_t i);

// The dimensions from the largest stride to the smallest; equal strides keep their logical order.
Dims stride_order(const MemoryDesc& desc);

// A layout without gaps that has its dimensions in `order`, outermost first, around the blocks.
MemoryDesc dense_desc(const Dims& dims, DataType type, const Dims& order, const Dims& block_dims = {},
                      const Dims& block_sizes = {}, Format format = Format::strided);

// Whether two indices may share an element, which an output must not allow.
bool overlaps_itself(const MemoryDesc& desc);

// The byte that holds the first element, from the data handle.
inline std::size_t first_byte(const MemoryDesc& desc) {
  return desc.layout().offset * bits_of(desc.type()) / 8;
}

// Whether some block reaches past its dimension.
bool has_padding(const MemoryDesc& desc);

// Zeroes the padding of a blocked layout, writing only what is not zero yet. Allocates nothing.
void zero_padding(const MemoryDesc& desc, void* handle);

}  // namespace primjit::detail
