#include "jit/x64/evaluator.hpp"

#include <algorithm>

#include "jit/elementary.hpp"

namespace primjit::detail::x64 {

int registers_for(const Program& program, Isa isa) { return Evaluator(program, isa).peak(); }

Evaluator::Evaluator(const Program& program, Isa isa)
    : program_(expand_elementary(program, Emitter::has_scale(isa))) {
  const int size = static_cast<int>(program_.size());
  last_use_.assign(size, size);
  shared_.assign(size, nowhere);
  for (int i = 0; i < size; ++i) {
    const Reads reads = reads_of(program_[i]);
    for (int j = 0; j < reads.count; ++j) last_use_[reads.positions[j]] = i;
    if (program_[i].op == Op::reduced) input_ = i;
  }
  // A value holds its register from its own step, the input from the start, until a step reuses it.
  std::vector<int> change(size + 1);
  for (int i = 0; i < size; ++i) {
    if (!needs_register(i)) continue;
    ++change[i == input_ ? 0 : i];
    --change[last_use_[i]];
  }
  int live = 0;
  for (const int step : change) peak_ = std::max(peak_, live += step);
}

Evaluator::Reads Evaluator::reads_of(const Instruction& step) const {
  const auto [a, b, c] = step.operands;
  if (step.op != Op::select) return {{a, b, c}, operand_count(step.op)};
  return {{program_[a].operands[0], program_[a].operands[1], b, c}, 4};
}

bool Evaluator::needs_register(int position) const {
  const Op op = program_[position].op;
  return (op != Op::constant && !is_comparison(op)) || position + 1 == std::ssize(program_);
}

void Evaluator::emit(Emitter& e, std::span<Cell> cells, FreeRegisters& free, const Load& load) const {
  std::vector<std::vector<int>> registers(cells.size(), shared_);
  for (std::size_t c = 0; c < cells.size() && has_input(); ++c) registers[c][input_] = cells[c].reg;
  for (int position = 0; position < std::ssize(program_); ++position) {
    const Instruction& step = program_[position];
    if (!needs_register(position) || position == input_ || shared_[position] != nowhere) continue;
    const Reads reads = reads_of(step);
    for (std::size_t c = 0; c < cells.size(); ++c) {
      std::vector<int>& regs = registers[c];
      std::array<Emitter::Source, 4> sources;
      int result = nowhere;
      for (int i = 0; i < reads.count; ++i) {
        const int operand = reads.positions[i];
        sources[i].value = static_cast<float>(program_[operand].immediate);
        if (regs[operand] == nowhere) continue;
        sources[i].reg = e.vector(regs[operand]);
        if (last_use_[operand] != position || shared_[operand] != nowhere) continue;
        free.release(regs[operand]);
        // A fold's total stays where it is.
        if (result == nowhere || operand == input_) result = regs[operand];
      }
      const Vector& to = e.vector(regs[position] = result == nowhere ? free.take() : free.take(result));
      if (step.op == Op::load) {
        load(to, static_cast<int>(step.immediate), cells[c]);
      } else if (step.op == Op::constant) {
        e.set(to, static_cast<float>(step.immediate));
      } else if (step.op == Op::select) {
        e.select(to, program_[step.operands[0]].op, sources);
      } else {
        e.compute(step, to, {sources[0], sources[1], sources[2]}, cells[c].count);
      }
    }
  }
  for (std::size_t c = 0; c < cells.size(); ++c) cells[c].reg = registers[c].back();
}

}  // namespace primjit::detail::x64
