#include <algorithm>
#include <cmath>

#include "jit/llvm/numbers.hpp"

namespace primjit::detail::llvm {
namespace {

bool is_signed(DataType type) { return lowest(type) < 0; }

Value widen_half(const Value& x) {
  Builder& builder = *x.builder;
  if (builder.isa() != Isa::baseline) return builder.cast(LLVMFPExt, to_float(x), x.type.real(32));
  const Value bits = resize(x, 32, false);
  const Value rest = bits & 0x7fff;
  const Value finite = to_bits(to_float(rest << 13) * 0x1p112);
  return to_float(select(rest < 0x7c00, finite, finite | 0x7f800000) | (bits & 0x8000) << 16);
}

// Drops the low bits of a float's, rounding to nearest even.
Value round_off(const Value& bits, int count) {
  return (bits + ((bits >> count) & 1) + ((1 << (count - 1)) - 1)) >> count;
}

Value narrow_to_half(const Value& x) {
  Builder& builder = *x.builder;
  if (builder.isa() != Isa::baseline) return to_bits(builder.cast(LLVMFPTrunc, x, x.type.real(16)));
  const Value size = magnitude(x);
  const Value normal = lesser(round_off(to_bits(size) - ((127 - 15) << 23), 13), 0x7c00);
  // The last bit of a float near 1/2 is worth that of a subnormal half.
  const Value subnormal = to_bits(size + 0.5) & 0xffff;
  const Value rest = select(is_nan(x), 0x7e00, select(size < 0x1p-14, subnormal, normal));
  return resize(rest | ((to_bits(x) >> 16) & 0x8000), 16, false);
}

Value narrow_to_bfloat(const Value& x) {
  return resize(select(is_nan(x), to_bits(x) >> 16 | 0x40, round_off(to_bits(x), 16)), 16, false);
}

// Of the two f32 around an f64, the one with an odd last bit, from which a second rounding goes the same way.
Value round_to_odd(const Value& x) {
  Builder& builder = *x.builder;
  const Value nearest = builder.cast(LLVMFPTrunc, x, x.type.real(32));
  const Value size = magnitude(builder.cast(LLVMFPExt, nearest, x.type));
  const Value above = resize(magnitude(x) < size, 32, false);
  return to_float((to_bits(nearest) - above) | above | resize(size < magnitude(x), 32, false));
}

// The same for an integer, to the 53 bits of an f64.
Value round_to_odd(const Value& x, DataType type) {
  const Value is_exact = type == s64 ? below(x + 0x1p53, 0x1p54) : below(x, 0x1p53);
  return select(is_exact, x, (x | ((x & 0x7ff) + 0x7ff)) & -0x800);
}

Value to_short_float(const Value& x, DataType from, DataType to) {
  Value single;
  if (from == f64) {
    single = round_to_odd(x);
  } else if (to == f16 || value_type(from) == f32) {  // An integer that f32 rounds overflows f16 anyway.
    single = convert(x, from, f32);
  } else {
    single = round_to_odd(convert(bits_of(from) == 64 ? round_to_odd(x, from) : x, from, f64));
  }
  return to == f16 ? narrow_to_half(single) : narrow_to_bfloat(single);
}

Value float_to_integer(const Value& x, DataType to) {
  const Type type = type_of(to, x.type.lanes);
  const long double high = highest(to);
  const bool holds_high = bits_of(to) < x.type.bits;
  Value clamped = greater(is_signed(to) ? select(is_nan(x), 0, x) : select(0 < x, x, 0), lowest(to));
  if (holds_high) clamped = lesser(clamped, high);
  const LLVMOpcode opcode = to == u32 || to == u64 ? LLVMFPToUI : LLVMFPToSI;
  const Value whole = x.builder->cast(opcode, round_to_even(clamped), type.integer(std::max(type.bits, 32)));
  const double limit = std::ldexp(1, bits_of(to) - (is_signed(to) ? 1 : 0));
  return resize(holds_high ? whole : select(limit <= x, high, whole), type.bits, false);
}

Value integer_to_integer(Value x, DataType from, DataType to) {
  Builder& builder = *x.builder;
  if (lowest(from) < lowest(to)) x = builder.call("llvm.smax", {x, lowest(to)});
  if (highest(from) > highest(to))
    x = builder.call(is_signed(from) ? "llvm.smin" : "llvm.umin", {x, highest(to)});
  return resize(x, type_of(to, 0).bits, is_signed(from));
}

}  // namespace

Type type_of(DataType type, int lanes) {
  if (type == boolean) return {1, false, lanes};
  return {bits_of(type) == 4 ? 32 : bits_of(type), type == f32 || type == f64, lanes};
}

// Before SSE4.1 there is no instruction for it, but a sum that has no bits below 1 rounds.
Value round_to_even(const Value& x) {
  Builder& builder = *x.builder;
  if (builder.isa() != Isa::baseline) return builder.call("llvm.roundeven", {x});
  const double whole = x.type.bits == 32 ? 0x1p23 : 0x1p52;
  return select(magnitude(x) < whole, builder.call("llvm.copysign", {magnitude(x) + whole - whole, x}), x);
}

Value convert(const Value& x, DataType from, DataType to) {
  Builder& builder = *x.builder;
  const Type type = type_of(to, x.type.lanes);
  if (from == to) return x;
  if (from == f16) return convert(widen_half(x), f32, to);
  if (from == bf16) return convert(to_float(resize(x, 32, false) << 16), f32, to);
  if (to == f16 || to == bf16) return to_short_float(x, from, to);
  if (from == boolean) return select(x, builder.typed(1, type), 0);
  if (to == boolean) return builder.compare(LLVMIntNE, LLVMRealONE, x, 0);
  if (!type.is_float) return x.type.is_float ? float_to_integer(x, to) : integer_to_integer(x, from, to);
  if (x.type.is_float) return builder.cast(to == f64 ? LLVMFPExt : LLVMFPTrunc, x, type);
  if (bits_of(from) < 32) return builder.cast(LLVMSIToFP, resize(x, 32, is_signed(from)), type);
  return builder.cast(is_signed(from) ? LLVMSIToFP : LLVMUIToFP, x, type);
}

Value constant(Builder& builder, double number, DataType type, int lanes) {
  if (has_infinity(type) || type == boolean)
    return convert(builder.typed(number, {64, true, lanes}), f64, type);
  const long double whole = std::isnan(number) ? 0 : std::nearbyint(number);
  return builder.typed(std::clamp(whole, lowest(type), highest(type)), type_of(type, lanes));
}

}  // namespace primjit::detail::llvm
