#include "primitives/drivers/grid.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>

#include "primitives/drivers/machine.hpp"
#include "primitives/drivers/recorded.hpp"
#include "runtime/arithmetic.hpp"
#include "runtime/parallel.hpp"

namespace primjit::detail {
namespace {

// A task is long enough to hide its own cost, and short enough for its tiles to meet in the cache.
constexpr double shortest_task_cycles = 4000;
constexpr double longest_task_cycles = 20000;
constexpr std::size_t most_recorded_calls = 32;

// One axis of the grid: the kernels' columns, rows and layers, and then those that the driver walks.
struct Level {
  int axis = 0;
  int tile = 1;
  int64_t block = 1;  // What one task covers.
  int64_t blocks = 1;
  int window = -1;
  std::vector<Stretch> stretches = {};
  std::vector<int> sizes = {};  // Of its tiles, the whole one first.
  std::vector<int> tails = {};  // For each stretch, the position in `sizes` of what whole tiles leave.
};
constexpr std::size_t kernel_levels = 3;
constexpr std::size_t max_levels = 3 * max_rank;

Level level_of(const Nest& nest, Side side, int64_t wanted_block) {
  const int64_t extent = nest.extent(side.axis);
  Level level{side.axis, side.tile};
  level.block = round_up(ceil_div(extent, ceil_div(extent, std::max<int64_t>(wanted_block, 1))), side.tile);
  level.blocks = ceil_div(extent, level.block);
  if (const Window* window = nest.window_on(side.axis))
    level.window = static_cast<int>(window - nest.windows.data());
  level.stretches = stretches_of(nest, side.axis);
  level.sizes = {side.tile};
  for (const Stretch& stretch : level.stretches) {
    const auto tail = static_cast<int>((stretch.end - stretch.first) % side.tile);
    const auto known = tail == 0 ? level.sizes.begin() : std::ranges::find(level.sizes, tail);
    level.tails.push_back(static_cast<int>(known - level.sizes.begin()));
    if (known == level.sizes.end()) level.sizes.push_back(tail);
  }
  return level;
}

class GridDriver final : public Driver {
 public:
  GridDriver(std::shared_ptr<const Grid> grid, double wanted_tasks, int threads)
      : grid_(std::move(grid)), nest_(grid_->nest), threads_(threads) {
    double points = 1 / wanted_tasks;  // Of a task.
    for (const Axis& axis : nest_.axes) points *= axis.reduction ? 1 : static_cast<double>(axis.extent);
    const auto add_level = [&](Side side, int64_t most) {
      const auto wanted =
          static_cast<int64_t>(std::min(points + 0.5, static_cast<double>(nest_.extent(side.axis))));
      const Level& level = levels_.emplace_back(level_of(nest_, side, std::min(wanted, most)));
      points /= static_cast<double>(std::min(level.block, nest_.extent(side.axis)));
      tasks_ *= level.blocks;
    };
    // A task has a whole tile's rows, however few columns that leaves it.
    points /= grid_->rows.tile;
    add_level(grid_->columns, grid_->widest_task);
    points *= grid_->rows.tile;
    add_level(grid_->rows, INT64_MAX);
    for (const int axis : std::views::reverse(grid_->others)) add_level({axis}, INT64_MAX);
    make_kernels();
  }

  int64_t tasks() const { return tasks_; }
  std::size_t bytes() const override { return sizeof *this + levels_.size() * 256 + code_.bytes(); }

  void run(const Frame& frame) const override {
    parallel_for(frame.executor, threads_, tasks_, [&](int64_t task, int) {
      run_task(frame.slots, task, [](x64::Kernel kernel, const x64::Run& run, const Addresses& bases) {
        kernel(&run, bases.data(), nullptr);
      });
    });
  }

  // Hands each of a task's kernel calls to `call`.
  template <class Call> void run_task(void* const* slots, int64_t task, const Call& call) const {
    Walk walk;
    for (std::size_t i = 0; i < levels_.size(); ++i) {
      const Level& level = levels_[i];
      walk.first[i] = 0;
      if (level.blocks == 1) continue;
      walk.first[i] = task % level.blocks * level.block;
      task /= level.blocks;
    }
    for (std::size_t v = 0; v < nest_.views.size(); ++v) {
      walk.bases[v] = nest_.views[v].origin(slots);
      walk.run.offsets[v] = 0;
    }
    walk_level(levels_.size() - 1, walk, call);
  }

 private:
  struct Walk {
    std::array<int64_t, max_levels> first;  // Of the task's block.
    std::array<int, kernel_levels> size;    // Positions in Level::sizes.
    Addresses bases;
    x64::Run run;
  };

