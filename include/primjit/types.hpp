#pragma once

#include <primjit/export.h>

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace primjit {

/// The type of a tensor's elements. s4 and u4 hold two elements in a byte, the first in its low half.
enum class DataType { undef, f32, f64, f16, bf16, s8, u8, s16, u16, s32, u32, s64, u64, boolean, s4, u4 };
using enum DataType;

/// The functions on types throw for a value outside the enum and, to_string apart, for undef.
PRIMJIT_API int bits_of(DataType type);
/// The bytes that `count` elements take, rounded up.
PRIMJIT_API std::size_t size_of(DataType type, std::size_t count = 1);
/// "f32", "bool", ... The text is static and ends in a null character.
PRIMJIT_API std::string_view to_string(DataType type);
/// The inverse of to_string. Throws for an unknown name, listing the known ones.
PRIMJIT_API DataType parse_data_type(std::string_view name);
/// The lowest and highest finite values. A long double holds every 64-bit integer exactly.
PRIMJIT_API long double lowest(DataType type);
PRIMJIT_API long double highest(DataType type);
/// True for the four floating-point types, which also have NaN.
PRIMJIT_API bool has_infinity(DataType type);

/// IEEE binary16. It converts to float implicitly, so arithmetic, also mixed, is done in f32.
struct PRIMJIT_API half {
  std::uint16_t bits = 0;

  half() = default;
  /// Rounds once, to nearest even, whatever the caller's rounding mode.
  explicit half(double value);
  operator float() const;
};

/// The upper half of an f32, with the same conversions as `half`.
struct PRIMJIT_API bfloat16 {
  std::uint16_t bits = 0;

  bfloat16() = default;
  explicit bfloat16(double value);
  operator float() const;
};

constexpr bool is_nan(half x) { return (x.bits & 0x7fff) > 0x7c00; }
constexpr bool is_inf(half x) { return (x.bits & 0x7fff) == 0x7c00; }
constexpr bool is_nan(bfloat16 x) { return (x.bits & 0x7fff) > 0x7f80; }
constexpr bool is_inf(bfloat16 x) { return (x.bits & 0x7fff) == 0x7f80; }

/// The DataType of a C++ type, or undef where there is none.
template <class T> inline constexpr DataType data_type_of = undef;
template <class T> inline constexpr DataType data_type_of<const T> = data_type_of<T>;
template <> inline constexpr DataType data_type_of<float> = f32;
template <> inline constexpr DataType data_type_of<double> = f64;
template <> inline constexpr DataType data_type_of<half> = f16;
template <> inline constexpr DataType data_type_of<bfloat16> = bf16;
template <> inline constexpr DataType data_type_of<std::int8_t> = s8;
template <> inline constexpr DataType data_type_of<std::uint8_t> = u8;
template <> inline constexpr DataType data_type_of<std::int16_t> = s16;
template <> inline constexpr DataType data_type_of<std::uint16_t> = u16;
template <> inline constexpr DataType data_type_of<std::int32_t> = s32;
template <> inline constexpr DataType data_type_of<std::uint32_t> = u32;
template <> inline constexpr DataType data_type_of<long> = s64;
template <> inline constexpr DataType data_type_of<unsigned long> = u64;
template <> inline constexpr DataType data_type_of<long long> = s64;
template <> inline constexpr DataType data_type_of<unsigned long long> = u64;
template <> inline constexpr DataType data_type_of<bool> = boolean;

}  // namespace primjit
