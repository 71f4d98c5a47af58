#include <array>
#include <limits>
#include <utility>

#include "jit/llvm/numbers.hpp"

namespace primjit::detail::llvm {
namespace {

// Two numbers of half the precision whose sum is x, so that their products are exact.
std::pair<Value, Value> halves(const Value& x) {
  const Value high = to_float((to_bits(x) + (1 << 26)) & -(1 << 27));
  return {high, x - high};
}

// What the rounded sum of two numbers lacks.
Value error_of_sum(const Value& a, const Value& b) {
  const Value of_b = a + b - a;
  return (a - (a + b - of_b)) + (b - of_b);
}

// Of the two numbers around a sum, the one with an odd last bit, which a later rounding cannot take for a
// tie.
Value sum_to_odd(const Value& a, const Value& b) {
  const Value error = error_of_sum(a, b);
  const Value is_beyond = a.builder->binary(LLVMXor, to_bits(a + b), to_bits(error)) >> 63;
  return select(0 < magnitude(error), to_float((to_bits(a + b) - is_beyond) | 1), a + b);
}

// Without the instruction, an f32 product is exact in f64, and an f64 one in two parts unless it overflows or
// nears the subnormals.
Value fused_multiply_add(const Value& a, const Value& b, const Value& c) {
  if (a.builder->isa() != Isa::baseline) return a.builder->call("llvm.fma", {a, b, c});
  if (a.type.bits == 32)
    return convert(sum_to_odd(convert(a, f32, f64) * convert(b, f32, f64), convert(c, f32, f64)), f64, f32);
  const auto [a_high, a_low] = halves(a);
  const auto [b_high, b_low] = halves(b);
  const Value sum = a * b + c;
  const Value lost = sum_to_odd(a_high * b_high - a * b + a_high * b_low + a_low * b_high + a_low * b_low,
                                error_of_sum(a * b, c));
  const Value counts = (0 < magnitude(lost)) & (magnitude(lost) < std::numeric_limits<double>::infinity());
  return select(counts, sum + lost, sum);
}

Value compute_float(const Instruction& step, const Values& x) {
  const Value& a = x[0];
  const Value& b = x.size() > 1 ? x[1] : a;
  switch (step.op) {
    case Op::add: return a + b;
    case Op::sub: return a - b;
    case Op::mul: return a * b;
    case Op::div: return a / b;
    case Op::fma: return fused_multiply_add(a, b, x[2]);
    case Op::min: return select(is_nan(b), b, lesser(a, b));
    case Op::max: return select(is_nan(b), b, greater(a, b));
    case Op::abs: return magnitude(a);
    case Op::sqrt: return a.builder->call("llvm.sqrt", {a});
    case Op::round: return round_to_even(a);
    case Op::less: return a < b;
    case Op::less_equal: return a <= b;
    case Op::equal: return equal(a, b);
    case Op::bit_and: return to_float(to_bits(a) & to_bits(b));
    case Op::bit_or: return to_float(to_bits(a) | to_bits(b));
    case Op::shift_left: return to_float(to_bits(a) << step.immediate);
    default: return to_float(to_bits(a) >> step.immediate);
  }
}

Value differ_in_sign(const Value& a, const Value& b) { return a.builder->binary(LLVMXor, a, b) < 0; }

// The end of the range towards which the product or the quotient of the two lies.
Value limit_of(const Value& a, const Value& b, DataType type) {
  const Value high = a.builder->typed(highest(type), a.type);
  return type == u64 ? high : select(differ_in_sign(a, b), lowest(type), high);
}

// The bits of a 64-bit value's magnitude: fewer if it was extended from a narrower type.
int magnitude_bits(const Value& x) {
  const bool has_sign = LLVMIsASExtInst(x.ref) != nullptr;
  if (!has_sign && LLVMIsAZExtInst(x.ref) == nullptr) return 64;
  LLVMTypeRef narrow = LLVMTypeOf(LLVMGetOperand(x.ref, 0));
  return static_cast<int>(LLVMGetIntTypeWidth(x.type.lanes > 0 ? LLVMGetElementType(narrow) : narrow)) -
         (has_sign ? 1 : 0);
}

// LLVM 19 cannot compile some products for AVX-512 if it sees that a shuffle's lanes were extended for them.
Value opaque(const Value& x) {
  return x.builder->isa() == Isa::avx512 ? to_bits(x.builder->call("llvm.arithmetic.fence", {to_float(x)}))
                                         : x;
}

Value saturating_multiply(const Value& a, const Value& b, DataType type) {
  if (magnitude_bits(a) + magnitude_bits(b) <= (type == u64 ? 64 : 63)) return opaque(a) * opaque(b);
  Builder& builder = *a.builder;
  const Value pair = builder.call(type == u64 ? "llvm.umul.with.overflow" : "llvm.smul.with.overflow",
                                  {opaque(a), opaque(b)});
  return select(builder.field(pair, 1, a.type.integer(1)), limit_of(a, b, type),
                builder.field(pair, 0, a.type));
}

Value divide(const Value& a, const Value& b, DataType type) {
  Builder& builder = *a.builder;
  // Up to 2^51 the error of an f64 quotient is less than its distance from a tie.
  const auto in_floats = [&] {
    return Values{convert(convert(a, type, f64) / convert(b, type, f64), f64, type)};
  };
  if (type == s32) return in_floats()[0];
  const auto size_of = [&](const Value& x) { return type == u64 ? x : select(x < 0, 0 - x, x); };
  const Value is_large = builder.cast(LLVMBitCast, below(0x1p51, size_of(a)), {a.type.lanes});
  return builder.branch(equal(is_large, 0), in_floats, [&] {
    const Value divisor = select(equal(b, 0), 1, size_of(b));
    const Value floor = size_of(a) / divisor;
    const Value rest = size_of(a) - floor * divisor;
    Value quotient = floor + resize(below(divisor - rest, rest + (floor & 1)), 64, false);
    if (type == s64)
      quotient =
          select(differ_in_sign(a, b), 0 - quotient, builder.call("llvm.umin", {quotient, highest(s64)}));
    return Values{select(equal(b, 0), select(equal(a, 0), 0, limit_of(a, b, type)), quotient)};
  })[0];
}

Value compute_integer(Op op, DataType type, const Values& x) {
  Builder& builder = *x[0].builder;
  const Value& a = x[0];
  const Value& b = x.size() > 1 ? x[1] : a;
  const bool wraps = type == s32;
  const bool is_signed = type != u64;
  switch (op) {
    case Op::add: return wraps ? a + b : builder.call(is_signed ? "llvm.sadd.sat" : "llvm.uadd.sat", x);
    case Op::sub: return wraps ? a - b : builder.call(is_signed ? "llvm.ssub.sat" : "llvm.usub.sat", x);
    case Op::mul: return wraps ? a * b : saturating_multiply(a, b, type);
    case Op::div: return divide(a, b, type);
    case Op::fma: return compute_integer(Op::add, type, {compute_integer(Op::mul, type, {a, b}), x[2]});
    case Op::min: return builder.call(is_signed ? "llvm.smin" : "llvm.umin", x);
    case Op::max: return builder.call(is_signed ? "llvm.smax" : "llvm.umax", x);
    case Op::abs:
      return is_signed ? greater(a, compute_integer(Op::sub, type, {builder.typed(0, a.type), a})) : a;
    case Op::sqrt: return convert(builder.call("llvm.sqrt", {convert(a, type, f64)}), f64, type);
    case Op::less: return is_signed ? a < b : below(a, b);
    case Op::less_equal: return is_signed ? a <= b : builder.compare(LLVMIntULE, LLVMRealOLE, a, b);
    case Op::equal: return equal(a, b);
    default: return a;
  }
}

}  // namespace

Value compute(const Instruction& step, DataType type, const Values& operands) {
  if (step.op == Op::select) return select(operands[0], operands[1], operands[2]);
  if (type == f32 || type == f64) return compute_float(step, operands);
  if (type != boolean) return compute_integer(step.op, type, operands);
  Values numbers;
  for (const Value& operand : operands) numbers.push_back(convert(operand, boolean, s32));
  const Value result = compute_integer(step.op, s32, numbers);
  return result.type.bits == 1 ? result : convert(result, s32, boolean);
}

Value combine(Combiner combiner, DataType type, const Value& total, const Value& term) {
  constexpr std::array ops{Op::add, Op::mul, Op::min, Op::max};
  if (combiner == Combiner::sum) return total + term;
  return compute({.op = ops[static_cast<std::size_t>(combiner)]}, type, {total, term});
}

}  // namespace primjit::detail::llvm
