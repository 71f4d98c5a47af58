#pragma once

#include <array>
#include <cstdint>

namespace stand_in {

// The stand-in's own contents for the 128 opaque bytes of a CUtensorMap.
struct TensorMap {
  static constexpr std::uint64_t valid_mark = 0x7061'6d72'6f73'6e74;
  static constexpr unsigned max_rank = 5;

  std::uint64_t mark;
  std::uint64_t address;
  std::array<std::uint64_t, max_rank> dims;
  std::array<std::uint64_t, max_rank> strides;  // In bytes; the first is the size of an element.
  std::array<std::uint16_t, max_rank> box;
  std::array<std::uint8_t, max_rank> steps;
  std::uint8_t rank;
  std::uint8_t swizzle_bytes;  // 16 for none.
  bool rounds_to_tf32;
};
static_assert(sizeof(TensorMap) <= 128);

// Permutes the 16-byte chunks within a span of 32, 64 or 128 bytes by the address's bits from 7 up.
// The pattern belongs to the shared address, not to the offset within a tile.
constexpr std::uint32_t swizzle(std::uint32_t address, std::uint32_t span) {
  return address ^ (address >> 3 & (span - 16));
}

}  // namespace stand_in
