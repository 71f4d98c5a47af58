// Floating-point formats.
#pragma once

#include <bit>
#include <cstdint>

#include "machine/kernel.hpp"

namespace stand_in {

enum class Rounding { nearest_even, toward_zero, down, up, nearest_away };

inline float as_float(Word bits) { return std::bit_cast<float>(static_cast<std::uint32_t>(bits)); }
inline double as_double(Word bits) { return std::bit_cast<double>(bits); }

// Single-precision instructions give one NaN, whatever their inputs.
inline Word bits_of(float value) { return value != value ? 0x7fffffff : std::bit_cast<std::uint32_t>(value); }
inline Word bits_of(double value) { return std::bit_cast<Word>(value); }

inline float half_to_float(Word bits) {
  const Word sign = (bits & 0x8000) << 16, rest = (bits & 0x7fff) << 13;
  if (rest >= 0x7c00 << 13) return as_float(sign | rest | 0x7f800000);
  if (rest >= 0x0400 << 13) return as_float(sign | (rest + (112 << 23)));
  return static_cast<float>(bits & 0x3ff) * (sign ? -0x1p-24f : 0x1p-24f);
}

// A single-precision subnormal becomes a zero of its sign.
inline Word flush(Word bits) { return (bits & 0x7f800000) == 0 ? bits & 0x80000000 : bits; }

// One element, exactly. tf32 ignores its low 13 bits.
inline double value_of(Word bits, Type type) {
  if (type.kind == Type::bfloat) return as_float(bits << 16);
  if (type.kind == Type::tf32) return as_float(bits & 0xffffe000);
  return type.bits == 64 ? as_double(bits) : type.bits == 32 ? as_float(bits) : half_to_float(bits);
}

// One element, rounded once. With `finite`, what would be infinite is the largest number instead.
Word encode(double value, Type type, Rounding rounding, bool finite = false);
Word encode_integer(bool negative, Word magnitude, Type type, Rounding rounding);

}  // namespace stand_in
