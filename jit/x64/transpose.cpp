// The transpose generator: turns tiles of a source that lies across the lanes, through an epilogue.

#include <algorithm>

#include "jit/x64/epilogue.hpp"

namespace primjit::detail::x64 {
namespace {

class TransposeGenerator {
 public:
  explicit TransposeGenerator(const TileSpec& tile)
      : tile_(tile),
        source_(tile.operands[1]),
        e_(tile.isa),
        pointers_(e_, tile),
        epilogue_(e_, tile, pointers_) {}

  std::shared_ptr<const Code> generate() {
    const auto emit_tile = [this] {
      for (int row = 0; row < tile_.rows; row += 4) {
        for (int column = 0; column < tile_.columns; column += e_.lanes()) {
          const Cell first{row, column, std::min(e_.lanes(), tile_.columns - column)};
          const int rows = std::min(4, tile_.rows - row);
          source_.interleaves(tile_.rows) ? load_interleaved(first, rows) : load_across(first, rows);
          if (std::ssize(cells_) + rows > max_cells || (rows < 4 && !source_.interleaves(tile_.rows)))
            flush();
        }
      }
      flush();
    };
    pointers_.walk_grid({1}, epilogue_.stack_bytes(max_cells), {emit_tile});
    return e_.finish();
  }

 private:
  static constexpr int max_cells = 8;

  const Vector& next_vector() { return e_.vector(next_register_++); }

  // Four rows at once. Loading the 128-bit parts from where they lie leaves only the shuffles within
  // each part, which are the cheap ones.
  void load_across(const Cell& first, int rows) {
    std::array<Vector, 4> vectors;
    for (int i = 0; i < 4; ++i) {
      vectors[i] = next_vector();
      e_.load_parts(vectors[i], pointers_.of(1), parts_across(source_, first, rows, i));
    }
    Vector extra = next_vector();
    e_.transpose4(vectors, extra);
    for (int i = 0; i < rows; ++i)
      cells_.push_back({first.row + i, first.column, first.count, vectors[i].getIdx()});
  }

  void load_interleaved(const Cell& first, int rows) {
    std::vector<Vector> vectors;
    for (int i = 0; i < rows; ++i) {
      const Lanes from = interleaved_vector(source_, first, rows, i, e_.lanes());
      if (from.count > 0) e_.load(vectors.emplace_back(e_.vector(max_cells + i)), pointers_.of(1), from);
    }
    const Vector& extra = e_.vector(max_cells + 4);
    for (int row = 0; row < rows; ++row) {
      std::vector<int> picks;
      for (int element = row; std::ssize(picks) < first.count; element += rows) picks.push_back(element);
      const Vector& to = next_vector();
      e_.pick(to, vectors, picks, extra);
      cells_.push_back({row, first.column, first.count, to.getIdx()});
    }
  }

  void flush() {
    epilogue_.emit(cells_);
    cells_.clear();
    next_register_ = 0;
  }

  const TileSpec& tile_;
  const Operand& source_;
  Emitter e_;
  Pointers pointers_;
  Epilogue epilogue_;
  std::vector<Cell> cells_;
  int next_register_ = 0;
};

}  // namespace

std::shared_ptr<const Code> generate(const TransposeSpec& spec) {
  return TransposeGenerator(spec.tile).generate();
}

}  // namespace primjit::detail::x64
