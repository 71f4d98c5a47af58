// The contract generator: a register-tiled sum of products, with an epilogue.

#include <algorithm>
#include <cstddef>
#include <utility>

#include "jit/x64/accumulators.hpp"
#include "jit/x64/epilogue.hpp"
#include "jit/x64/invariants.hpp"
#include "runtime/arithmetic.hpp"
#include "runtime/run_sums.hpp"

namespace primjit::detail::x64 {
namespace {

// Integer totals that go straight into an s32 result keep their bits.
bool stores_totals(const ContractSpec& spec) {
  return spec.multiplier.is_integer() && spec.tile.operands[0].type == s32;
}

TileSpec tile_of(const ContractSpec& spec) {
  TileSpec tile = spec.tile;
  if (!stores_totals(spec)) return tile;
  tile.operands[0].type = f32;
  tile.epilogue = {{.op = Op::reduced, .type = f32}};
  return tile;
}

class ContractGenerator {
 public:
  explicit ContractGenerator(const ContractSpec& spec)
      : spec_(spec),
        depth_(spec.depth),
        left_(spec.tile.operands[1]),
        right_(spec.tile.operands[2]),
        invariants_(tile_of(spec)),
        e_(spec.tile.isa),
        pointers_(e_, invariants_.tile()),
        epilogue_(e_, invariants_.tile(), pointers_, invariants_.stack_bytes()),
        cells_(Accumulators::cells_of(spec)),
        spill_bytes_(epilogue_.stack_bytes(static_cast<int>(cells_.size()))),
        totals_(e_, spec, pointers_, spill_bytes_) {}

  std::shared_ptr<const Code> generate() {
    const int64_t stack =
        loop_frames() + std::ssize(spec_.taps) * tap_frame_bytes + (depth_.group > 0 ? 8 : 0);
    const bool aligns = loop_frames() > 0;
    e_.open_frame(stack, aligns);
    e_.xor_(reg::row_tile, reg::row_tile);
    // A run's tiles have the same columns.
    invariants_.emit_for_run(e_, pointers_);
    invariants_.emit_for_tile(e_, pointers_);
    totals_.read_run_sums([this](const Body& body) { over_taps(0, false, body); });
    if (spec_.prefetch_period > 0) e_.mov(ahead_, e_.ptr[reg::pass + offsetof(Pass, prefetch)]);
    Xbyak::Label next_tile;
    e_.L(next_tile);
    begin_tile();
    sum_tile();
    totals_.merge();
    finish_tile();
    // Each tile prefetches the terms after those of the tile before, so that a few cover them all.
    if (spec_.prefetch_period > 0) e_.advance(ahead_, right_.bytes_of(depth_.right.innermost_stride()));
    e_.inc(reg::row_tile);
    e_.cmp(reg::row_tile, e_.ptr[reg::run + offsetof(Run, row_tiles)]);
    e_.jb(next_tile);
    e_.close_frame(stack, aligns);
    e_.vzeroupper();
    e_.ret();
    return e_.finish();
  }

 private:
  using Body = std::function<void()>;

  // For each tap loop, the stack holds the two pointers and the count. The count of groups follows.
  static constexpr int tap_frame_bytes = 24;
  int loop_frames() const { return spill_bytes_ + totals_.stack_bytes(); }
  Xbyak::RegExp frame_of(std::size_t level) const { return e_.rsp + loop_frames() + level * tap_frame_bytes; }

  void begin_tile() {
    if (spec_.prefetch_result) {
      const Operand& result = spec_.tile.operands[0];
      pointers_.point_at(reg::pointer, 0);
      int64_t last = -cache_line;
      for (const Cell& cell : cells_) {
        const int64_t offset = result.bytes_of(result.rows.at(cell.row) + result.columns.at(cell.column));
        if (result.bytes_of(cell.column) % cache_line != 0 || std::abs(offset - last) < cache_line) continue;
        // A CPU with AVX2 that does not announce it, as Haswell, takes it for a no-op.
        e_.prefetchw(e_.at(reg::pointer, offset));
        last = offset;
      }
    }
    pointers_.point_at(reg::left, 1);
    pointers_.point_at(reg::right, 2);
    totals_.begin_tile();
  }

