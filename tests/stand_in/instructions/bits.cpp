// Logic, shifts and bit fields.
#include <algorithm>

#include "instructions/lanewise.hpp"

namespace stand_in {
namespace {

Word low_bits(Word count) { return count >= 64 ? ~Word{0} : (Word{1} << count) - 1; }

// A count beyond the width shifts everything out.
Action shift(Decoder& in, bool left) {
  const Type type = in.take_type();
  const auto extend = type.extender();
  if (left) return binary(in, type, [](Word x, std::uint32_t count) { return count < 64 ? x << count : 0; });
  if (type.is_signed()) {
    return binary(in, type, [=](Word x, std::uint32_t count) {
      return static_cast<std::int64_t>(extend(x)) >> std::min(count, 63u);
    });
  }
  return binary(in, type, [=](Word x, std::uint32_t count) { return count < 64 ? extend(x) >> count : 0; });
}

Action funnel_shift(Decoder& in) {
  const bool left = in.expect_any({"l", "r"}) == "l", clamp = in.expect_any({"clamp", "wrap"}) == "clamp";
  in.expect("b32");
  return ternary(in, b32, [=](std::uint32_t low, Word high, std::uint32_t count) {
    count = clamp ? std::min(count, 32u) : count % 32;
    return (high << 32 | low) >> (left ? 32 - count : count);
  });
}

Action extract_field(Decoder& in) {
  const Type type = in.take_type();
  return ternary(in, type, [=](Word x, std::uint8_t start, std::uint8_t length) -> Word {
    if (length == 0) return 0;
    const unsigned inside = start >= type.bits ? 0 : std::min<unsigned>(length, type.bits - start);
    const bool negative = type.is_signed() && (x >> (std::min<unsigned>(start + length, type.bits) - 1) & 1);
    return (x >> start % 64 & low_bits(inside)) | (negative ? ~low_bits(inside) : 0);
  });
}

Action insert_field(Decoder& in) {
  const Type type = in.take_type();
  const auto insert = [](Word field, Word x, std::uint8_t start, std::uint8_t length) {
    if (start >= 64) return x;
    const Word mask = low_bits(length) << start;
    return (x & ~mask) | (field << start & mask);
  };
  return lanewise(in.target(0), insert, in.source(1, type), in.source(2, type), in.source(3, b32),
                  in.source(4, b32));
}

Action permute(Decoder& in) {
  in.expect("b32");
  return ternary(in, b32, [](std::uint32_t low, Word high, Word selectors) {
    Word result = 0;
    for (int i = 0; i < 4; ++i, selectors >>= 4) {
      const Word byte = (high << 32 | low) >> (selectors & 7) * 8 & 0xff;
      result |= (selectors & 8 ? (byte >> 7) * 0xff : byte) << 8 * i;
    }
    return result;
  });
}

Action look_up(Decoder& in) {
  in.expect("b32");
  return ternary(in, b32, [table = in.literal(4)](Word a, Word b, Word c) {
    Word result = 0;
    for (int i = 0; i < 8; ++i) {
      if (table >> i & 1) result |= (i & 4 ? a : ~a) & (i & 2 ? b : ~b) & (i & 1 ? c : ~c);
    }
    return result;
  });
}

Action find_top_bit(Decoder& in) {
  const bool as_shift = in.take("shiftamt");
  const Type type = in.take_type();
  return unary(in, type, [=](Word x) -> Word {
    if (type.is_signed() && (x >> (type.bits - 1) & 1)) x = ~x;
    const unsigned width = std::bit_width(x & type.mask());
    return width == 0 ? poison : as_shift ? type.bits - width : width - 1;
  });
}

Action count_or_reverse(Decoder& in) {
  const Type type = in.take_type();
  const Word mask = type.mask();
  if (in.opcode() == "popc") return unary(in, type, [=](Word x) { return std::popcount(x & mask); });
  if (in.opcode() == "clz")
    return unary(in, type, [=](Word x) { return type.bits - std::bit_width(x & mask); });
  return unary(in, type, [=](Word x) {
    Word reversed = 0;
    for (unsigned i = 0; i < type.bits; ++i) reversed = reversed << 1 | (x >> i & 1);
    return reversed;
  });
}

}  // namespace

Action decode_bits(Decoder& in) {
  const std::string_view opcode = in.opcode();
  if (opcode == "and") return binary(in, in.take_type(), std::bit_and<Word>());
  if (opcode == "or") return binary(in, in.take_type(), std::bit_or<Word>());
  if (opcode == "xor") return binary(in, in.take_type(), std::bit_xor<Word>());
  if (opcode == "not") return unary(in, in.take_type(), std::bit_not<Word>());
  if (opcode == "shl" || opcode == "shr") return shift(in, opcode == "shl");
  if (opcode == "shf") return funnel_shift(in);
  if (opcode == "bfe") return extract_field(in);
  if (opcode == "bfi") return insert_field(in);
  if (opcode == "prmt") return permute(in);
  if (opcode == "lop3") return look_up(in);
  if (opcode == "bfind") return find_top_bit(in);
  if (opcode == "popc" || opcode == "clz" || opcode == "brev") return count_or_reverse(in);
  return {};
}

}  // namespace stand_in
