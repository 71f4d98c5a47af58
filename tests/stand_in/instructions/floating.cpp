// Floating-point arithmetic. Approximate instructions are computed as well as the host can.
#include <cfenv>
#include <cmath>

#include "instructions/lanewise.hpp"
#include "instructions/numbers.hpp"

namespace stand_in {
namespace {

struct Modifiers {
  Type type;
  bool flushes = false, saturates = false;
};

// Applies `function`, which takes float or double, to each element of the operands.
template <class Function, class... Rows>
Action elementwise(Row target, Modifiers modifiers, Function function, Rows... sources) {
  const Type type = modifiers.type;
  if (type == f64)
    return lanewise(target, [=](auto... x) { return bits_of(function(as_double(x)...)); }, sources...);
  if (type == f32 && !modifiers.flushes && !modifiers.saturates) {
    return lanewise(target, [=](auto... x) { return bits_of(function(as_float(x)...)); }, sources...);
  }
  const auto clamp = [=](auto y) { return !modifiers.saturates ? y : y > 1 ? 1 : y > 0 ? y : 0; };
  if (type == f32) {
    const auto tidy = [=](Word x) { return modifiers.flushes ? flush(x) : x; };
    return lanewise(
        target, [=](auto... x) { return tidy(bits_of(clamp(function(as_float(tidy(x))...)))); }, sources...);
  }
  const auto narrow = [=](auto... x) {
    Word result = 0;
    for (unsigned shift = 0; shift < 8 * type.bytes(); shift += 16) {
      result |= encode(clamp(function(value_of(x >> shift, type)...)), type, Rounding::nearest_even) << shift;
    }
    return result;
  };
  return lanewise(target, narrow, sources...);
}

template <int arity, class Function> Action apply(Decoder& in, Modifiers modifiers, Function function) {
  const auto source = [&](int index) { return in.source(index, modifiers.type); };
  if constexpr (arity == 1) return elementwise(in.target(0), modifiers, function, source(1));
  if constexpr (arity == 2) return elementwise(in.target(0), modifiers, function, source(1), source(2));
  if constexpr (arity == 3)
    return elementwise(in.target(0), modifiers, function, source(1), source(2), source(3));
}

#ifdef __x86_64__
// Products spend their time here, and without the target attribute each lane is a call.
[[gnu::target("avx2,fma")]] void fused_multiply_add(Word* target, Mask lanes, const Word* a, const Word* b,
                                                    const Word* c) {
  const auto fused = [](Word x, Word y, Word z) {
    return bits_of(__builtin_fmaf(as_float(x), as_float(y), as_float(z)));
  };
  compute(target, lanes, fused, a, b, c);
}
#endif

Action multiply_add(Decoder& in, Modifiers modifiers) {
#ifdef __x86_64__
  if (modifiers.type == f32 && !modifiers.flushes && !modifiers.saturates && __builtin_cpu_supports("avx2") &&
      __builtin_cpu_supports("fma")) {
    return [d = in.target(0), a = in.source(1, f32), b = in.source(2, f32), c = in.source(3, f32)](
               Warp& warp, Mask lanes) { fused_multiply_add(warp[d], lanes, warp[a], warp[b], warp[c]); };
  }
#endif
  return apply<3>(in, modifiers, [](auto a, auto b, auto c) { return std::fma(a, b, c); });
}

Action divide(Decoder& in, Modifiers modifiers) {
  if (in.take("approx")) {  // Multiplies by a reciprocal, which is 0 beyond 2^126.
    return apply<2>(in, modifiers,
                    [](auto a, auto b) { return std::abs(b) > 0x1p126f ? a * (0 / b) : a / b; });
  }
  in.take("full");
  return apply<2>(in, modifiers, std::divides<>());
}

Action correctly_rounded(Decoder& in, Modifiers modifiers) {
  const std::string_view opcode = in.opcode();
  if (opcode == "div") return divide(in, modifiers);
  if (opcode == "rcp" || opcode == "sqrt") {
    in.take("approx");
    return apply<1>(in, modifiers, [root = opcode == "sqrt"](auto x) { return root ? std::sqrt(x) : 1 / x; });
  }
  modifiers.saturates = modifiers.type != f64 && in.take("sat");
  if (opcode == "add") return apply<2>(in, modifiers, std::plus<>());
  if (opcode == "sub") return apply<2>(in, modifiers, std::minus<>());
  if (opcode == "mul") return apply<2>(in, modifiers, std::multiplies<>());
  return multiply_add(in, modifiers);
}

Action with_rounding(Decoder& in, Modifiers modifiers) {
  const std::string_view name =
      modifiers.type.bits == 16 ? in.take_any({"rn"}) : in.take_any({"rn", "rz", "rm", "rp"});
  Action action = correctly_rounded(in, modifiers);
  if (name.empty() || name == "rn") return action;
  const int mode = name == "rz" ? FE_TOWARDZERO : name == "rm" ? FE_DOWNWARD : FE_UPWARD;
  return [mode, action](Warp& warp, Mask lanes) {
    std::fesetround(mode);
    action(warp, lanes);
    std::fesetround(FE_TONEAREST);
  };
}

// A NaN loses to a number unless .NaN is given, and -0 is less than +0.
Action extreme(Decoder& in, Modifiers modifiers, bool greatest) {
  const bool keeps_nan = modifiers.type != f64 && in.take("NaN");
  if (keeps_nan) in.require_target(80);
  const auto pick = [=](auto a, auto b) {
    if (std::isnan(a)) return keeps_nan ? a : b;
    if (std::isnan(b)) return keeps_nan ? b : a;
    return (a == b ? std::signbit(a) : a < b) == greatest ? b : a;
  };
  if (in.operand_count() < 4) return apply<2>(in, modifiers, pick);
  in.require_target(100);
  return apply<3>(in, modifiers, [=](auto a, auto b, auto c) { return pick(pick(a, b), c); });
}

Action change_sign(Decoder& in, Modifiers modifiers) {
  const Type type = modifiers.type;
  const Word signs = type.pair ? 0x80008000 : Word{1} << (type.bits - 1);
  if (in.opcode() == "copysign")
    return binary(in, type, [=](Word a, Word b) { return (a & signs) | (b & ~signs); });
  return unary(in, type, [=, negate = in.opcode() == "neg"](Word x) {
    if (modifiers.flushes) x = flush(x);
    return negate ? x ^ signs : x & ~signs;
  });
}

using Approximated = double (*)(double);

Approximated approximated(std::string_view opcode) {
  if (opcode == "ex2") return [](double x) { return std::exp2(x); };
  if (opcode == "lg2") return [](double x) { return std::log2(x); };
  if (opcode == "sin") return [](double x) { return std::sin(x); };
  if (opcode == "cos") return [](double x) { return std::cos(x); };
  if (opcode == "tanh") return [](double x) { return std::tanh(x); };
  if (opcode == "rsqrt") return [](double x) { return 1 / std::sqrt(x); };
  return nullptr;
}

Modifiers take_modifiers(Decoder& in) {
  const Type type = in.take_type();
  if (type == tf32) in.refuse("there is no tf32 arithmetic");
  if (type.kind == Type::bfloat) in.require_target(80);
  const bool may_flush = type == f32 || (type == f64 && in.has("approx"));
  return {type, may_flush && in.take("ftz")};
}

}  // namespace

Action decode_floating(Decoder& in) {
  if (!in.has_float_type()) return {};
  const std::string_view opcode = in.opcode();
  for (const std::string_view name : {"add", "sub", "mul", "fma", "mad", "div", "rcp", "sqrt"}) {
    if (opcode == name) return with_rounding(in, take_modifiers(in));
  }
  if (opcode == "min" || opcode == "max") return extreme(in, take_modifiers(in), opcode == "max");
  if (opcode == "neg" || opcode == "abs" || opcode == "copysign") return change_sign(in, take_modifiers(in));
  if (const Approximated function = approximated(opcode)) {
    const Modifiers modifiers = take_modifiers(in);
    in.expect("approx");
    return apply<1>(in, modifiers, [=](auto x) { return static_cast<decltype(x)>(function(x)); });
  }
  return {};
}

}  // namespace stand_in
