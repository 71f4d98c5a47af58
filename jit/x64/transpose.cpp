// The transpose generator: moves tiles from one layout to another, through an epilogue.

#include <algorithm>
#include <cstddef>

#include "jit/x64/epilogue.hpp"

namespace primjit::detail::x64 {
namespace {

class TransposeGenerator {
 public:
  explicit TransposeGenerator(const TileSpec& tile)
      : tile_(tile), source_(tile.operands[1]), e_(tile.isa), epilogue_(e_, tile, true) {}

  std::shared_ptr<const Code> generate() {
    const int stack = epilogue_.stack_bytes(max_cells);
    Xbyak::Label next_row;
    Xbyak::Label next_column;
    e_.advance(e_.rsp, -stack);
    e_.xor_(reg::row_tile, reg::row_tile);
    e_.L(next_row);
    e_.xor_(reg::column_tile, reg::column_tile);
    e_.align_loop();
    e_.L(next_column);
    epilogue_.point_at(source_pointer_, 1);
    move_tile();
    e_.inc(reg::column_tile);
    e_.cmp(reg::column_tile, e_.ptr[reg::run + offsetof(Run, column_tiles)]);
    e_.jb(next_column);
    e_.inc(reg::row_tile);
    e_.cmp(reg::row_tile, e_.ptr[reg::run + offsetof(Run, row_tiles)]);
    e_.jb(next_row);
    e_.advance(e_.rsp, stack);
    e_.vzeroupper();
    e_.ret();
    return e_.finish();
  }

 private:
  static constexpr int max_cells = 8;

  void move_tile() {
    const bool across = source_.lies_across() && tile_.rows > 1 && tile_.columns > 1;
    const int height = across ? 4 : 1;
    for (int row = 0; row < tile_.rows; row += height) {
      for (int column = 0; column < tile_.columns; column += e_.lanes()) {
        if (std::ssize(cells_) + height > max_cells) flush();
        const int count = std::min(e_.lanes(), tile_.columns - column);
        across ? load_across(row, column, count) : load_along(row, column, count);
      }
    }
    flush();
  }

  void load_along(int row, int column, int count) {
    cells_.push_back({row, column, count, next_register_++});
    const Lanes lanes(source_.type, source_.columns, column, count, source_.rows.at(row));
    e_.load(e_.vector(cells_.back().reg), source_pointer_, lanes);
  }

  // Four rows at once. Loading the 128-bit parts from where they lie leaves only the shuffles within
  // each part, which are the cheap ones.
  void load_across(int row, int column, int count) {
    const int rows = std::min(4, tile_.rows - row);
    std::array<Vector, 4> vectors;
    for (int i = 0; i < 4; ++i) {
      vectors[i] = e_.vector(next_register_++);
      e_.load_parts(vectors[i], source_pointer_, parts_across(source_, {row, column, count}, rows, i));
    }
    Vector extra = e_.vector(next_register_++);
    e_.transpose4(vectors, extra);
    for (int i = 0; i < rows; ++i) cells_.push_back({row + i, column, count, vectors[i].getIdx()});
    if (rows < 4) flush();
  }

  void flush() {
    epilogue_.emit(cells_);
    cells_.clear();
    next_register_ = 0;
  }

  const Xbyak::Reg64 source_pointer_{Xbyak::Operand::RAX};
  const TileSpec& tile_;
  const Operand& source_;
  Emitter e_;
  Epilogue epilogue_;
  std::vector<Cell> cells_;
  int next_register_ = 0;
};

}  // namespace

std::shared_ptr<const Code> generate(const TransposeSpec& spec) {
  return TransposeGenerator(spec.tile).generate();
}

}  // namespace primjit::detail::x64
