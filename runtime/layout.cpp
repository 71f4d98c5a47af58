#include "runtime/layout.hpp"

#include "runtime/arithmetic.hpp"
#include "runtime/digits.hpp"
#include "runtime/validation.hpp"

#include <algorithm>
#include <numeric>

namespace primjit::detail {

int64_t block_of(const Layout& layout, std::size_t dim) {
  int64_t block = 1;
  for (std::size_t b = 0; b < layout.block_dims.size(); ++b) {
    if (layout.block_dims[b] == static_cast<int64_t>(dim)) block *= layout.block_sizes[b];
  }
  return block;
}

int64_t offset_along(const Layout& layout, std::size_t dim, int64_t i) {
  int64_t offset = 0;
  int64_t stride = 1;
  for (std::size_t b = layout.block_dims.size(); b-- > 0;) {
    const int64_t size = layout.block_sizes[b];
    if (layout.block_dims[b] == static_cast<int64_t>(dim)) {
      offset += i % size * stride;
      i /= size;
    }
    stride *= size;
  }
  return offset + i * layout.strides[dim];
}

Dims stride_order(const MemoryDesc& desc) {
  const Dims& strides = desc.layout().strides;
  Dims order = Dims::filled(desc.rank(), 0);
  std::iota(order.begin(), order.end(), 0);
  if (strides.empty()) return order;
  std::sort(order.begin(), order.end(),
            [&](int64_t a, int64_t b) { return strides[a] != strides[b] ? strides[a] > strides[b] : a < b; });
  return order;
}

MemoryDesc dense_desc(const Dims& dims, DataType type, const Dims& order, const Dims& block_dims,
                      const Dims& block_sizes, Format format) {
  Layout layout{format, Dims::filled(dims.size(), 0), block_dims, block_sizes};
  check_blocks(dims, layout);
  check_order(order, dims.size());
  int64_t stride = 1;
  for (const int64_t size : block_sizes) stride *= size;
  for (std::size_t i = order.size(); i-- > 0;) {
    const auto dim = static_cast<std::size_t>(order[i]);
    layout.strides[dim] = stride;
    stride *= ceil_div(std::max<int64_t>(dims[dim], 1), block_of(layout, dim));
  }
  return MemoryDesc::from_layout(dims, type, layout);
}

bool overlaps_itself(const MemoryDesc& desc) {
  return desc.size_bytes() != 0 && !digits_of(desc).by_stride().nested();
}

bool has_padding(const MemoryDesc& desc) {
  const Layout& layout = desc.layout();
  return std::any_of(layout.block_dims.begin(), layout.block_dims.end(),
                     [&](int64_t dim) { return desc.dims()[dim] % block_of(layout, dim) != 0; });
}

}  // namespace primjit::detail
