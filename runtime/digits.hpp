#pragma once

#include <primjit/memory_desc.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

// A layout writes each index as a number of mixed radix, a digit for each block and one for the rest,
// and gives every digit a stride. Size, equality, reshaping and padding all follow from the digits.
namespace primjit::detail {

struct Digit {
  std::int64_t size = 1;
  std::int64_t stride = 0;

  bool operator==(const Digit&) const = default;
};

// Least significant first, in a canonical form: no digit has size 1, and none merely continues the
// one before it. So two lists are equal exactly when they give the same offsets.
class Digits {
 public:
  void append(Digit digit);
  // The digits of one dimension, padding included. The tensor must have elements.
  void append(const MemoryDesc& desc, std::size_t dim);
  // The same set of offsets, with the smallest stride first.
  Digits by_stride() const;
  // Whether each digit steps over all those before it, so that no offset comes twice.
  bool nested() const;

  std::span<const Digit> all() const { return {digits_.data(), count_}; }
  bool operator==(const Digits& other) const = default;

 private:
  std::size_t count_ = 0;
  std::array<Digit, 2 * max_rank> digits_{};
};

Digits digits_of(const MemoryDesc& desc, std::size_t dim);
Digits digits_of(const MemoryDesc& desc);

}  // namespace primjit::detail