  void sum_tile() {
    const auto sum = [this](bool moves_signs) {
      moves_signs_ = moves_signs;
      over_taps(0, has_loop(), [this] { sum_depth(); }, true);
    };
    if (!spec_.multiplier.may_move_signs()) return sum(false);
    Xbyak::Label large;
    Xbyak::Label done;
    totals_.jump_if_signs_move(large);
    sum(false);
    e_.jmp(done);
    e_.L(large);
    sum(true);
    e_.L(done);
  }

  // A body that does not loop leaves the pointers and the counter alone.
  void over_taps(std::size_t level, bool body_loops, const Body& body, bool may_fold = false) {
    if (level == spec_.taps.size()) return body();
    const Xbyak::RegExp frame = frame_of(level);
    Xbyak::Label next;
    Xbyak::Label done;
    e_.mov(counter_, e_.ptr[reg::run + offsetof(Run, tap_counts) + level * sizeof(int64_t)]);
    if (level == 0) {
      e_.test(counter_, counter_);
      e_.jz(done);
    }
    if (may_fold && spec_.taps[level].folded_words > 0) sum_folded(spec_.taps[level], done);
    const bool saves = level + 1 < spec_.taps.size() || body_loops;
    e_.L(next);
    if (saves) {
      e_.mov(e_.ptr[frame], reg::left);
      e_.mov(e_.ptr[frame + 8], reg::right);
      e_.mov(e_.ptr[frame + 16], counter_);
    }
    over_taps(level + 1, body_loops, body, may_fold);
    if (saves) {
      e_.mov(reg::left, e_.ptr[frame]);
      e_.mov(reg::right, e_.ptr[frame + 8]);
      e_.mov(counter_, e_.ptr[frame + 16]);
    }
    e_.advance(reg::left, left_.bytes_of(spec_.taps[level].left_stride));
    e_.advance(reg::right, right_.bytes_of(spec_.taps[level].right_stride));
    e_.dec(counter_);
    e_.jnz(next);
    e_.L(done);
  }

  // Goes on to `done` if the counter says that the line is whole.
  void sum_folded(const ContractSpec::Tap& tap, const Xbyak::Label& done) {
    Xbyak::Label next;
    Xbyak::Label trimmed;
    e_.mov(e_.r11, tap.whole);
    e_.cmp(counter_, e_.r11);
    e_.jne(trimmed);
    e_.mov(counter_, tap.folded_words);
    e_.advance(reg::right, folded_row * panel_row_bytes);
    e_.L(next);
    sum_depth();
    e_.advance(reg::left, word_bytes);
    e_.advance(reg::right, right_.bytes_of(tap.right_stride));
    e_.dec(counter_);
    e_.jnz(next);
    e_.jmp(done);
    e_.L(trimmed);
  }

  bool has_loop() const { return depth_.in_passes || depth_.steps > 1 || depth_.group > 0; }

  // As many turns as the counter says, which is not 0.
  void sum_turns() {
    Xbyak::Label next;
    e_.align_loop();
    e_.L(next);
    multiply(depth_.unroll, false);
    e_.advance(reg::left, left_.bytes_of(depth_.left.at(depth_.unroll)));
    e_.advance(reg::right, right_.bytes_of(depth_.right.at(depth_.unroll)));
    e_.dec(counter_);
    e_.jnz(next);
  }

  void sum_group(int terms) {
    totals_.begin_group();
    if (terms >= depth_.unroll) {
      e_.mov(counter_, terms / depth_.unroll);
      sum_turns();
    }
    multiply(terms % depth_.unroll, false);
    totals_.end_group();
  }

  void sum_groups() {
    const Xbyak::Address groups = e_.qword[frame_of(spec_.taps.size())];
    Xbyak::Label next;
    e_.mov(groups, counter_);
    e_.L(next);
    sum_group(depth_.group);
    e_.dec(groups);
    e_.jnz(next);
  }

