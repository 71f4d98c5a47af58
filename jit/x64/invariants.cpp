#include "jit/x64/invariants.hpp"

#include <algorithm>

#include "jit/elementary.hpp"
#include "jit/x64/evaluator.hpp"
#include "runtime/arithmetic.hpp"

namespace primjit::detail::x64 {

int Invariants::part_bytes() const {
  return static_cast<int>(round_up(tile_.columns, lanes_of(tile_.isa))) * word_bytes;
}

Expr Invariants::keep(const Expr& value) {
  const int offset = stack_bytes();
  Part& part = parts_.emplace_back(flatten(value));
  part.moves = std::ranges::any_of(part.program, [&](const Instruction& step) {
    if (step.op != Op::load) return false;
    const Operand& operand = tile_.operands[static_cast<std::size_t>(step.immediate)];
    return operand.columns.moves() || operand.layer_stride != 0;
  });
  return {Op::kept, f32, {}, static_cast<double>(offset)};
}

Expr Invariants::divide(const Expr& x, const Expr& divisor) {
  const auto [high, low] = reciprocal_of(divisor);
  return fma(x, keep(high), x * keep(low));
}

Program Invariants::hoist(const Program& program, const std::function<bool(int)>& varies) {
  enum class Kind { constant, invariant, varying };
  std::vector<Kind> kinds;
  std::vector<Expr> values;
  kinds.reserve(program.size());
  values.reserve(program.size());
  std::vector<Expr> kept(program.size());
  const auto use = [&](int i) {
    if (kinds[i] != Kind::invariant || (tile_.rows == 1 && program[i].op == Op::load)) return values[i];
    return kept[i] ? kept[i] : kept[i] = keep(values[i]);
  };
  for (const Instruction& step : program) {
    const auto operands = std::span(step.operands).first(operand_count(step.op));
    // A comparison is no value, so it stays with its select.
    Kind kind = step.op == Op::reduced || is_comparison(step.op) ? Kind::varying : Kind::constant;
    if (step.op == Op::load) {
      const auto operand = static_cast<int>(step.immediate);
      kind = tile_.operands[operand].rows.moves() || varies(operand) ? Kind::varying : Kind::invariant;
    }
    for (const int i : operands) kind = std::max(kind, kinds[i]);
    kinds.push_back(kind);
    if (step.op == Op::div && kind == Kind::varying && kinds[operands[1]] == Kind::invariant &&
        element_bits(tile_.operands[0].type) <= 8) {
      values.push_back(divide(values[operands[0]], values[operands[1]]));
      continue;
    }
    std::array<Expr, 3> sources;
    std::ranges::transform(operands, sources.begin(),
                           [&](int i) { return kind == Kind::varying ? use(i) : values[i]; });
    values.emplace_back(step.op, step.type, std::move(sources), step.immediate);
  }
  return flatten(values.back());
}

void Invariants::emit(Emitter& e, Pointers& pointers, bool moving) const {
  pointers.forget();
  for (int i = 0; i < std::ssize(parts_); ++i) {
    if (parts_[i].moves != moving) continue;
    const Evaluator evaluator(parts_[i].program, tile_.isa);
    Cell cell;
    for (int column = 0; column < tile_.columns; column += e.lanes()) {
      if (moving || column == 0) {
        FreeRegisters free(e);
        cell = {0, column, std::min(e.lanes(), tile_.columns - column)};
        evaluator.emit(e, {&cell, 1}, free, [&](const Vector& to, int operand, const Cell& at) {
          e.load(to, pointers.of(operand), {tile_.operands[operand], at.column, at.count, 0});
        });
      }
      e.vmovaps(e.ptr[e.rsp + i * part_bytes() + column * word_bytes], e.vector(cell.reg));
    }
  }
}

}  // namespace primjit::detail::x64
