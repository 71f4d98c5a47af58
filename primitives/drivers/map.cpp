#include "primitives/drivers/map.hpp"

#include <algorithm>

#include "primitives/drivers/grid.hpp"
#include "primitives/drivers/machine.hpp"
#include "runtime/arithmetic.hpp"

namespace primjit::detail {
namespace {

// The axes of a tile.
struct Orientation {
  int column = 0;
  int row = 0;
  int turned = 0;       // The load that is transposed; 0 for none.
  bool across = false;  // That load or the store lies across the lanes.
  double cycles = 0;
};

Orientation orient(const Nest& nest, int column, int row, Isa isa) {
  const int lanes = x64::lanes_of(isa);
  const auto rows = static_cast<int>(std::min<int64_t>(nest.extent(row), 16));
  Orientation o{column, row};
  double cycles = machine::program_cycles(nest.epilogue) + 0.5;
  for (int v = 0; v < std::ssize(nest.views); ++v) {
    const View& view = nest.views[v];
    const x64::Operand operand{view.type, view.steps[row], view.steps[column]};
    const bool turns = operand.lies_across() && rows > 1 && nest.extent(column) > 1 &&
                       (v == 0 ? view.type == f32 || operand.interleaves(rows) : o.turned == 0);
    if (!turns) {
      cycles += access_cycles(nest, v, column, lanes);
      continue;
    }
    o.turned = v;
    o.across = true;
    const double per_element = machine::transpose_cycles * (v == 0 ? 1.25 : 1) * 4 / std::min(rows, 4);
    cycles += operand.interleaves(rows)
                  ? rows + 1
                  : per_element * static_cast<double>(std::min<int64_t>(lanes, nest.extent(column)));
  }
  o.cycles = cycles * vectors_along(nest, column, lanes);
  for (int axis = 0; axis < std::ssize(nest.axes); ++axis)
    o.cycles *= axis == column ? 1 : static_cast<double>(nest.extent(axis));
  return o;
}

// The axes along which the store, and then each load, is nearest are tried as columns and as rows.
Orientation best_orientation(Nest& nest, Isa isa) {
  std::vector<int> by_store = nest.axes_by_distance(0, false);
  std::vector<int> near;
  near.push_back(nest.take_last(by_store, false));
  near.push_back(nest.take_last(by_store, false));
  for (const View& view : nest.views) {
    const auto contiguous =
        std::ranges::find_if(by_store, [&](int axis) { return view.distance(axis) == 1; });
    if (contiguous == by_store.end()) continue;
    near.push_back(*contiguous);
    by_store.erase(contiguous);
  }
  Orientation best = orient(nest, near[0], near[1], isa);
  for (const int column : near) {
    for (const int row : near) {
      if (row == column) continue;
      if (const Orientation other = orient(nest, column, row, isa); other.cycles < 0.95 * best.cycles)
        best = other;
    }
  }
  return best;
}

// The transpose generator takes the value of operand 1 as the tile's.
void make_source(Nest& nest, int view) {
  nest.swap_views(1, view);
  const Expr source(Op::reduced, f32, {});
  nest.epilogue = flatten(rebuild(
      nest.epilogue, [&](const Expr& x) { return x->op == Op::load && x->immediate == 1 ? source : x; }));
}

}  // namespace

Step map_step(Nest nest, const Target& target) {
  const Orientation o = best_orientation(nest, target.isa);
  if (o.turned > 0) make_source(nest, o.turned);

  // A transposed tile is a whole cache line both ways. Any other has vectors enough to hide their latency.
  const int lanes = x64::lanes_of(target.isa);
  const int vectors = machine::program_cycles(nest.epilogue) > 4 && target.isa == Isa::avx512 ? 8 : 4;
  int columns = fitting_tile(nest, o.column, o.across && nest.extent(o.row) > 4 ? 16 : vectors * lanes, 8);
  if (const int64_t period = nest.period(o.column);
      columns < std::min<int64_t>(8, nest.extent(o.column)) && period <= 96)
    columns = static_cast<int>(std::min(period, nest.extent(o.column)));
  const bool whole_rows = columns == nest.extent(o.column) || nest.period(o.column) > 1;
  const int rows = fitting_tile(nest, o.row, o.across ? 16 : whole_rows ? 4 : 1, 4);

  Grid grid{std::move(nest), target.isa, {o.row, rows}, {o.column, columns}};
  grid.others = grid.nest.axes_by_distance(0, false);
  std::erase_if(grid.others, [&](int axis) { return axis == o.row || axis == o.column; });
  if (o.across && rows > 4) grid.widest_task = 128;
  grid.cycles = o.cycles;
  grid.algorithm = o.turned > 0 ? "transpose" : "sweep";
  grid.kernel_for = [turns = o.turned > 0](KernelSet& code, x64::TileSpec tile) {
    return turns ? code.get(x64::TransposeSpec{std::move(tile)}) : code.get(x64::SweepSpec{std::move(tile)});
  };
  return grid_step(std::move(grid), target);
}

void offer_sweeps(const Plan& plan, const Stage& stage, const Target& target, Offers& offers) {
  std::string obstacle = x64_obstacle(plan, stage, target.isa);
  const auto separable = [&](const Access& access) { return is_separable(plan, stage, access); };
  if (obstacle.empty() && !(std::ranges::all_of(stage.loads, separable) && separable(stage.stores[0].access)))
    obstacle = "an index crosses the blocks of a layout";
  if (!obstacle.empty())
    return offers.declined.push_back({fmt::format("x64:sweep:{}", to_string(target.isa)), obstacle});
  if (stage.folds.empty()) return offers.steps.push_back(map_step(lower(plan, stage), target));
  offer_fold(lower(plan, stage), target, offers);
}

}  // namespace primjit::detail
