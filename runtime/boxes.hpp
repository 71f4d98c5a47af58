#pragma once

#include <functional>

#include "runtime/digits.hpp"

// The places of a tensor, or of its padding, as boxes of offsets.
namespace primjit::detail {

// Every offset that is `first` plus a multiple of each digit's stride. The smallest stride comes first.
struct OffsetBox {
  std::int64_t first = 0;
  Digits digits = {};
};

// The elements of a tensor that has some, with its padding.
OffsetBox box_of(const MemoryDesc& desc);

// Together the boxes hold all of the padding and no element.
void for_each_padding_box(const MemoryDesc& desc, const std::function<void(const OffsetBox&)>& visit);

// Copies box_of(desc) between two buffers of that layout, on the host.
void copy_elements(const MemoryDesc& desc, const void* from, void* to);

}  // namespace primjit::detail
