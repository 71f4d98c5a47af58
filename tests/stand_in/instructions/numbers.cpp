#include "instructions/numbers.hpp"

#include <algorithm>
#include <cmath>

namespace stand_in {
namespace {

struct Format {
  explicit Format(Type type) {
    if (type.kind == Type::bfloat) {
      fraction = 7;
    } else if (type.kind == Type::tf32) {
      fraction = 10;
      padding = 13;
    } else if (type.bits != 32) {
      exponent = type.bits == 16 ? 5 : 11;
      fraction = type.bits == 16 ? 10 : 52;
    }
  }

  Word infinity() const { return ((Word{1} << exponent) - 1) << fraction; }
  Word with_sign(bool negative, Word bits) const {
    return (Word{negative} << (exponent + fraction) | bits) << padding;
  }

  int exponent = 8, fraction = 23, padding = 0;
};

// Rounds magnitude * 2^scale.
Word round_to(const Format& format, bool negative, Word magnitude, int scale, Rounding rounding,
              bool finite) {
  if (magnitude == 0) return format.with_sign(negative, 0);
  const int least = 2 - (1 << (format.exponent - 1));
  const int exponent = std::max(63 - std::countl_zero(magnitude) + scale, least);
  const int dropped = std::min(exponent - format.fraction - scale, 127);
  const bool outward = rounding == (negative ? Rounding::down : Rounding::up);
  const bool nearest = rounding == Rounding::nearest_even || rounding == Rounding::nearest_away;

  Word kept = dropped <= 0 ? magnitude << -dropped : static_cast<Word>(__uint128_t{magnitude} >> dropped);
  if (dropped > 0) {
    const __uint128_t half = __uint128_t{1} << (dropped - 1), rest = magnitude & (2 * half - 1);
    const bool tie_up = rounding == Rounding::nearest_away || (kept & 1);
    kept += nearest ? rest > half || (rest == half && tie_up) : outward && rest != 0;
  }
  // The leading one of a normal number adds 1 to the exponent field, and so does a carry.
  const Word bits = (static_cast<Word>(exponent - least) << format.fraction) + kept;
  const Word limit = format.infinity() - (finite || !(nearest || outward));
  return format.with_sign(negative, std::min(bits, limit));
}

}  // namespace

Word encode(double value, Type type, Rounding rounding, bool finite) {
  if (type == f64) return bits_of(value);
  const Format format(type);
  const bool negative = std::signbit(value);
  if (std::isnan(value)) return format.with_sign(false, (Word{1} << (format.exponent + format.fraction)) - 1);
  if (std::isinf(value)) return format.with_sign(negative, format.infinity() - finite);
  const int field = bits_of(value) >> 52 & 0x7ff;
  const Word magnitude = (bits_of(value) & ((Word{1} << 52) - 1)) | Word{field != 0} << 52;
  return round_to(format, negative, magnitude, std::max(field, 1) - 1075, rounding, finite);
}

Word encode_integer(bool negative, Word magnitude, Type type, Rounding rounding) {
  return round_to(Format(type), negative, magnitude, 0, rounding, false);
}

}  // namespace stand_in