  void make_kernels() {
    for (const int height : levels_[1].sizes) {
      for (const int width : levels_[0].sizes) {
        x64::TileSpec tile = nest_.tile(grid_->isa, levels_[1].axis, height, levels_[0].axis, width);
        for (std::size_t v = 0; v < nest_.views.size(); ++v)
          tile.operands[v].layer_stride = nest_.views[v].steps[levels_[2].axis].at(1);
        kernels_.push_back(grid_->kernel_for(code_, std::move(tile)));
      }
    }
  }

  void move(Walk& walk, int axis, int64_t position, int64_t sign) const {
    if (position == 0) return;
    for (std::size_t v = 0; v < nest_.views.size(); ++v)
      walk.run.offsets[v] += sign * nest_.views[v].bytes_at(axis, position);
  }

  // Tiles are counted from the start of their stretch, and belong to the block in which they start.
  template <class Call> void walk_level(std::size_t i, Walk& walk, const Call& call) const {
    const Level& level = levels_[i];
    const int64_t low = walk.first[i];
    const int64_t high = low + level.block;
    for (std::size_t s = 0; s < level.stretches.size() && level.stretches[s].first < high; ++s) {
      const Stretch& stretch = level.stretches[s];
      if (stretch.end <= low) continue;
      if (level.window >= 0) {
        walk.run.tap_counts[level.window] = stretch.taps.count;
        move(walk, nest_.windows[level.window].tap_axis, stretch.taps.first, 1);
      }
      const int64_t whole_end = stretch.end - (level.tails[s] == 0 ? 0 : level.sizes[level.tails[s]]);
      int64_t first = std::max(low, stretch.first);
      if (low > stretch.first && stretch.first > 0)
        first = stretch.first + round_up(low - stretch.first, level.tile);
      while (first < std::min(high, stretch.end)) {
        int64_t tiles = 1;
        if (i < kernel_levels && first < whole_end) {
          const int64_t rest = std::min(high, whole_end) - first;
          tiles = std::min(level.tile == 1 ? rest : ceil_div(rest, level.tile),
                           nest_.even_run(level.axis, first, level.tile));
        }
        if (i < kernel_levels) {
          (i == 0 ? walk.run.column_tiles : i == 1 ? walk.run.row_tiles : walk.run.layers) = tiles;
          walk.size[i] = first < whole_end ? 0 : level.tails[s];
        }
        move(walk, level.axis, first, 1);
        if (i > 0) {
          walk_level(i - 1, walk, call);
        } else {
          call(kernels_[walk.size[1] * level.sizes.size() + walk.size[0]], walk.run, walk.bases);
        }
        move(walk, level.axis, first, -1);
        first += tiles * level.tile;
      }
      if (level.window >= 0) move(walk, nest_.windows[level.window].tap_axis, stretch.taps.first, -1);
    }
  }

  std::shared_ptr<const Grid> grid_;
  const Nest& nest_;
  int threads_;
  std::vector<Level> levels_;  // Innermost first.
  int64_t tasks_ = 1;
  KernelSet code_;
  std::vector<x64::Kernel> kernels_;  // For each size of the rows, and of the columns.
};

std::unique_ptr<const Driver> build(const std::shared_ptr<const Grid>& grid, double cycles, int threads) {
  double tasks = std::ceil(cycles / longest_task_cycles / threads);
  if (threads > 1)
    tasks = std::max(tasks, std::min(std::floor(cycles / shortest_task_cycles / threads), 4.0));
  auto loops = std::make_unique<const GridDriver>(grid, std::max(tasks, 1.0) * threads, threads);
  if (threads > 1 || loops->tasks() > 4) return loops;
  Recording recording(grid->nest);
  std::size_t calls = 0;
  for (int64_t task = 0; task < loops->tasks(); ++task) {
    loops->run_task(Recording::null_slots(), task,
                    [&](x64::Kernel kernel, const x64::Run& run, const Addresses& bases) {
                      if (++calls <= most_recorded_calls) recording.add(kernel, run, bases);
                    });
  }
  if (calls > most_recorded_calls) return loops;
  return std::move(recording).driver(std::move(loops));
}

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

}  // namespace

Step grid_step(Grid grid, const Target& target) {
  if (grid.others.empty()) grid.others.push_back(grid.nest.add_unit_axis(false));
  // Where traffic is the limit, the last term still puts the better kernel first.
  const double cycles = std::max(grid.cycles, machine::stream_cycles(bytes_of(grid.nest))) + grid.cycles / 10;
  const int threads = machine::threads_for(cycles, target.threads);
  return {.name = fmt::format("x64:{}:{}", grid.algorithm, to_string(target.isa)),
          .seconds = machine::seconds(cycles, threads),
          .rank = machine::seconds(cycles, target.deterministic ? 1 : threads),
          .build = [shared = std::make_shared<const Grid>(std::move(grid)), cycles, threads] {
            return build(shared, cycles, threads);
          }};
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
