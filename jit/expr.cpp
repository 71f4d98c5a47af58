#include "jit/expr.hpp"

#include <algorithm>
#include <span>
#include <utility>

namespace primjit::detail {
namespace {

bool is_literal(const Expr& x, double value) { return x->op == Op::constant && x->immediate == value; }

class Flattener {
 public:
  int visit(const Expr& expr) {
    const Expr::Node* node = expr.operator->();
    const bool is_shared = expr.is_shared();
    if (is_shared) {
      const auto known = std::ranges::find(shared_, node, &Shared::first);
      if (known != shared_.end()) return known->second;
    }
    Instruction step{.op = node->op, .type = node->type, .immediate = node->immediate};
    // The deepest operand goes first, so that no other holds a register while it is computed.
    std::array<int, 3> order{0, 1, 2};
    const std::span used = std::span(order).first(operand_count(node->op));
    std::ranges::sort(used, {}, [&](int i) { return std::pair(-node->operands[i]->depth, i); });
    for (const int i : used) step.operands[i] = visit(node->operands[i]);
    program.push_back(step);
    const int position = static_cast<int>(program.size()) - 1;
    if (is_shared) shared_.emplace_back(node, position);
    return position;
  }

  Program program;

 private:
  using Shared = std::pair<const Expr::Node*, int>;  // With its position.
  std::vector<Shared> shared_;
};

}  // namespace

int operand_count(Op op) {
  switch (op) {
    case Op::constant:
    case Op::load:
    case Op::index:
    case Op::kept:
    case Op::reduced: return 0;
    case Op::cast:
    case Op::abs:
    case Op::sqrt:
    case Op::round:
    case Op::shift_left:
    case Op::shift_right:
    case Op::exp:
    case Op::expm1:
    case Op::log:
    case Op::tanh:
    case Op::erfc: return 1;
    case Op::fma:
    case Op::select: return 3;
    default: return 2;
  }
}

Expr::Expr(double literal) : Expr(Op::constant, undef, {}, literal) {}

Expr::Expr(Op op, DataType type, std::array<Expr, 3> operands, double immediate) {
  int depth = 0;
  for (int i = 0; i < operand_count(op); ++i) depth = std::max(depth, operands[i]->depth + 1);
  node_ = std::make_shared<const Node>(Node{op, type, std::move(operands), immediate, depth});
}

Expr apply(Op op, const Expr& a, const Expr& b, const Expr& c) {
  std::array<Expr, 3> operands{a, b, c};
  const int first = op == Op::select ? 1 : 0;
  DataType type = undef;
  for (int i = first; i < operand_count(op) && type == undef; ++i) type = operands[i]->type;
  // A choice between two literals has the type of what was compared.
  if (type == undef && op == Op::select) type = a->operands[0]->type;
  for (int i = first; i < operand_count(op); ++i) operands[i] = cast(operands[i], type);
  return {op, is_comparison(op) ? boolean : type, std::move(operands)};
}

Expr operator*(const Expr& a, const Expr& b) {
  if (is_literal(a, 1)) return b;
  return is_literal(b, 1) ? a : apply(Op::mul, a, b);
}

Expr cast(const Expr& x, DataType type) {
  if (x->type == type) return x;
  return x->op == Op::constant ? Expr(Op::constant, type, {}, x->immediate) : Expr(Op::cast, type, {x});
}

int first_load(const Expr& expr) {
  return expr->op == Op::load ? static_cast<int>(expr->immediate) : first_load(expr->operands[0]);
}

DataType value_type(DataType storage) {
  if (storage == s32 || storage == u32) return s64;
  return bits_of(storage) == 64 ? storage : f32;
}

Program flatten(const Expr& expr) {
  Flattener flattener;
  flattener.program.reserve(2 * expr->depth + 1);
  flattener.visit(expr);
  return std::move(flattener.program);
}

std::vector<int> loads_in(const Program& program) {
  std::vector<int> loads;
  for (const Instruction& step : program) {
    if (step.op != Op::load) continue;
    const auto load = static_cast<int>(step.immediate);
    if (std::ranges::find(loads, load) == loads.end()) loads.push_back(load);
  }
  return loads;
}

}  // namespace primjit::detail
