// Integer arithmetic.
#include <algorithm>
#include <cstdint>

#include "instructions/lanewise.hpp"

namespace stand_in {
namespace {

using Signed = std::int64_t;

Type integer_type(Decoder& in) {
  const Type type = in.take_type();
  if (type.kind != Type::signed_integer && type.kind != Type::unsigned_integer)
    in.refuse("needs an integer type");
  return type;
}

// For a subtraction, the carry flag is a borrow.
Action add_with_carry(Decoder& in, bool subtract, bool reads_carry) {
  const Type type = integer_type(in);
  return [=, writes_carry = in.take("cc"), carry = in.carry(), target = in.target(0), a = in.source(1, type),
          b = in.source(2, type)](Warp& warp, Mask lanes) {
    warp.each(lanes, [&](unsigned lane) {
      const __uint128_t left = warp[a][lane] & type.mask();
      const __uint128_t right = __uint128_t{warp[b][lane] & type.mask()} + (warp[carry][lane] & reads_carry);
      const __uint128_t result = subtract ? left - right : left + right;
      warp[target][lane] = result;
      if (writes_carry) warp[carry][lane] = result >> type.bits;
    });
  };
}

// The low 32 bits of the product of two 24-bit numbers.
Action multiply_24(Decoder& in) {
  in.expect("lo");
  const Type type = integer_type(in);
  return binary(in, type,
                [extend = Type{type.kind, 24}.extender()](Word a, Word b) { return extend(a) * extend(b); });
}

Action add(Decoder& in, bool subtract) {
  if (in.has("cc")) return add_with_carry(in, subtract, false);
  const Type type = integer_type(in);
  if (type == s32 && in.take("sat")) {
    return binary(in, type, [=, extend = type.extender()](Word a, Word b) {
      return std::clamp<Signed>(extend(a) + (subtract ? -extend(b) : extend(b)), INT32_MIN, INT32_MAX);
    });
  }
  return subtract ? binary(in, type, std::minus<Word>()) : binary(in, type, std::plus<Word>());
}

Action multiply(Decoder& in, bool accumulate) {
  const std::string_view part = in.expect_any({"lo", "hi", "wide"});
  const Type type = integer_type(in);
  const auto extend = type.extender();
  const auto with = [&](auto function) {
    const Row addend = accumulate ? in.source(3, type) : in.constant(0);
    return lanewise(in.target(0), function, in.source(1, type), in.source(2, type), addend);
  };
  if (part == "lo") return with([](Word a, Word b, Word c) { return a * b + c; });
  if (type.bits < 64) {
    const unsigned shift = part == "hi" ? type.bits : 0;
    return with([=](Word a, Word b, Word c) { return (extend(a) * extend(b) >> shift) + c; });
  }
  if (part == "wide") in.refuse("has no 128-bit result");
  if (!type.is_signed())
    return with([](Word a, Word b, Word c) -> Word { return (__uint128_t{a} * b >> 64) + c; });
  return with([](Signed a, Signed b, Word c) { return static_cast<Word>(__int128_t{a} * b >> 64) + c; });
}

// Division by zero gives an unspecified value, and no fault.
Action divide(Decoder& in, bool remainder) {
  const Type type = integer_type(in);
  return binary(in, type, [=, extend = type.extender()](Word a, Word b) -> Word {
    a = extend(a);
    b = extend(b);
    if (b == 0) return poison;
    if (!type.is_signed()) return remainder ? a % b : a / b;
    const auto x = static_cast<Signed>(a), y = static_cast<Signed>(b);
    if (y == -1) return remainder ? 0 : -a;
    return remainder ? x % y : x / y;
  });
}

Action extreme(Decoder& in, bool greatest) {
  const Type type = integer_type(in);
  const Word mask = type.mask(), sign = type.is_signed() ? mask / 2 + 1 : 0;
  return binary(in, type, [=](Word a, Word b) {
    return (((a ^ sign) & mask) < ((b ^ sign) & mask)) == greatest ? b : a;
  });
}

// Of four bytes, or of two halves, with as many bytes of the second operand.
Action dot_product(Decoder& in, int terms) {
  const int skipped = terms == 4 || in.take("lo") || !in.take("hi") ? 0 : 16;
  const unsigned bits = 32 / terms;
  const Type first = integer_type(in), second = integer_type(in);
  const auto left = Type{first.kind, bits}.extender(), right = Type{second.kind, 8}.extender();
  return ternary(in, b32, [=](Word a, Word b, Word sum) {
    for (int i = 0; i < terms; ++i) sum += left(a >> i * bits) * right(b >> (skipped + i * 8));
    return sum;
  });
}

}  // namespace

Action decode_integer(Decoder& in) {
  const std::string_view opcode = in.opcode();
  if (opcode == "add" || opcode == "sub") return add(in, opcode == "sub");
  if (opcode == "addc" || opcode == "subc") return add_with_carry(in, opcode == "subc", true);
  if (opcode == "mul24") return multiply_24(in);
  if (opcode == "mul" || opcode == "mad") return multiply(in, opcode == "mad");
  if (opcode == "div" || opcode == "rem") return divide(in, opcode == "rem");
  if (opcode == "min" || opcode == "max") return extreme(in, opcode == "max");
  if (opcode == "dp4a" || opcode == "dp2a") return dot_product(in, opcode == "dp4a" ? 4 : 2);
  if (opcode == "neg") return unary(in, integer_type(in), std::negate<Word>());
  if (opcode == "abs") {
    const Type type = integer_type(in);
    return unary(in, type, [top = type.bits - 1](Word x) { return x >> top & 1 ? -x : x; });
  }
  return {};
}

}  // namespace stand_in
