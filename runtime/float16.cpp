#include <primjit/types.hpp>

#include <algorithm>
#include <bit>

// Integer code throughout, so that the caller's rounding and flush-to-zero modes have no say.
namespace primjit {
namespace {

// To a 16-bit format with this many stored fraction bits.
std::uint16_t narrow(double value, int fraction_bits) {
  constexpr int wide_fraction_bits = 52;
  constexpr std::uint64_t one = 1;
  const auto wide = std::bit_cast<std::uint64_t>(value);
  const std::uint64_t sign = (wide >> 48) & 0x8000;
  const std::uint64_t fraction = wide & ((one << wide_fraction_bits) - 1);
  const auto wide_exponent = static_cast<int>((wide >> wide_fraction_bits) & 0x7ff);
  const std::uint64_t infinity = 0x8000 - (one << fraction_bits);
  int dropped = wide_fraction_bits - fraction_bits;

  if (wide_exponent == 0x7ff && fraction != 0) {
    const std::uint64_t quiet = one << (fraction_bits - 1);
    return static_cast<std::uint16_t>(sign | infinity | quiet | (fraction >> dropped));
  }

  const int bias = (1 << (14 - fraction_bits)) - 1;
  int exponent = wide_exponent - 1023 + bias;
  if (exponent < 1) {
    dropped = std::min(dropped + 1 - exponent, 63);
    exponent = 1;
  }
  const std::uint64_t significand = fraction | (one << wide_fraction_bits);
  const std::uint64_t odd = (significand >> dropped) & 1;
  const std::uint64_t rounded = (significand + (one << (dropped - 1)) - 1 + odd) >> dropped;
  // The leading 1 of a normal number, and a carry out of the rounding, add to the exponent.
  const std::uint64_t magnitude = (static_cast<std::uint64_t>(exponent - 1) << fraction_bits) + rounded;
  return static_cast<std::uint16_t>(sign | std::min(magnitude, infinity));
}

}  // namespace

half::half(double value) : bits(narrow(value, 10)) {}
bfloat16::bfloat16(double value) : bits(narrow(value, 7)) {}

half::operator float() const {
  constexpr std::uint32_t bias_difference = 127 - 15;
  const std::uint32_t sign = (bits & 0x8000U) << 16;
  const std::uint32_t magnitude = bits & 0x7fffU;
  if (magnitude == 0) return std::bit_cast<float>(sign);
  if (magnitude >= 0x7c00) return std::bit_cast<float>(sign | 0x7f800000U | (magnitude << 13));
  // A subnormal moves up until its leading 1 is the lowest bit of the exponent.
  const int shift = std::max(0, std::countl_zero(magnitude) - 21);
  return std::bit_cast<float>(sign | ((magnitude << (13 + shift)) + ((bias_difference - shift) << 23)));
}

bfloat16::operator float() const { return std::bit_cast<float>(std::uint32_t{bits} << 16); }

}  // namespace primjit
