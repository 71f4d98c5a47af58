#pragma once

#include <primjit/types.hpp>

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

namespace primjit::detail {

enum class Op : std::uint8_t {
  // Leaves.
  constant,
  load,     // `immediate` numbers one of the stage's loads, whose element is converted as by cast.
  index,    // `immediate` numbers one of the stage's indices, whose value is converted likewise.
  kept,     // In an x86 kernel, a value on the stack; `immediate` is the offset of its first column.
  reduced,  // `immediate` numbers one of the stage's reductions.
  // Arithmetic. s64 and u64 saturate, and their division rounds to nearest even, with x / 0 the highest or
  // lowest value and 0 / 0 = 0. s32 wraps, and is used only where it cannot overflow. min and max give NaN
  // if either operand is one, and the first of two zeros.
  cast,
  add,
  sub,
  mul,
  div,
  fma,
  min,
  max,
  abs,
  sqrt,
  round,
  less,
  less_equal,
  equal,
  select,  // By a comparison.
  // On the bits of an f32 or f64; shifts are by `immediate`. Only expansions use them.
  bit_and,
  bit_or,
  shift_left,
  shift_right,
  scale,  // a 2^b for an integer b, rounded once. Likewise, and only for a target that asks for it.
  // Elementary functions, which elementary.hpp expands into the above.
  exp,    // An `immediate` of 1 says that the operand is not positive: see `decay`.
  expm1,  // Of an operand that is not positive.
  log,
  tanh,
  erfc,  // Of an operand that is not negative.
  pow,   // Of a base that is not negative and an exponent that is finite and not 0.
};

int operand_count(Op op);
constexpr bool is_comparison(Op op) { return op == Op::less || op == Op::less_equal || op == Op::equal; }

// A scalar expression: an immutable graph whose copies share their nodes. Values are f32, f64, s32,
// s64, u64 or, from comparisons, boolean. A literal takes the type of what it is combined with.
class Expr {
 public:
  struct Node;

  Expr() = default;
  Expr(double literal);
  Expr(Op op, DataType type, std::array<Expr, 3> operands, double immediate = 0);

  const Node* operator->() const { return node_.get(); }
  explicit operator bool() const { return node_ != nullptr; }
  // If not, a walk over a graph meets it only once.
  bool is_shared() const { return node_.use_count() > 1; }

 private:
  std::shared_ptr<const Node> node_;
};

struct Expr::Node {
  Op op;
  DataType type;
  std::array<Expr, 3> operands;
  double immediate;
  int depth;  // The longest path to a leaf.
};

// An operation whose type follows from its operands.
Expr apply(Op op, const Expr& a, const Expr& b = {}, const Expr& c = {});

inline Expr operator+(const Expr& a, const Expr& b) { return apply(Op::add, a, b); }
inline Expr operator-(const Expr& a, const Expr& b) { return apply(Op::sub, a, b); }
inline Expr operator/(const Expr& a, const Expr& b) { return apply(Op::div, a, b); }
Expr operator*(const Expr& a, const Expr& b);  // Drops a literal factor of 1.
inline Expr operator-(const Expr& a) { return a * -1.0; }
inline Expr operator<(const Expr& a, const Expr& b) { return apply(Op::less, a, b); }
inline Expr operator>(const Expr& a, const Expr& b) { return b < a; }
inline Expr operator<=(const Expr& a, const Expr& b) { return apply(Op::less_equal, a, b); }
inline Expr operator>=(const Expr& a, const Expr& b) { return b <= a; }
inline Expr equal(const Expr& a, const Expr& b) { return apply(Op::equal, a, b); }
inline Expr select(const Expr& condition, const Expr& a, const Expr& b) {
  return apply(Op::select, condition, a, b);
}
inline Expr fma(const Expr& a, const Expr& b, const Expr& c) { return apply(Op::fma, a, b, c); }
inline Expr min(const Expr& a, const Expr& b) { return apply(Op::min, a, b); }
inline Expr max(const Expr& a, const Expr& b) { return apply(Op::max, a, b); }
inline Expr clamp(const Expr& x, double low, double high) { return min(max(x, low), high); }
inline Expr abs(const Expr& x) { return apply(Op::abs, x); }
inline Expr sqrt(const Expr& x) { return apply(Op::sqrt, x); }
inline Expr round(const Expr& x) { return apply(Op::round, x); }
inline Expr exp(const Expr& x) { return apply(Op::exp, x); }
// exp of an operand that is not positive, which is cheaper.
inline Expr decay(const Expr& x) { return {Op::exp, x->type, {x}, 1}; }
inline Expr expm1(const Expr& x) { return apply(Op::expm1, x); }
inline Expr log(const Expr& x) { return apply(Op::log, x); }
inline Expr tanh(const Expr& x) { return apply(Op::tanh, x); }
inline Expr erfc(const Expr& x) { return apply(Op::erfc, x); }
inline Expr pow(const Expr& base, const Expr& exponent) { return apply(Op::pow, base, exponent); }
// Rounds to nearest even and saturates; NaN becomes the integer 0.
Expr cast(const Expr& x, DataType type);

// The number of the load that is its leftmost leaf, as it must be.
int first_load(const Expr& expr);

// The type in which a stored element is computed with: f32 where that holds it exactly.
DataType value_type(DataType storage);

// An Expr as a list, operands first and the result last: a plain value that back ends read and the
// cache compares.
struct Instruction {
  Op op = Op::constant;
  DataType type = undef;
  std::array<int, 3> operands = {};  // Positions in the list.
  double immediate = 0;
};
using Program = std::vector<Instruction>;

Program flatten(const Expr& expr);
// The numbers of its loads, each once.
std::vector<int> loads_in(const Program& program);

// Turns a program back into an Expr. Each instruction becomes replace(its Expr).
template <class Replace> Expr rebuild(const Program& program, const Replace& replace) {
  std::vector<Expr> values;
  values.reserve(program.size());
  for (const Instruction& step : program) {
    std::array<Expr, 3> operands;
    for (int i = 0; i < operand_count(step.op); ++i) operands[i] = values[step.operands[i]];
    values.push_back(replace(Expr(step.op, step.type, std::move(operands), step.immediate)));
  }
  return values.back();
}

}  // namespace primjit::detail