  void sum_depth() {
    if (!has_loop()) return multiply(static_cast<int>(depth_.steps) * depth_.unroll + depth_.remainder, true);
    Xbyak::Label rest;
    Xbyak::Label done;
    if (depth_.in_passes) {
      e_.mov(counter_, e_.ptr[reg::pass + offsetof(Pass, steps)]);
      e_.test(counter_, counter_);
      e_.jz(rest);
    } else {
      e_.mov(counter_, depth_.steps);
    }
    depth_.group > 0 ? sum_groups() : sum_turns();
    e_.L(rest);
    if (depth_.remainder == 0) return;
    if (depth_.in_passes) jump_if(offsetof(Pass, remainder), false, done);
    depth_.group > 0 ? sum_group(depth_.remainder) : multiply(depth_.remainder, true);
    e_.L(done);
  }

  void jump_if(std::size_t flag, bool value, const Xbyak::Label& target) {
    e_.cmp(e_.byte[reg::pass + flag], static_cast<std::uint32_t>(value));
    e_.je(target);
  }

  void multiply(int terms, bool ends_depth) {
    totals_.multiply(terms, ends_depth, moves_signs_, [this](int term) {
      if (spec_.prefetch_period > 0 && term % spec_.prefetch_period == 0) prefetch(term);
    });
  }

  void prefetch(int term) {
    for (int column = 0; column < spec_.tile.columns; column += cache_line / word_bytes) {
      const int64_t offset = right_.bytes_of(depth_.right.at(term) + right_.columns.at(column));
      if (std::in_range<std::int32_t>(offset)) e_.prefetcht1(e_.ptr[reg::right + ahead_ + offset]);
    }
  }

  void emit_epilogue() {
    if (spec_.multiplier.is_integer() && !stores_totals(spec_)) {
      for (const Cell& cell : cells_) e_.vcvtdq2ps(e_.vector(cell.reg), e_.vector(cell.reg));
    }
    epilogue_.emit(cells_);
  }

  // Each pass sums from zero and adds the earlier ones at its end, which keeps long sums accurate.
  void finish_tile() {
    if (!depth_.in_passes) return emit_epilogue();
    const auto partial = [this](std::size_t i) { return e_.ptr[reg::pointer + i * e_.vector_bytes()]; };
    Xbyak::Label summed;
    Xbyak::Label last;
    Xbyak::Label done;
    e_.imul(reg::pointer, reg::row_tile, static_cast<int>(cells_.size()) * e_.vector_bytes());
    e_.add(reg::pointer, e_.ptr[reg::pass + offsetof(Pass, partials)]);
    jump_if(offsetof(Pass, first), true, summed);
    for (std::size_t i = 0; i < cells_.size(); ++i) {
      totals_.add_to(e_.vector(cells_[i].reg), partial(i));
    }
    e_.L(summed);
    jump_if(offsetof(Pass, last), true, last);
    for (std::size_t i = 0; i < cells_.size(); ++i) e_.vmovups(partial(i), e_.vector(cells_[i].reg));
    e_.jmp(done);
    e_.L(last);
    emit_epilogue();
    e_.L(done);
  }

  const Xbyak::Reg64 ahead_ = reg::column_tile;
  const Xbyak::Reg64 counter_ = reg::pointer;

  const ContractSpec& spec_;
  const ContractSpec::Depth& depth_;
  const Operand& left_;
  const Operand& right_;
  Invariants invariants_;
  Emitter e_;
  Pointers pointers_;
  Epilogue epilogue_;
  std::vector<Cell> cells_;
  int spill_bytes_;
  Accumulators totals_;
  bool moves_signs_ = false;  // In the loops that are being emitted.
};

}  // namespace

std::shared_ptr<const Code> generate(const ContractSpec& spec) { return ContractGenerator(spec).generate(); }

}  // namespace primjit::detail::x64
