#include "jit/scalar_ops.hpp"

#include <bit>
#include <cmath>
#include <limits>
#include <type_traits>

namespace primjit::detail {
namespace {

constexpr Scalar infinity = std::numeric_limits<Scalar>::infinity();

// An integer's two's complement, and back.
std::uint64_t bits_of_integer(Scalar x) {
  return x < 0 ? -static_cast<std::uint64_t>(-x) : static_cast<std::uint64_t>(x);
}
Scalar wrap(std::uint64_t bits, DataType type) {
  if (type == s32) return static_cast<std::int32_t>(bits);
  return type == s64 ? static_cast<Scalar>(static_cast<std::int64_t>(bits)) : static_cast<Scalar>(bits);
}

// Rounding a Scalar's quotient would round twice.
Scalar divide_integers(Scalar a, Scalar b) {
  if (b == 0) return a * infinity;
  const auto dividend = static_cast<std::uint64_t>(std::abs(a));
  const auto divisor = static_cast<std::uint64_t>(std::abs(b));
  std::uint64_t quotient = dividend / divisor;
  const std::uint64_t below = dividend % divisor;
  const std::uint64_t above = divisor - below;
  if (below > above || (below == above && quotient % 2 != 0)) ++quotient;
  return (a < 0) == (b < 0) ? static_cast<Scalar>(quotient) : -static_cast<Scalar>(quotient);
}

// A Scalar holds every result that does not saturate exactly.
Scalar on_integers(Op op, DataType type, Scalar a, Scalar b, Scalar c) {
  const auto fit = [type](Scalar x) {
    return type == s32 ? wrap(bits_of_integer(x), s32) : convert(x, type);
  };
  switch (op) {
    case Op::add: return fit(a + b);
    case Op::sub: return fit(a - b);
    case Op::mul: return fit(a * b);
    case Op::div: return convert(divide_integers(a, b), type);
    case Op::fma: return fit(fit(a * b) + c);
    case Op::abs: return fit(std::abs(a));
    case Op::sqrt: return convert(std::sqrt(a), type);
    default: return a;  // Op::round
  }
}

template <class T> T on_floats(const Instruction& step, T a, T b, T c) {
  using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
  const auto x = std::bit_cast<Bits>(a);
  const double wide = a;
  switch (step.op) {
    case Op::add: return a + b;
    case Op::sub: return a - b;
    case Op::mul: return a * b;
    case Op::div: return a / b;
    case Op::fma: return std::fma(a, b, c);
    case Op::abs: return std::abs(a);
    case Op::sqrt: return std::sqrt(a);
    case Op::round: return std::rint(a);
    case Op::bit_and: return std::bit_cast<T>(x & std::bit_cast<Bits>(b));
    case Op::bit_or: return std::bit_cast<T>(x | std::bit_cast<Bits>(b));
    case Op::shift_left: return std::bit_cast<T>(x << static_cast<int>(step.immediate));
    case Op::shift_right: return std::bit_cast<T>(x >> static_cast<int>(step.immediate));
    case Op::scale: return static_cast<T>(wide * std::exp2(static_cast<double>(b)));
    case Op::exp: return static_cast<T>(std::exp(wide));
    case Op::expm1: return static_cast<T>(std::expm1(wide));
    case Op::log: return static_cast<T>(std::log(wide));
    case Op::tanh: return static_cast<T>(std::tanh(wide));
    case Op::erfc: return static_cast<T>(std::erfc(wide));
    case Op::pow: return static_cast<T>(std::pow(wide, static_cast<double>(b)));
    default: __builtin_unreachable();  // `compute` takes those that are the same for every type.
  }
}

}  // namespace

Scalar compute(const Instruction& step, Scalar a, Scalar b, Scalar c) {
  switch (step.op) {
    case Op::cast: return convert(a, step.type);
    case Op::min: return std::isnan(b) || b < a ? b : a;
    case Op::max: return std::isnan(b) || b > a ? b : a;
    case Op::less: return a < b ? 1 : 0;
    case Op::less_equal: return a <= b ? 1 : 0;
    case Op::equal: return a == b ? 1 : 0;
    case Op::select: return a != 0 ? b : c;
    default: break;
  }
  if (step.type == f32) return on_floats<float>(step, a, b, c);
  if (step.type == f64) return on_floats<double>(step, a, b, c);
  return on_integers(step.op, step.type, a, b, c);
}

Total::Total(Combiner combiner, DataType type)
    : combiner_(combiner), type_(type), value_(combiner == Combiner::product ? 1 : 0) {
  if (combiner == Combiner::min) value_ = convert(infinity, type);
  if (combiner == Combiner::max) value_ = convert(-infinity, type);
}

void Total::add(Scalar term) {
  constexpr std::int64_t block = 1024;
  switch (combiner_) {
    case Combiner::sum:
      if (!is_float(type_)) {
        value_ = wrap(bits_of_integer(value_) + bits_of_integer(term), type_);
      } else if (++count_ % block != 0) {
        value_ += term;
      } else {
        blocks_ += value_ + term;
        value_ = 0;
      }
      break;
    case Combiner::product:
      value_ = is_float(type_) ? value_ * term : on_integers(Op::mul, type_, value_, term, 0);
      break;
    case Combiner::min: value_ = compute({Op::min, type_}, value_, term, 0); break;
    case Combiner::max: value_ = compute({Op::max, type_}, value_, term, 0); break;
  }
}

}  // namespace primjit::detail
