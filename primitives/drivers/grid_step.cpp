// How tiles cover a grid, and what that costs.

#include <fmt/core.h>

#include <algorithm>

#include "primitives/drivers/grid.hpp"
#include "primitives/drivers/machine.hpp"
#include "runtime/arithmetic.hpp"

namespace primjit::detail {
namespace {

// What the views read and write, counting a window's taps once.
double bytes_of(const Nest& nest) {
  double sum = 0;
  for (const View& view : nest.views) {
    double bytes = view.slot == View::no_slot ? 0 : view.element_bytes();
    for (int axis = 0; axis < std::ssize(nest.axes); ++axis) {
      const Window* window = nest.window_on(axis);
      const int64_t extent = window != nullptr && axis == window->tap_axis
                                 ? std::min(window->stride, nest.extent(axis))
                                 : nest.extent(axis);
      const Steps& steps = view.steps[axis];
      if (steps.moves())
        bytes *=
            static_cast<double>(steps.innermost_stride() == 0 ? ceil_div(extent, steps.period()) : extent);
    }
    sum += bytes;
  }
  return sum;
}

std::string describe(const Grid& grid) {
  double outputs = 1;
  double terms = 1;
  for (const Axis& axis : grid.nest.axes)
    (axis.reduction ? terms : outputs) *= static_cast<double>(axis.extent);
  return fmt::format("{}: {:.0f} values{}, in tiles of {} x {}", grid.name.substr(0, grid.name.find(':')),
                     outputs, terms > 1 ? fmt::format(" of {:.0f} terms", terms) : "", grid.rows.tile,
                     grid.columns.tile);
}

}  // namespace

Step grid_step(Grid grid, const Target& target) {
  if (grid.others.empty()) grid.others.push_back(grid.nest.add_unit_axis(false));
  // Where traffic is the limit, the last term still puts the better kernel first.
  const Cost work = std::max(machine::arithmetic(grid.cycles), machine::streaming(bytes_of(grid.nest))) +
                    machine::arithmetic(grid.cycles / 10);
  const double cycles = machine::cycles_of(work);
  const int threads = machine::threads_for(cycles, target.threads);
  Step step{.name = "x64:" + grid.name, .cost = machine::on_threads(work, threads), .threads = threads};
  step.rank = target.deterministic ? machine::seconds(cycles, 1) : step.seconds();
  if (target.explains) step.tiling = {describe(grid)};
  step.build = [shared = std::make_shared<const Grid>(std::move(grid)), cycles, threads] {
    return build_grid(shared, cycles, threads);
  };
  return step;
}

std::vector<Stretch> stretches_of(const Nest& nest, int axis) {
  const Window* window = nest.window_on(axis);
  const int64_t extent = nest.extent(axis);
  if (window == nullptr) return {{0, extent}};
  std::vector<Stretch> stretches;
  for (int64_t first = 0; first < extent; first = stretches.back().end) {
    const Span span = span_at(*window, nest.extent(window->tap_axis), first);
    stretches.push_back({first, first + std::min(span.positions, extent - first), span.taps});
  }
  return stretches;
}

double vectors_along(const Nest& nest, int axis, int lanes) {
  int64_t vectors = 0;
  for (const Stretch& stretch : stretches_of(nest, axis))
    vectors += ceil_div(stretch.end - stretch.first, lanes);
  return static_cast<double>(vectors);
}

double access_cycles(const Nest& nest, int view, int axis, int lanes) {
  const Steps& steps = nest.views[view].steps[axis];
  const double conversion = nest.views[view].type == f32 ? 0 : nest.views[view].has_nibbles() ? 3 : 1;
  const int64_t used = std::min<int64_t>(lanes, nest.extent(axis));
  if (!steps.moves() || nest.views[view].slot == View::no_slot) return 0.5 + conversion;
  const int64_t piece = steps.innermost_stride() != 1 && steps.innermost_stride() != 0 ? 1
                        : steps.blocks.empty()                                         ? lanes
                                                                                       : steps.blocks[0].size;
  return conversion +
         (piece >= used ? 0.5 : 1.25 * static_cast<double>(ceil_div(used, std::min<int64_t>(piece, 4))));
}

int fitting_tile(const Nest& nest, int axis, int wanted, int grain) {
  const int64_t period = nest.period(axis);
  // The tiles of a window start anywhere.
  if (nest.window_on(axis) != nullptr && period > 1) return 1;
  if (nest.extent(axis) <= wanted) return static_cast<int>(nest.extent(axis));
  for (const int step : {grain, 1}) {
    for (int tile = wanted / step * step; tile > 0; tile -= step) {
      if (nest.fits(axis, tile)) return tile;
    }
  }
  return 1;
}

}  // namespace primjit::detail
