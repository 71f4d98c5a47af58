#include "primitives/drivers/loops_schedule.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>

#include "primitives/drivers/machine.hpp"

namespace primjit::detail {
namespace {

using llvm::Nest;
using llvm::Tile;
using llvm::View;
using Axes = std::vector<int>;

constexpr double task_cycles = 4000;
constexpr double terms_in_a_block = 256;
constexpr int64_t transposed_block = 64;
// Below this, nothing is worth the time that LLVM would take over more code.
constexpr double small_cycles = 3000;

double element_bytes(const View& view) { return bits_of(view.type) / 8.0; }
double extent_of(const Nest& nest, int axis) { return static_cast<double>(nest.extent(axis)); }

// What the nest touches of a tensor, counting the windows' overlaps once.
double footprint(const Nest& nest, const View& view) {
  double elements = 1;
  for (int axis = 0; axis < nest.rank(); ++axis)
    elements *= view.offset.stride(axis) > 0 ? extent_of(nest, axis) : 1;
  return std::min(elements, nest.reach(view.offset) + 1) * element_bytes(view);
}

// The axes along which a view moves, from the shortest step to the longest.
Axes axes_by_stride(const Nest& nest, const View& view) {
  Axes axes;
  for (int axis = 0; axis < nest.rank(); ++axis) {
    if (view.offset.stride(axis) > 0) axes.push_back(axis);
  }
  std::ranges::stable_sort(axes, {},
                           [&](int axis) { return std::pair(view.offset.stride(axis), -nest.extent(axis)); });
  return axes;
}

// A vector holds a register's worth of the widest values of the innermost loop.
int width_of(const Nest& nest, Isa isa) {
  int bits = nest.term.empty() ? std::max(bits_of(nest.store.type), 16) : 32;
  for (const Instruction& step : nest.term.empty() ? nest.result : nest.term) {
    if (step.type != undef) bits = std::max(bits, bits_of(step.type) == 4 ? 32 : bits_of(step.type));
  }
  return (128 << static_cast<int>(isa)) / bits;
}

// A tile of up to `vectors` that takes as many of the axes as it needs to fill them.
Tile tile_along(const Nest& nest, const Axes& axes, int width, int vectors) {
  Tile tile{.width = width, .extents = std::vector<int64_t>(nest.axes.size(), 1)};
  int64_t points = 1;
  for (const int axis : axes) {
    int64_t count = int64_t{width} * vectors / points;
    const int64_t filling = width / std::gcd<int64_t>(points, width);
    if (count < nest.extent(axis) && count > filling) count -= count % filling;
    if (count < 2) break;
    tile.lane_axes.push_back(axis);
    tile.extents[axis] = std::min(count, nest.extent(axis));
    if (count < nest.extent(axis)) break;
    points *= nest.extent(axis);
  }
  return tile;
}

bool moves_in_lanes(const Tile& tile, const View& view) {
  return std::ranges::any_of(tile.lane_axes, [&](int axis) { return view.offset.stride(axis) > 0; });
}

// Adds rows along the longest axis on which they share some vector of the term.
void add_rows(const Nest& nest, Tile& tile, int most) {
  const std::vector<const View*> loads = nest.loads_of(nest.term);
  for (int axis = 0; axis < nest.rank(); ++axis) {
    if (nest.axes[axis].reduction || tile.extents[axis] > 1) continue;
    const bool shares = std::ranges::any_of(loads, [&](const View* view) {
      return view->offset.stride(axis) == 0 && moves_in_lanes(tile, *view);
    });
    if (shares && (tile.row_axis < 0 || nest.extent(axis) >= nest.extent(tile.row_axis)))
      tile.row_axis = axis;
  }
  if (tile.row_axis < 0) return;
  const int64_t extent = nest.extent(tile.row_axis);
  tile.extents[tile.row_axis] = even_size(extent, most);
}

// For one vector of a view.
double access_cycles(const Nest& nest, const Tile& tile, const View& view, bool is_store) {
  const llvm::Spread spread =
      tile.spread(nest, view.offset, {tile.width, std::min(tile.width, tile.row_points())});
  const double decoding = bits_of(view.type) == 4 ? 2 : bits_of(view.type) < 32 ? 0.5 : 0;
  if (!spread.varying.empty()) return decoding + machine::gather_cycles * tile.width;
  const auto pieces = static_cast<double>(llvm::pieces_of(spread.offsets, view.dense && !is_store).size());
  const double each = is_store ? (bits_of(view.type) == 4 ? 4 : 2) : 1.25;
  return decoding + (pieces == 1 ? 0.5 : pieces * each);
}

double program_cycles(const Nest& nest, const Tile& tile, const Program& program, int rows, double vectors) {
  double cycles = machine::program_cycles(program);
  for (const View* view : nest.loads_of(program)) {
    const bool is_shared = rows > 1 && view->offset.stride(tile.row_axis) == 0;
    const bool is_masked = std::ranges::any_of(
        view->bounds, [&](const llvm::Bound& bound) { return tile.varies_in_lanes(bound.value); });
    cycles += (access_cycles(nest, tile, *view, false) + (is_masked ? 1 : 0)) / (is_shared ? rows : 1) /
              (moves_in_lanes(tile, *view) ? 1 : vectors);
  }
  return cycles;
}

// The tiles along an axis. One that the lanes do not fill counts by its vectors.
double tile_count(const Nest& nest, const Tile& tile, int axis) {
  const int64_t step = tile.extents[axis];
  if (axis == tile.row_axis || step == 1) return static_cast<double>(ceil_div(nest.extent(axis), step));
  const int64_t whole = nest.extent(axis) / step;
  const int64_t rest = tile.row_points() / step * (nest.extent(axis) % step);
  return static_cast<double>(whole) + static_cast<double>(ceil_div(rest, tile.width)) /
                                          static_cast<double>(ceil_div(tile.row_points(), tile.width));
}

double compute_cycles(const Nest& nest, const Tile& tile) {
  constexpr double loop_cycles = 2;
  constexpr double horizontal_cycles = 12;
  double tiles = 1;
  double steps = 1;
  for (int axis = 0; axis < nest.rank(); ++axis)
    (nest.axes[axis].reduction ? steps : tiles) *= tile_count(nest, tile, axis);
  const double vectors = std::ceil(1.0 * tile.row_points() / tile.width);
  const double finish =
      program_cycles(nest, tile, nest.result, 1, vectors) + access_cycles(nest, tile, nest.store, true);
  double cycles = loop_cycles + tile.rows() * (tile.folds_lanes(nest) ? vectors + horizontal_cycles + finish
                                                                      : vectors * finish);
  if (!nest.term.empty()) {
    const double term = 0.5 + program_cycles(nest, tile, nest.term, tile.rows(), vectors);
    cycles += steps * std::max(loop_cycles + tile.rows() * vectors * term, machine::multiply_add_latency + 1);
  }
  // Partial results are there for threads to share, so a tile must not take them all.
  return (nest.store.slot == View::scratch ? std::max(tiles, 16.0) : tiles) * cycles;
}

// The lanes lie where some tensor is contiguous, or along the longest axis.
std::vector<Axes> lane_choices(const Nest& nest) {
  std::vector<Axes> choices;
  const auto add = [&](Axes axes) {
    const bool reduction = !axes.empty() && nest.axes[axes[0]].reduction;
    std::erase_if(axes, [&](int axis) { return nest.axes[axis].reduction != reduction; });
    if (std::ranges::find(choices, axes) == choices.end()) choices.push_back(std::move(axes));
  };
  add(axes_by_stride(nest, nest.store));
  for (const View& view : nest.loads) add(axes_by_stride(nest, view));
  if (nest.rank() > 0)
    add({static_cast<int>(std::ranges::max_element(nest.axes, {}, &Axis::extent) - nest.axes.begin())});
  return choices;
}

std::pair<Tile, double> choose_tile(const Nest& nest, Isa isa) {
  const int width = width_of(nest, isa);
  const int accumulators = isa == Isa::avx512 ? 24 : 10;
  const std::vector<Axes> choices = lane_choices(nest);
  std::pair<Tile, double> best{{}, HUGE_VAL};
  for (const int vectors : {1, 2, 4}) {
    // More code has to earn its place.
    double to_beat = 0.9 * best.second;
    for (const Axes& axes : choices) {
      Tile tile = tile_along(nest, axes, width, vectors);
      if (vectors > 1)
        add_rows(nest, tile,
                 std::min(8, accumulators / static_cast<int>(ceil_div(tile.row_points(), width))));
      const double cycles = compute_cycles(nest, tile);
      if (cycles < to_beat || best.first.extents.size() < nest.axes.size())
        best = {std::move(tile), to_beat = cycles};
    }
    if (best.second < small_cycles) break;
  }
  return best;
}

void move_to_back(Axes& axes, int axis) {
  if (std::erase(axes, axis) > 0) axes.push_back(axis);
}

// Long steps go outside. So do the axes of bounds, where a test skips the most.
void order_loops(llvm::LoopsSpec& spec) {
  const Nest& nest = spec.nest;
  const Tile& tile = spec.tile;
  std::vector<std::pair<bool, double>> keys(nest.axes.size());
  for (int axis = 0; axis < nest.rank(); ++axis) {
    (nest.axes[axis].reduction ? spec.reduction : spec.parallel).push_back(axis);
    keys[axis].second = nest.store.offset.stride(axis) * element_bytes(nest.store);
    for (const View& view : nest.loads) {
      keys[axis].second += view.offset.stride(axis) * element_bytes(view);
      for (const llvm::Bound& bound : view.bounds)
        keys[axis].first |= nest.axes[axis].reduction && bound.value.coefficients[axis] != 0;
    }
  }
  for (Axes* axes : {&spec.parallel, &spec.reduction}) {
    std::ranges::stable_sort(*axes, std::greater(), [&](int axis) { return keys[axis]; });
    if (!tile.lane_axes.empty()) move_to_back(*axes, tile.lane_axes.back());
  }
  if (tile.rows() == 1) return;
  // Of a contraction's two operands, the smaller is the one that is read again and again.
  const std::vector<const View*> loads = nest.loads_of(nest.term);
  const View& largest =
      *std::ranges::max(loads, {}, [&](const View* view) { return footprint(nest, *view); });
  std::ranges::stable_partition(spec.parallel, [&](int axis) { return largest.offset.stride(axis) > 0; });
}

// If the lanes lie across a tensor's rows, the innermost loop runs along those for a while, and so uses up
// the cache lines that a vector touches. Returns its axis, or -1.
int transposed_axis(const Nest& nest, const Tile& tile) {
  if (tile.rows() > 1 || tile.folds_lanes(nest)) return -1;
  std::vector<const View*> views{&nest.store};
  for (const View& view : nest.loads) views.push_back(&view);
  for (const View* view : views) {
    if (!moves_in_lanes(tile, *view)) continue;
    const int axis = axes_by_stride(nest, *view)[0];
    if (!nest.axes[axis].reduction && tile.extents[axis] == 1) return axis;
  }
  return -1;
}

// Gives blocks of about `tiles` tiles to the axes, the innermost first.
void cut(llvm::LoopsSpec& spec, std::span<const int> axes, double tiles) {
  for (const int axis : std::views::reverse(axes)) {
    const int64_t all = ceil_div(spec.nest.extent(axis), spec.tile.extents[axis]);
    const auto most = static_cast<int64_t>(std::clamp(tiles, 1.0, static_cast<double>(all)));
    const int64_t count = even_size(all, most);
    spec.blocks[axis] = count * spec.tile.extents[axis];
    tiles = count == all ? tiles / static_cast<double>(all) : 1;
  }
}

}  // namespace

LoopSchedule schedule_loops(Nest nest, Isa isa) {
  auto [tile, cycles] = choose_tile(nest, isa);
  double bytes = footprint(nest, nest.store);
  for (const View& view : nest.loads) bytes += footprint(nest, view);
  llvm::LoopsSpec spec{
      .isa = isa, .nest = std::move(nest), .tile = std::move(tile), .has_interior = cycles >= small_cycles};
  spec.blocks = spec.tile.extents;
  order_loops(spec);

  double tiles_in_a_task = task_cycles / cycles * static_cast<double>(spec.block_count(spec.parallel));
  std::span<const int> outer = spec.parallel;
  if (const int axis = transposed_axis(spec.nest, spec.tile); axis >= 0) {
    move_to_back(spec.parallel, axis);
    cut(spec, outer.last(1), transposed_block);
    outer = outer.first(outer.size() - 1);
    tiles_in_a_task /= static_cast<double>(spec.blocks[axis]);
  }
  cut(spec, outer, tiles_in_a_task);
  const bool rounds = !spec.nest.term.empty() && spec.nest.combiner == Combiner::sum &&
                      has_infinity(spec.nest.term.back().type);
  cut(spec, spec.reduction, rounds ? terms_in_a_block : HUGE_VAL);
  // The tiles' cycles count loads and arithmetic one after the other, which a core runs side by side.
  const Cost computing = machine::arithmetic(cycles * (halves_vectors(isa) ? 0.7 : 0.5));
  return {std::move(spec), overlapped(computing, machine::streaming(bytes), 0.5)};
}

}  // namespace primjit::detail
