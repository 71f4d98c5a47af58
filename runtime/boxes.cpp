#include "runtime/boxes.hpp"

#include "runtime/arithmetic.hpp"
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

void copy_run(const unsigned char* from, const Buffer& to, int64_t first, int64_t count) {
  if (to.bits > 4) {
    std::memcpy(to.bytes + first * (to.bits / 8), from + first * (to.bits / 8), count * (to.bits / 8));
    return;
  }
  for (int64_t i = first; i < first + count; ++i) {
    const int mask = i % 2 == 0 ? 0x0f : 0xf0;
    to.bytes[i / 2] = (to.bytes[i / 2] & ~mask) | (from[i / 2] & mask);
  }
}

// Calls visit(first, count) for each stretch of neighbours in a box.
template <class Visit> void for_each_run(int64_t first, std::span<const Digit> box, const Visit& visit) {
  if (box.empty()) return visit(first, 1);
  const Digit outer = box.back();
  if (box.size() == 1 && outer.stride == 1) return visit(first, outer.size);
  for (int64_t i = 0; i < outer.size; ++i)
    for_each_run(first + i * outer.stride, box.first(box.size() - 1), visit);
}

// The digits that move, of every dimension but one.
Digits digits_without(const MemoryDesc& desc, std::size_t dim) {
  Digits free;
  for (std::size_t other = 0; other < desc.rank(); ++other) {
    const Digits digits = other == dim ? Digits() : digits_of(desc, other);
    for (const Digit& digit : digits.all()) {
      if (digit.stride != 0) free.append(digit);
    }
  }
  return free;
}

// An index is past the last one when some digit is greater and those above it are the same. That
// gives one box for each digit, in which the digits below it and the other dimensions are free.
void visit_past_the_end(const MemoryDesc& desc, std::size_t dim,
                        const std::function<void(const OffsetBox&)>& visit) {
  Digits free = digits_without(desc, dim);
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
      visit({above + (value + 1) * digit.stride, box.by_stride()});
    }
    free.append(digit);
  }
}

}  // namespace

OffsetBox box_of(const MemoryDesc& desc) {
  return {desc.layout().offset, digits_without(desc, desc.rank()).by_stride()};
}

void for_each_padding_box(const MemoryDesc& desc, const std::function<void(const OffsetBox&)>& visit) {
  if (!has_padding(desc) || desc.element_count() == 0) return;
  for (std::size_t dim = 0; dim < desc.rank(); ++dim) {
    if (desc.dims()[dim] % block_of(desc.layout(), dim) != 0) visit_past_the_end(desc, dim, visit);
  }
}

void zero_padding(const MemoryDesc& desc, void* handle) {
  if (handle == nullptr) return;
  const Buffer buffer{static_cast<unsigned char*>(handle), bits_of(desc.type())};
  for_each_padding_box(desc, [&buffer](const OffsetBox& box) {
    for_each_run(box.first, box.digits.all(),
                 [&](int64_t first, int64_t count) { zero_run(buffer, first, count); });
  });
}

void copy_elements(const MemoryDesc& desc, const void* from, void* to) {
  const Buffer buffer{static_cast<unsigned char*>(to), bits_of(desc.type())};
  const OffsetBox box = box_of(desc);
  for_each_run(box.first, box.digits.all(), [&](int64_t first, int64_t count) {
    copy_run(static_cast<const unsigned char*>(from), buffer, first, count);
  });
}

}  // namespace primjit::detail
