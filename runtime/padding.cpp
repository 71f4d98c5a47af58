#include "runtime/arithmetic.hpp"
#include "runtime/digits.hpp"
#include "runtime/layout.hpp"

#include <cstring>

namespace primjit::detail {
namespace {

struct Buffer {
  unsigned char* bytes;
  int bits;
};

void zero_run(const Buffer& buffer, int64_t first, int64_t count) {
  if (buffer.bits == 4) {
    for (int64_t i = first; i < first + count; ++i) {
      const int mask = i % 2 == 0 ? 0x0f : 0xf0;
      if ((buffer.bytes[i / 2] & mask) != 0) buffer.bytes[i / 2] &= ~mask;
    }
    return;
  }
  unsigned char* run = buffer.bytes + first * (buffer.bits / 8);
  const int64_t size = count * (buffer.bits / 8);
  // All are zero when the first is and each equals the next.
  if (run[0] != 0 || std::memcmp(run, run + 1, size - 1) != 0) std::memset(run, 0, size);
}

// `box` has its smallest stride first.
void zero_box(const Buffer& buffer, int64_t first, std::span<const Digit> box) {
  if (box.empty()) return zero_run(buffer, first, 1);
  const Digit outer = box.back();
  if (box.size() == 1 && outer.stride == 1) return zero_run(buffer, first, outer.size);
  for (int64_t i = 0; i < outer.size; ++i)
    zero_box(buffer, first + i * outer.stride, box.first(box.size() - 1));
}

// An index is past the last one when some digit is greater and those above it are the same. That
// gives one box for each digit, in which the digits below it and the other dimensions are free.
void zero_past_the_end(const Buffer& buffer, const MemoryDesc& desc, std::size_t dim) {
  Digits free;
  for (std::size_t other = 0; other < desc.rank(); ++other) {
    const Digits digits = other == dim ? Digits() : digits_of(desc, other);
    for (const Digit& digit : digits.all()) {
      if (digit.stride != 0) free.append(digit);
    }
  }
  int64_t last = desc.dims()[dim] - 1;
  int64_t above = desc.layout().offset + offset_along(desc.layout(), dim, last);
  const Digits digits = digits_of(desc, dim);
  for (const Digit& digit : digits.all()) {
    const int64_t value = last % digit.size;
    last /= digit.size;
    above -= value * digit.stride;
    if (value + 1 < digit.size) {
      Digits box = free;
      box.append({digit.size - value - 1, digit.stride});
      zero_box(buffer, above + (value + 1) * digit.stride, box.by_stride().all());
    }
    free.append(digit);
  }
}

}  // namespace

void zero_padding(const MemoryDesc& desc, void* handle) {
  if (handle == nullptr || !has_padding(desc) || desc.element_count() == 0) return;
  const Buffer buffer{static_cast<unsigned char*>(handle), bits_of(desc.type())};
  for (std::size_t dim = 0; dim < desc.rank(); ++dim) {
    if (desc.dims()[dim] % block_of(desc.layout(), dim) != 0) zero_past_the_end(buffer, desc, dim);
  }
}

}  // namespace primjit::detail
