// The window generator's step for products of bytes, as in a depthwise convolution. Each lane gathers its
// channel from several lines into one word, which all the rows that reach it multiply.

#include <algorithm>
#include <map>

#include "jit/x64/epilogue.hpp"
#include "jit/x64/invariants.hpp"
#include "runtime/arithmetic.hpp"

namespace primjit::detail::x64 {
namespace {

// An operand's offset at each point of all the loops but the last.
std::vector<std::int64_t> lines_of(std::span<const FoldSpec::Loop> loops, int operand) {
  std::vector<std::int64_t> lines(1);
  for (const FoldSpec::Loop& loop : loops.first(loops.size() - 1)) {
    for (const std::int64_t outer : std::exchange(lines, {})) {
      for (int term = 0; term < loop.extent; ++term) lines.push_back(outer + loop.steps[operand].at(term));
    }
  }
  return lines;
}

class ByteWindowGenerator {
 public:
  explicit ByteWindowGenerator(const ByteWindowSpec& spec)
      : spec_(spec),
        tile_(spec.tile),
        how_(spec.multiplier),
        last_(spec.loops.back()),
        taps_(static_cast<int>(last_.extent)),
        per_word_(how_.widens() ? 2 : 4),
        words_(static_cast<int>(ceil_div(std::ssize(lines_of(spec.loops, spec.source)), per_word_))),
        e_(tile_.isa),
        invariants_(tile_, true),
        pointers_(e_, tile_),
        epilogue_(e_, invariants_.tile(), pointers_,
                  invariants_.stack_bytes() + (words_ * taps_ + tile_.rows) * e_.vector_bytes()) {}

  std::shared_ptr<const Code> generate() {
    std::vector<Cell> cells;
    cells.reserve(tile_.rows);
    for (int row = 0; row < tile_.rows; ++row) cells.push_back({row, 0, tile_.columns, row});
    const auto begin_run = [this] {
      invariants_.emit_for_run(e_, pointers_);
      e_.prepare_to_interleave();
    };
    const auto begin_pile = [this] {
      invariants_.emit_for_tile(e_, pointers_);
      gather_weights();
      if (has_starts()) make_starts();
    };
    const auto emit_tile = [&] {
      sum_products();
      for (const Cell& cell : cells) e_.vcvtdq2ps(e_.vector(cell.reg), e_.vector(cell.reg));
      epilogue_.emit(cells);
    };
    pointers_.walk_grid({spec_.source}, epilogue_.stack_bytes(tile_.rows),
                        {emit_tile, begin_run, begin_pile});
    return e_.finish();
  }

 private:
  Xbyak::Address slot(int i) const {
    return e_.ptr[e_.rsp + invariants_.stack_bytes() + i * e_.vector_bytes()];
  }
  Xbyak::Address weights(int word, int tap) const { return slot(word * taps_ + tap); }
  Xbyak::Address start(int row) const { return slot(words_ * taps_ + row); }

  // The dot product of whole words takes an unsigned source, which a signed one becomes by adding 128.
  bool adds_128() const { return !how_.widens() && tile_.operands[spec_.source].type == s8; }
  bool has_starts() const { return how_.left_zero_point != 0 || adds_128(); }

  int first_row_like(int row) const {
    const auto has_same_taps = [&](int other) {
      for (int tap = 0; tap < taps_; ++tap) {
        if (last_.trim.leaves(row, tap) != last_.trim.leaves(other, tap)) return false;
      }
      return true;
    };
    int first = 0;
    while (!has_same_taps(first)) ++first;
    return first;
  }

  void gather(const Vector& to, int operand, int word, std::int64_t offset, const Vector& extra) {
    const std::vector<std::int64_t> lines = lines_of(spec_.loops, operand);
    std::vector<Lanes> fields;
    for (int i = word * per_word_; i < (word + 1) * per_word_ && i < std::ssize(lines); ++i)
      fields.emplace_back(tile_.operands[operand], 0, tile_.columns, offset + lines[i]);
    e_.interleave(to, pointers_.of(operand), fields, how_.widens(), extra);
  }

