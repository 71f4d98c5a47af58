#include "jit/x64/folder.hpp"

#include <algorithm>
#include <cstddef>

namespace primjit::detail::x64 {
namespace {

// It may not even exist where there are no terms.
bool varies_with_terms(const TileSpec& tile, const FoldSpec& fold, int operand) {
  return tile.operands[operand].trimmed || std::ranges::any_of(fold.loops, [&](const FoldSpec::Loop& loop) {
           return loop.steps[operand].moves() || (loop.window < 0 && loop.extent == 0);
         });
}

}  // namespace

Folder::Folder(const TileSpec& tile, const FoldSpec& fold, int totals_in_chain, bool lanes_are_terms)
    : tile_(tile),
      fold_(fold),
      e_(tile.isa),
      invariants_(tile),
      evaluator_(lanes_are_terms
                     ? fold.step
                     : invariants_.hoist(fold.step,
                                         [&](int operand) { return varies_with_terms(tile, fold, operand); }),
                 tile.isa),
      pointers_(e_, tile),
      epilogue_(e_, invariants_.tile(), pointers_, invariants_.stack_bytes()),
      totals_in_chain_(totals_in_chain),
      operands_(loads_in(evaluator_.program())),
      offsets_(tile.operands.size()) {}

Op Folder::join_op() const { return op_of(fold_.combiner); }

// The loops' counters and the epilogue are never on the stack at the same time.
std::shared_ptr<const Code> Folder::generate() {
  const int counters_end =
      invariants_.stack_bytes() + static_cast<int>(fold_.loops.size() * sizeof(std::int64_t));
  std::function<void()> begin;
  if (invariants_.stack_bytes() > 0) begin = [this] { invariants_.emit_for_run(e_, pointers_); };
  const auto emit_tile = [this] {
    invariants_.emit_for_tile(e_, pointers_);
    const auto identity = static_cast<float>(identity_of(fold_.combiner, f32)->immediate);
    for (int i = 0; i < total(fold_.chains, 0); ++i) e_.set(e_.vector(i), identity);
    emit_loop(0);
    for (int chains = fold_.chains / 2; chains > 0; chains /= 2) {
      for (int i = 0; i < total(chains, 0); ++i) {
        const Vector& kept = e_.vector(i);
        e_.compute({.op = join_op()}, kept, {{{&e_.vector(total(chains, i))}, {&kept}}});
      }
    }
    epilogue_.emit(finish_totals());
  };
  pointers_.walk_grid(operands_, std::max(counters_end, epilogue_.stack_bytes(totals_in_chain_)),
                      {emit_tile, begin});
  return e_.finish();
}

void Folder::move_pointers(const FoldSpec::Loop& loop, std::int64_t terms) {
  for (const int operand : operands_) {
    e_.advance(pointers_.of(operand), tile_.operands[operand].bytes_of(loop.steps[operand].at(terms)));
  }
}

void Folder::emit_terms(std::size_t level, int terms) {
  if (level + 1 == fold_.loops.size()) return fold_terms(terms);
  const std::vector<std::int64_t> outer = offsets_;
  for (int term = 0; term < terms; ++term) {
    for (const int operand : operands_)
      offsets_[operand] = outer[operand] + fold_.loops[level].steps[operand].at(term);
    emit_loop(level + 1);
  }
  offsets_ = outer;
}

// It leaves the pointers where they were.
void Folder::emit_loop(std::size_t level) {
  const FoldSpec::Loop& loop = fold_.loops[level];
  const bool trimmed = loop.window >= 0;
  const std::int64_t steps = loop.extent / loop.unroll;
  if (!trimmed && steps <= 1) return emit_terms(level, static_cast<int>(loop.extent));

  const Xbyak::Address taps =
      e_.qword[reg::run + offsetof(Run, tap_counts) + std::max(loop.window, 0) * sizeof(std::int64_t)];
  const Xbyak::Address on_stack = e_.qword[e_.rsp + invariants_.stack_bytes() + level * sizeof(std::int64_t)];
  const bool innermost = level + 1 == fold_.loops.size();
  Xbyak::Label next;
  Xbyak::Label done;
  if (trimmed) {
    e_.mov(reg::pointer, taps);
    e_.test(reg::pointer, reg::pointer);
    e_.jz(done);
  } else {
    e_.mov(reg::pointer, steps);
  }
  if (!innermost) e_.mov(on_stack, reg::pointer);
  e_.L(next);
  emit_terms(level, loop.unroll);
  move_pointers(loop, loop.unroll);
  innermost ? e_.dec(reg::pointer) : e_.dec(on_stack);
  e_.jnz(next);
  if (!trimmed) {
    emit_terms(level, static_cast<int>(loop.extent % loop.unroll));
    return move_pointers(loop, -steps * loop.unroll);
  }
  for (const int operand : operands_) {
    if (!loop.steps[operand].moves()) continue;
    e_.mov(e_.r11, tile_.operands[operand].bytes_of(loop.steps[operand].stride));
    e_.imul(e_.r11, taps);
    e_.sub(pointers_.of(operand), e_.r11);
  }
  e_.L(done);
}

void Folder::load(const Vector& to, int operand, const Steps& steps, int first, int count,
                  std::int64_t offset, int skipped) {
  Lanes from(tile_.operands[operand].type, steps, first, count, offset + offsets_[operand]);
  std::fill_n(from.bits.begin(), skipped, from.bits[skipped]);
  e_.load(to, pointers_.of(operand), from);
}

void Folder::step(std::span<const Cell> cells, FreeRegisters free, const Evaluator::Load& load) {
  const std::size_t side_by_side = std::max(free.count() / std::max(evaluator_.peak() - 1, 1), 1);
  for (std::size_t first = 0; first < cells.size(); first += side_by_side) {
    const std::span part = cells.subspan(first, std::min(side_by_side, cells.size() - first));
    std::vector<Cell> group(part.begin(), part.end());
    evaluator_.emit(e_, group, free, load);
  }
}

}  // namespace primjit::detail::x64
