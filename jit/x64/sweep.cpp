// The sweep generator: passes along rows that lie in the lanes, to map them or to fold each into one value.

#include <algorithm>

#include "jit/x64/folder.hpp"

namespace primjit::detail::x64 {
namespace {

std::shared_ptr<const Code> generate_map(const TileSpec& tile) {
  Emitter e(tile.isa);
  Pointers pointers(e, tile);
  Epilogue epilogue(e, tile, pointers);
  std::vector<Cell> cells;
  for (int row = 0; row < tile.rows; ++row) {
    for (int column = 0; column < tile.columns; column += e.lanes())
      cells.push_back({row, column, std::min(e.lanes(), tile.columns - column)});
  }
  pointers.walk_grid({}, 0, {[&] { epilogue.emit(cells); }});
  return e.finish();
}

// Each of the tile's columns has a vector of totals in each chain. A cell's row is its first term.
class SweepGenerator final : public Folder {
 public:
  explicit SweepGenerator(const SweepSpec& spec) : Folder(spec.tile, spec.fold, spec.tile.columns, true) {}

 private:
  void fold_terms(int terms) override {
    const auto load_terms = [this](const Vector& to, int operand, const Cell& cell) {
      load(to, operand, fold_.loops.back().steps[operand], cell.row, cell.count,
           tile_.operands[operand].columns.at(cell.column));
    };
    const int lanes = e_.lanes();
    const int vectors = terms / lanes;
    for (int first = 0; first < vectors; first += fold_.chains) {
      std::vector<Cell> cells;
      for (int column = 0; column < tile_.columns; ++column) {
        for (int chain = 0; chain < std::min(fold_.chains, vectors - first); ++chain)
          cells.push_back({(first + chain) * lanes, column, lanes, total(chain, column)});
      }
      step(cells, free_registers(), load_terms);
    }
    // The lanes past the last term hold no term, so they keep their totals.
    const int tail = terms % lanes;
    for (int column = 0; column < tile_.columns && tail > 0; ++column) {
      FreeRegisters free = free_registers();
      const Cell copy{vectors * lanes, column, tail, free.take()};
      const Vector& kept = e_.vector(total(vectors % fold_.chains, column));
      e_.vmovaps(e_.vector(copy.reg), kept);
      step({&copy, 1}, free, load_terms);
      e_.blend(kept, e_.vector(copy.reg), (1U << tail) - 1);
    }
  }

  std::vector<Cell> finish_totals() override {
    std::vector<Vector> totals;
    totals.reserve(tile_.columns);
    for (int column = 0; column < tile_.columns; ++column) totals.push_back(e_.vector(total(0, column)));
    e_.join_lanes(join_op(), totals, e_.vector(free_registers().take()));
    return {{0, 0, tile_.columns, total(0, 0)}};
  }
};

}  // namespace

std::shared_ptr<const Code> generate(const SweepSpec& spec) {
  return spec.fold.loops.empty() ? generate_map(spec.tile) : SweepGenerator(spec).generate();
}

}  // namespace primjit::detail::x64
