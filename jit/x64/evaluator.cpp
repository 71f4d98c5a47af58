#include "jit/x64/evaluator.hpp"

#include <algorithm>

#include "jit/elementary.hpp"

namespace primjit::detail::x64 {

int registers_for(const Program& program) { return Evaluator(program).peak(); }

Evaluator::Evaluator(const Program& program) : program_(expand_elementary(program)) {
  const int size = static_cast<int>(program_.size());
  last_use_.assign(size, size);
  shared_.assign(size, nowhere);
  for (int i = 0; i < size; ++i) {
    for (int j = 0; j < operand_count(program_[i].op); ++j) last_use_[program_[i].operands[j]] = i;
    if (program_[i].op == Op::reduced) input_ = i;
  }
  // A value holds its register from its own step, the input from the start, until a step reuses it.
  std::vector<int> change(size + 1);
  for (int i = 0; i < size; ++i) {
    if (program_[i].op == Op::constant) continue;
    ++change[i == input_ ? 0 : i];
    --change[last_use_[i]];
  }
  int live = 0;
  for (const int step : change) peak_ = std::max(peak_, live += step);
}

void Evaluator::emit(Emitter& e, std::span<Cell> cells, FreeRegisters& free, const Load& load) const {
  std::vector<std::vector<int>> registers(cells.size(), shared_);
  for (std::size_t c = 0; c < cells.size() && has_input(); ++c) registers[c][input_] = cells[c].reg;
  for (int position = 0; position < std::ssize(program_); ++position) {
    const Instruction& step = program_[position];
    const bool needs_no_register = step.op == Op::constant && position + 1 < std::ssize(program_);
    if (needs_no_register || position == input_ || shared_[position] != nowhere) continue;
    for (std::size_t c = 0; c < cells.size(); ++c) {
      std::vector<int>& regs = registers[c];
      std::array<Emitter::Source, 3> sources;
      int result = nowhere;
      for (int i = 0; i < operand_count(step.op); ++i) {
        const int operand = step.operands[i];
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
      } else {
        e.compute(step, to, sources);
      }
    }
  }
  for (std::size_t c = 0; c < cells.size(); ++c) cells[c].reg = registers[c].back();
}

}  // namespace primjit::detail::x64
