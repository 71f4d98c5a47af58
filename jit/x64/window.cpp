// The window generator: folds over taps, with a total of its own in each lane.

#include <algorithm>

#include "jit/x64/folder.hpp"
#include "runtime/arithmetic.hpp"

namespace primjit::detail::x64 {
namespace {

int vectors_in(const TileSpec& tile) { return static_cast<int>(ceil_div(tile.columns, lanes_of(tile.isa))); }

class WindowGenerator final : public Folder {
 public:
  explicit WindowGenerator(const WindowSpec& spec)
      : Folder(spec.tile, spec.fold, spec.tile.rows * vectors_in(spec.tile)) {}

 private:
  std::vector<Cell> column_of(int chain, int vector) const {
    const int column = vector * e_.lanes();
    std::vector<Cell> cells;
    cells.reserve(tile_.rows);
    for (int row = 0; row < tile_.rows; ++row)
      cells.push_back({row, column, std::min(e_.lanes(), tile_.columns - column),
                       total(chain, vector * tile_.rows + row)});
    return cells;
  }

  void fold_terms(int terms) override {
    for (int term = 0; term < terms; ++term) {
      for (int vector = 0; vector < vectors_in(tile_); ++vector)
        fold_column(term, column_of(term % fold_.chains, vector));
    }
  }

  // What is the same in every row, such as a depthwise filter's tap, is loaded once.
  void fold_column(int term, const std::vector<Cell>& cells) {
    const auto load_term = [&](const Vector& to, int operand, const Cell& cell) {
      const Operand& layout = tile_.operands[operand];
      load(to, operand, layout.columns, cell.column, cell.count,
           layout.rows.at(cell.row) + fold_.loops.back().steps[operand].at(term));
    };
    FreeRegisters free = free_registers();
    for (int position = 0; position < std::ssize(evaluator_.program()); ++position) {
      const Instruction& instruction = evaluator_.program()[position];
      if (instruction.op != Op::load) continue;
      const auto operand = static_cast<int>(instruction.immediate);
      const bool shares =
          tile_.rows > 1 && !tile_.operands[operand].rows.moves() && free.count() >= evaluator_.peak();
      const int reg = shares ? free.take() : nowhere;
      if (shares) load_term(e_.vector(reg), operand, cells[0]);
      evaluator_.share(position, reg);
    }
    step(cells, free, load_term);
  }

  std::vector<Cell> finish_totals() override {
    std::vector<Cell> cells;
    for (int vector = 0; vector < vectors_in(tile_); ++vector)
      std::ranges::copy(column_of(0, vector), std::back_inserter(cells));
    return cells;
  }
};

}  // namespace

std::shared_ptr<const Code> generate(const WindowSpec& spec) { return WindowGenerator(spec).generate(); }

}  // namespace primjit::detail::x64
