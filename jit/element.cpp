#include "jit/element.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <type_traits>

namespace primjit::detail {
namespace {

// Calls visit(T{}) with the C++ type that holds an element; a byte for bool and for two 4-bit ones.
template <class Visit> auto with_storage(DataType type, const Visit& visit) {
  switch (type) {
    case f32: return visit(float{});
    case f64: return visit(double{});
    case f16: return visit(half{});
    case bf16: return visit(bfloat16{});
    case s8: return visit(std::int8_t{});
    case s16: return visit(std::int16_t{});
    case u16: return visit(std::uint16_t{});
    case s32: return visit(std::int32_t{});
    case u32: return visit(std::uint32_t{});
    case s64: return visit(std::int64_t{});
    case u64: return visit(std::uint64_t{});
    default: return visit(std::uint8_t{});
  }
}

// Of the two doubles around a 64-bit integer, the one with an odd last bit: rounding that to a
// shorter type gives what rounding the integer itself would.
double round_to_odd(Scalar x) {
  const auto nearest = static_cast<double>(x);
  if (nearest == x || std::isnan(nearest) || (std::bit_cast<std::uint64_t>(nearest) & 1) != 0) return nearest;
  return std::nextafter(nearest, x > nearest ? HUGE_VAL : -HUGE_VAL);
}

bool is_nibble(DataType type) { return type == s4 || type == u4; }

}  // namespace

Scalar convert(Scalar x, DataType type) {
  switch (type) {
    case f32: return static_cast<float>(x);
    case f64: return static_cast<double>(x);
    case f16: return static_cast<float>(half(round_to_odd(x)));
    case bf16: return static_cast<float>(bfloat16(round_to_odd(x)));
    case boolean: return std::abs(x) > 0 ? 1 : 0;
    // Adding 0 turns -0 into 0, the only one that integers have.
    default: return std::isnan(x) ? 0 : std::clamp(std::rint(x), lowest(type), highest(type)) + 0;
  }
}

Scalar read_element(const void* buffer, std::int64_t offset, DataType type) {
  const auto* bytes = static_cast<const std::uint8_t*>(buffer);
  if (type == boolean) return bytes[offset] != 0 ? 1 : 0;
  if (is_nibble(type)) {
    const int nibble = bytes[offset / 2] >> (offset % 2 * 4) & 15;
    return type == s4 && nibble > 7 ? nibble - 16 : nibble;
  }
  return with_storage(type, [&](auto element) {
    std::memcpy(&element, bytes + offset * sizeof element, sizeof element);
    return static_cast<Scalar>(+element);
  });
}

void write_element(void* buffer, std::int64_t offset, DataType type, Scalar value) {
  auto* bytes = static_cast<std::uint8_t*>(buffer);
  value = convert(value, type);
  if (is_nibble(type)) {
    const auto position = offset % 2 * 4;
    bytes[offset / 2] = (bytes[offset / 2] & ~(15 << position)) | (static_cast<int>(value) & 15) << position;
    return;
  }
  with_storage(type, [&]<class T>(T element) {
    element = static_cast<T>(static_cast<std::conditional_t<std::is_class_v<T>, double, Scalar>>(value));
    std::memcpy(bytes + offset * sizeof element, &element, sizeof element);
  });
}

}  // namespace primjit::detail
