// cvt.
#include <algorithm>
#include <cmath>

#include "instructions/lanewise.hpp"
#include "instructions/numbers.hpp"

namespace stand_in {
namespace {

std::optional<Rounding> take_rounding(Decoder& in, const std::string& suffix) {
  if (in.take("rn" + suffix)) return Rounding::nearest_even;
  if (in.take("rz" + suffix)) return Rounding::toward_zero;
  if (in.take("rm" + suffix)) return Rounding::down;
  if (in.take("rp" + suffix)) return Rounding::up;
  return std::nullopt;
}

Rounding required(const Decoder& in, std::optional<Rounding> rounding) {
  if (!rounding) in.refuse("needs a known rounding mode");
  return *rounding;
}

double to_integral(double x, Rounding rounding) {
  switch (rounding) {
    case Rounding::toward_zero: return std::trunc(x);
    case Rounding::down: return std::floor(x);
    case Rounding::up: return std::ceil(x);
    default: return std::nearbyint(x);
  }
}

__int128_t greatest(Type type) { return type.mask() >> type.is_signed(); }
__int128_t least(Type type) { return type.is_signed() ? -greatest(type) - 1 : 0; }

__int128_t integer_value(Word x, Type type) {
  x = type.extender()(x);
  return type.is_signed() ? __int128_t{static_cast<std::int64_t>(x)} : __int128_t{x};
}

Word saturate(__int128_t value, Type type) { return std::clamp(value, least(type), greatest(type)); }

Action integer_to_integer(Decoder& in, Type to, Type from) {
  if (in.take("sat")) return unary(in, from, [=](Word x) { return saturate(integer_value(x, from), to); });
  return unary(in, from, [read = from.extender(), write = to.extender()](Word x) { return write(read(x)); });
}

// cvt.pack: two saturated integers, above which go the low bits of a third operand.
Action pack_integers(Decoder& in, Type to, Type from) {
  in.expect("sat");
  if (from != s32 || to.bits > 16) in.refuse("unknown types");
  if (to.bits == 8) in.expect("b32");
  const auto part = [=](Word x) { return saturate(integer_value(x, s32), to) & to.mask(); };
  const auto pack = [=](Word a, Word b, Word c) { return (c << to.bits | part(a)) << to.bits | part(b); };
  return lanewise(in.target(0), pack, in.source(1, s32), in.source(2, s32),
                  to.bits == 8 ? in.source(3, b32) : in.constant(0));
}

Action integer_to_float(Decoder& in, Type to, Type from) {
  const Rounding rounding = required(in, take_rounding(in, ""));
  if (to == f32) in.take("ftz");
  return unary(in, from, [=](Word x) {
    const __int128_t value = integer_value(x, from);
    return encode_integer(value < 0, value < 0 ? -value : value, to, rounding);
  });
}

Action float_to_integer(Decoder& in, Type to, Type from) {
  const Rounding rounding = required(in, take_rounding(in, "i"));
  const bool flushes = from == f32 && in.take("ftz");
  in.take("sat");  // It saturates anyway.
  const Word for_nan = from == f64 || to.bits == 64 ? to.extender()(Word{1} << (to.bits - 1)) : 0;
  return unary(in, from, [=](Word x) {
    const double value = to_integral(value_of(flushes ? flush(x) : x, from), rounding);
    if (std::isnan(value)) return for_nan;
    if (std::abs(value) < 0x1p63) return saturate(static_cast<std::int64_t>(value), to);
    return saturate(static_cast<__int128_t>(std::clamp(value, -0x1p64, 0x1p64)), to);
  });
}

Action float_to_float(Decoder& in, Type to, Type from) {
  const std::optional<Rounding> integral = take_rounding(in, "i");
  Rounding rounding = Rounding::nearest_even;
  if (to == tf32 && in.take("rna")) {
    rounding = Rounding::nearest_away;
  } else if (to.bits < from.bits || to == tf32) {
    rounding = required(in, take_rounding(in, ""));
    if (to == tf32) in.require_target(90);
  } else if (to != from) {
    rounding = take_rounding(in, "").value_or(rounding);
  }
  const bool flushes = (to == f32 || from == f32) && in.take("ftz");
  const bool unit = in.take("sat"), relu = in.take("relu"), finite = to != f64 && in.take("satfinite");
  if (relu || to.pair) in.require_target(80);

  const auto convert = [=](Word x) {
    double value = value_of(flushes && from == f32 ? flush(x) : x, from);
    if (integral) value = to_integral(value, *integral);
    if (unit) value = value > 0 ? std::min(value, 1.0) : 0;
    if (relu && value <= 0) value = 0;
    const Word result = encode(value, to, rounding, finite);
    return flushes && to == f32 ? flush(result) : result;
  };
  if (!to.pair) return unary(in, from, convert);
  return binary(in, from, [=](Word high, Word low) { return convert(high) << 16 | convert(low); });
}

}  // namespace

Action decode_convert(Decoder& in) {
  if (in.opcode() != "cvt") return {};
  const Type to = in.take_type(), from = in.take_type();
  if (from.pair || from == tf32 || ((to.pair || to == tf32) && from != f32)) in.refuse("unknown types");
  if (to.kind == Type::bfloat || from.kind == Type::bfloat || to == tf32) in.require_target(80);
  if (in.take("pack")) return pack_integers(in, to, from);
  if (from.is_float()) return to.is_float() ? float_to_float(in, to, from) : float_to_integer(in, to, from);
  return to.is_float() ? integer_to_float(in, to, from) : integer_to_integer(in, to, from);
}

}  // namespace stand_in
