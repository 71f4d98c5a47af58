#include "runtime/digits.hpp"

#include "runtime/arithmetic.hpp"

#include <algorithm>

namespace primjit::detail {

void Digits::append(Digit digit) {
  if (digit.size == 1) return;
  if (count_ > 0) {
    Digit& last = digits_[count_ - 1];
    if (last.size * last.stride == digit.stride) {
      last.size *= digit.size;
      return;
    }
  }
  digits_[count_++] = digit;
}

void Digits::append(const MemoryDesc& desc, std::size_t dim) {
  const Layout& layout = desc.layout();
  int64_t rest = desc.dims()[dim];
  int64_t stride = 1;
  for (std::size_t b = layout.block_dims.size(); b-- > 0;) {
    const int64_t size = layout.block_sizes[b];
    if (layout.block_dims[b] == static_cast<int64_t>(dim)) {
      append({size, stride});
      rest = ceil_div(rest, size);
    }
    stride *= size;
  }
  append({rest, layout.strides[dim]});
}

Digits Digits::by_stride() const {
  auto sorted = digits_;
  const std::span used(sorted.data(), count_);
  std::sort(used.begin(), used.end(), [](const Digit& a, const Digit& b) { return a.stride < b.stride; });
  Digits result;
  for (const Digit& digit : used) result.append(digit);
  return result;
}

bool Digits::nested() const {
  int64_t last_offset = 0;
  for (const Digit& digit : all()) {
    if (digit.stride <= last_offset) return false;
    last_offset += (digit.size - 1) * digit.stride;
  }
  return true;
}

Digits digits_of(const MemoryDesc& desc, std::size_t dim) {
  Digits digits;
  digits.append(desc, dim);
  return digits;
}

Digits digits_of(const MemoryDesc& desc) {
  Digits digits;
  for (std::size_t dim = desc.rank(); dim-- > 0;) digits.append(desc, dim);
  return digits;
}

}  // namespace primjit::detail