  void gather_weights() {
    e_.lend(FreeRegisters(e_).take_last(4));
    for (int word = 0; word < words_; ++word) {
      for (int tap = 0; tap < taps_; ++tap) {
        gather(e_.vector(0), spec_.weights, word, last_.steps[spec_.weights].at(tap), e_.vector(1));
        e_.vmovaps(weights(word, tap), e_.vector(0));
      }
    }
    e_.lend(0);
  }

  // Each total starts from what the zero point takes off the weights of just its own taps.
  void make_starts() {
    const Vector& factor = e_.vector(0);
    const Vector& ones = e_.vector(1);
    const Vector& sum = e_.vector(2);
    const Vector& loaded = e_.vector(3);
    e_.vmovups(factor, e_.bits(adds_128() ? -128 : 0));
    if (how_.left_zero_point != 0) {
      e_.load(loaded, pointers_.of(how_.left_zero_point),
              {tile_.operands[how_.left_zero_point], 0, tile_.columns, 0});
      e_.vcvtps2dq(loaded, loaded);
      e_.vpsubd(factor, factor, loaded);
    }
    e_.vmovups(ones, e_.bits(how_.widens() ? 0x00010001 : 0x01010101));
    for (int row = 0; row < tile_.rows; ++row) {
      if (first_row_like(row) != row) continue;
      e_.set(sum, 0);
      for (int i = 0; i < words_ * taps_; ++i) {
        if (!last_.trim.leaves(row, i % taps_)) continue;
        e_.vmovaps(loaded, slot(i));
        e_.add_product(how_, sum, ones, loaded, loaded);
      }
      e_.vpmulld(sum, sum, factor);
      e_.vmovaps(start(row), sum);
    }
  }

  void sum_products() {
    std::map<std::int64_t, std::vector<std::pair<int, int>>> uses;  // The rows and taps of each element.
    for (int row = 0; row < tile_.rows; ++row) {
      has_starts() ? e_.vmovaps(e_.vector(row), start(first_row_like(row))) : e_.set(e_.vector(row), 0);
      for (int tap = 0; tap < taps_; ++tap) {
        const std::int64_t offset =
            tile_.operands[spec_.source].rows.at(row) + last_.steps[spec_.source].at(tap);
        if (last_.trim.leaves(row, tap)) uses[offset].emplace_back(row, tap);
      }
    }
    const auto held = [this](int tap) -> const Vector& { return e_.vector(tile_.rows + tap); };
    const Vector& source = held(taps_);
    const Vector& extra = held(taps_ + 1);
    FreeRegisters rest(e_, tile_.rows + taps_ + (how_.widens() ? 1 : 2));
    e_.lend(rest.take_last(rest.count() < 2 ? 0 : rest.count()));
    for (int word = 0; word < words_; ++word) {
      for (int tap = 0; tap < taps_; ++tap) e_.vmovaps(held(tap), weights(word, tap));
      for (const auto& [offset, users] : uses) {
        gather(source, spec_.source, word, offset, extra);
        if (adds_128()) e_.vxorps(source, source, e_.bits(0x80808080));
        for (const auto& [row, tap] : users)
          e_.add_product(how_, e_.vector(row), source, held(tap), e_.spare());
      }
    }
    e_.lend(0);
  }

  const ByteWindowSpec& spec_;
  const TileSpec& tile_;
  const Multiplier& how_;
  const FoldSpec::Loop& last_;
  int taps_;
  int per_word_;
  int words_;  // That hold an element of every line.
  Emitter e_;
  Invariants invariants_;
  Pointers pointers_;
  Epilogue epilogue_;
};

}  // namespace

std::shared_ptr<const Code> generate(const ByteWindowSpec& spec) {
  return ByteWindowGenerator(spec).generate();
}

}  // namespace primjit::detail::x64
