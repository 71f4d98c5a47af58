// The contract generator: a register-tiled sum of products, with an epilogue.

#include <algorithm>
#include <cstddef>
#include <utility>

#include "jit/x64/epilogue.hpp"
#include "runtime/arithmetic.hpp"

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
        how_(spec.multiplier),
        left_bytes_(size_of_element(left_.type)),
        right_bytes_(size_of_element(right_.type)),
        tile_(tile_of(spec)),
        e_(spec.tile.isa),
        pointers_(e_, tile_),
        epilogue_(e_, tile_, pointers_),
        rows_(spec.tile.rows + how_.extra_rows()),
        vectors_(static_cast<int>(ceil_div(spec.tile.columns, depth_.in_lanes ? 1 : e_.lanes()))) {
    for (int row = 0; row < tile_.rows; ++row) {
      for (int column = 0; column < spec.tile.columns; column += e_.lanes()) {
        const int count = std::min(e_.lanes(), spec.tile.columns - column);
        cells_.push_back({row, column, count, accumulator(0, row, column / e_.lanes()).getIdx()});
      }
    }
    spill_bytes_ = epilogue_.stack_bytes(static_cast<int>(cells_.size()));
  }

  std::shared_ptr<const Code> generate() {
    const int64_t stack = spill_bytes_ + std::ssize(spec_.taps) * tap_frame_bytes;
    Xbyak::Label next_tile;
    e_.advance(e_.rsp, -stack);
    e_.xor_(reg::row_tile, reg::row_tile);
    if (spec_.prefetch_period > 0) e_.mov(ahead_, e_.ptr[reg::pass + offsetof(Pass, prefetch)]);
    e_.L(next_tile);
    begin_tile();
    sum_taps(0);
    merge_accumulators();
    if (how_.has_zero_point) subtract_zero_point();
    finish_tile();
    // Each tile prefetches the terms after those of the tile before, so that a few cover them all.
    if (spec_.prefetch_period > 0) e_.advance(ahead_, depth_.right.innermost_stride() * right_bytes_);
    e_.inc(reg::row_tile);
    e_.cmp(reg::row_tile, e_.ptr[reg::run + offsetof(Run, row_tiles)]);
    e_.jb(next_tile);
    e_.advance(e_.rsp, stack);
    e_.vzeroupper();
    e_.ret();
    return e_.finish();
  }

 private:
  // For each tap loop, the stack holds the two pointers and the count.
  static constexpr int tap_frame_bytes = 24;

  // One multiply-add for each accumulator.
  struct Term {
    int position;
    int lanes;  // Where they lie along the depth.
    int left_bytes;
    bool upper = false;  // Which half of a word that is widened.
  };

  const Vector& accumulator(int chain, int row, int vector) const {
    return e_.vector((chain * rows_ + row) * vectors_ + vector);
  }

  void begin_tile() {
    if (spec_.prefetch_result) {
      const Operand& result = spec_.tile.operands[0];
      const int64_t size = bits_of(result.type) / 8;
      pointers_.point_at(reg::pointer, 0);
      for (const Cell& cell : cells_) {
        if (cell.column * size % cache_line != 0) continue;
        e_.prefetchw(e_.at(reg::pointer, (result.rows.at(cell.row) + result.columns.at(cell.column)) * size));
      }
    }
    pointers_.point_at(left_pointer_, 1);
    pointers_.point_at(right_pointer_, 2);
    for (int i = 0; i < spec_.chains * rows_ * vectors_; ++i) e_.set(e_.vector(i), 0);
  }

  void sum_taps(std::size_t level) {
    if (level == spec_.taps.size()) return sum_depth();
    const Xbyak::RegExp frame = e_.rsp + spill_bytes_ + level * tap_frame_bytes;
    Xbyak::Label next;
    Xbyak::Label done;
    e_.mov(counter_, e_.ptr[reg::run + offsetof(Run, tap_counts) + level * sizeof(int64_t)]);
    if (level == 0) {
      e_.test(counter_, counter_);
      e_.jz(done);
    }
    // An innermost loop with a fixed, short depth keeps its state in registers.
    const bool plain = level + 1 == spec_.taps.size() && !has_loop();
    e_.L(next);
    if (!plain) {
      e_.mov(e_.ptr[frame], left_pointer_);
      e_.mov(e_.ptr[frame + 8], right_pointer_);
      e_.mov(e_.ptr[frame + 16], counter_);
    }
    sum_taps(level + 1);
    if (!plain) {
      e_.mov(left_pointer_, e_.ptr[frame]);
      e_.mov(right_pointer_, e_.ptr[frame + 8]);
      e_.mov(counter_, e_.ptr[frame + 16]);
    }
    e_.advance(left_pointer_, spec_.taps[level].left_stride * left_bytes_);
    e_.advance(right_pointer_, spec_.taps[level].right_stride * right_bytes_);
    e_.dec(counter_);
    e_.jnz(next);
    e_.L(done);
  }

  bool has_loop() const { return depth_.in_passes || depth_.steps > 1; }

  void sum_depth() {
    if (!has_loop()) return multiply(static_cast<int>(depth_.steps) * depth_.unroll + depth_.remainder, true);
    Xbyak::Label next;
    Xbyak::Label rest;
    Xbyak::Label done;
    if (depth_.in_passes) {
      e_.mov(counter_, e_.ptr[reg::pass + offsetof(Pass, steps)]);
      e_.test(counter_, counter_);
      e_.jz(rest);
    } else {
      e_.mov(counter_, depth_.steps);
    }
    e_.align_loop();
    e_.L(next);
    multiply(depth_.unroll, false);
    e_.advance(left_pointer_, depth_.left.at(depth_.unroll) * left_bytes_);
    e_.advance(right_pointer_, depth_.right.at(depth_.unroll) * right_bytes_);
    e_.dec(counter_);
    e_.jnz(next);
    e_.L(rest);
    if (depth_.remainder == 0) return;
    if (depth_.in_passes) jump_if(offsetof(Pass, remainder), false, done);
    multiply(depth_.remainder, true);
    e_.L(done);
  }

  void jump_if(std::size_t flag, bool value, const Xbyak::Label& target) {
    e_.cmp(e_.byte[reg::pass + flag], static_cast<std::uint32_t>(value));
    e_.je(target);
  }

  void multiply(int terms, bool ends_depth) {
    const int stride = depth_.in_lanes ? e_.lanes() : 1;
    for (int term = 0; term < terms; term += stride) {
      if (spec_.prefetch_period > 0 && term % spec_.prefetch_period == 0) prefetch(term);
      const bool is_cut = ends_depth && term + 1 == terms && depth_.last_terms > 0;
      Term step{term, std::min(stride, terms - term),
                is_cut ? static_cast<int>(depth_.last_terms * left_bytes_) : word_bytes};
      multiply_once(step, term / stride % spec_.chains);
      step.upper = true;
      if (how_.widens() && step.left_bytes > left_bytes_) multiply_once(step, term / stride % spec_.chains);
    }
  }

  void prefetch(int term) {
    for (int column = 0; column < spec_.tile.columns; column += cache_line / word_bytes) {
      const int64_t offset = (depth_.right.at(term) + right_.columns.at(column)) * right_bytes_;
      if (std::in_range<std::int32_t>(offset)) e_.prefetcht1(e_.ptr[right_pointer_ + ahead_ + offset]);
    }
  }

  void load_left(const Vector& to, int row, const Term& term) {
    if (depth_.in_lanes)
      return e_.load(to, left_pointer_, {f32, depth_.left, term.position, term.lanes, left_.rows.at(row)});
    if (row == tile_.rows) {
      e_.broadcast_ones(to, term.left_bytes);
    } else {
      e_.broadcast_word(to, left_pointer_, (left_.rows.at(row) + depth_.left.at(term.position)) * left_bytes_,
                        term.left_bytes);
    }
    if (how_.widens()) e_.widen_half(to, how_.left, term.upper);
  }

  Lanes right_lanes(int vector, const Term& term) const {
    if (depth_.in_lanes) return {f32, depth_.right, term.position, term.lanes, right_.columns.at(vector)};
    const int column = vector * e_.lanes();
    const int used = std::min(e_.lanes(), spec_.tile.columns - column);
    return {right_.type, right_.columns, column, used, depth_.right.at(term.position)};
  }

  void load_right(const Vector& to, const Lanes& lanes, const Term& term) {
    e_.load(to, right_pointer_, lanes);
    if (how_.widens()) e_.widen_half(to, how_.right, term.upper);
  }

  // The shorter side of the tile is held in registers, and the longer streams through the spare one.
  void multiply_once(const Term& term, int chain) {
    const auto held = [this](int i) -> const Vector& { return e_.vector(e_.register_count() - 2 - i); };
    const Vector& extra = held(std::min(rows_, vectors_));
    if (vectors_ <= rows_) {
      for (int j = 0; j < vectors_; ++j) load_right(held(j), right_lanes(j, term), term);
      for (int i = 0; i < rows_; ++i) {
        load_left(e_.spare(), i, term);
        for (int j = 0; j < vectors_; ++j)
          e_.add_product(how_, accumulator(chain, i, j), e_.spare(), held(j), extra);
      }
      return;
    }
    for (int i = 0; i < rows_; ++i) load_left(held(i), i, term);
    for (int j = 0; j < vectors_; ++j) {
      const Lanes lanes = right_lanes(j, term);
      if (rows_ == 1 && how_.terms() == 1 && right_.type == f32 && lanes.contiguous_from(0) == e_.lanes()) {
        e_.vfmadd231ps(accumulator(chain, 0, j), held(0), e_.at(right_pointer_, lanes.bytes[0]));
        continue;
      }
      load_right(e_.spare(), lanes, term);
      for (int i = 0; i < rows_; ++i)
        e_.add_product(how_, accumulator(chain, i, j), held(i), e_.spare(), extra);
    }
  }

  void add_to(const Vector& total, const Xbyak::Operand& more) {
    how_.is_integer() ? e_.vpaddd(total, total, more) : e_.vaddps(total, total, more);
  }

  void emit_epilogue() {
    if (how_.is_integer() && !stores_totals(spec_)) {
      for (const Cell& cell : cells_) e_.vcvtdq2ps(e_.vector(cell.reg), e_.vector(cell.reg));
    }
    epilogue_.emit(cells_);
  }

  void merge_accumulators() {
    for (int row = 0; row < rows_; ++row) {
      std::vector<Vector> sums;
      for (int j = 0; j < vectors_; ++j) {
        const Vector& sum = sums.emplace_back(accumulator(0, row, j));
        for (int chain = 1; chain < spec_.chains; ++chain) add_to(sum, accumulator(chain, row, j));
      }
      if (depth_.in_lanes) e_.join_lanes(Op::add, sums, e_.spare());
    }
  }

  void subtract_zero_point() {
    const Vector& zero_point = e_.vector(e_.register_count() - 2);
    pointers_.point_at(reg::pointer, spec_.zero_point);
    e_.load(zero_point, reg::pointer, {tile_.operands[spec_.zero_point].type, {}, 0, e_.lanes(), 0});
    e_.vcvtps2dq(zero_point, zero_point);
    for (int j = 0; j < vectors_; ++j) {
      const Vector& excess = accumulator(0, tile_.rows, j);
      e_.vpmulld(excess, excess, zero_point);
      for (int row = 0; row < tile_.rows; ++row)
        e_.vpsubd(accumulator(0, row, j), accumulator(0, row, j), excess);
    }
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
      add_to(e_.vector(cells_[i].reg), partial(i));
    }
    e_.L(summed);
    jump_if(offsetof(Pass, last), true, last);
    for (std::size_t i = 0; i < cells_.size(); ++i) e_.vmovups(partial(i), e_.vector(cells_[i].reg));
    e_.jmp(done);
    e_.L(last);
    emit_epilogue();
    e_.L(done);
  }

  const Xbyak::Reg64 left_pointer_{Xbyak::Operand::RAX};
  const Xbyak::Reg64 right_pointer_{Xbyak::Operand::RCX};
  const Xbyak::Reg64 ahead_ = reg::column_tile;
  const Xbyak::Reg64 counter_ = reg::pointer;

  const ContractSpec& spec_;
  const ContractSpec::Depth& depth_;
  const Operand& left_;
  const Operand& right_;
  const Multiplier& how_;
  int64_t left_bytes_;
  int64_t right_bytes_;
  TileSpec tile_;
  Emitter e_;
  Pointers pointers_;
  Epilogue epilogue_;
  int rows_;
  int vectors_;  // Accumulators in a row.
  std::vector<Cell> cells_;
  int spill_bytes_;
};

}  // namespace

std::shared_ptr<const Code> generate(const ContractSpec& spec) { return ContractGenerator(spec).generate(); }

}  // namespace primjit::detail::x64
