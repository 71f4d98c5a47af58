#include "primitives/drivers/grid.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>

#include "primitives/drivers/recorded.hpp"
#include "runtime/arithmetic.hpp"
#include "runtime/parallel.hpp"

namespace primjit::detail {
namespace {

// A task is long enough to hide its own cost, and short enough for its tiles to meet in the cache.
constexpr double shortest_task_cycles = 4000;
constexpr double longest_task_cycles = 20000;
constexpr std::size_t most_recorded_calls = 32;

// What a kernel knows of one axis.
struct Shape {
  int size = 1;
  int64_t taps = 0;
  x64::Trim trim = {};

  bool operator==(const Shape&) const = default;
};

// Tiles of one shape, each after the one before.
struct Strip {
  Stretch stretch;
  int size = 1;
  int shape = 0;
};

// One axis of the grid: the kernels' columns, rows and layers, and then those that the driver walks.
struct Level {
  int axis = 0;
  int64_t block = 1;  // What one task covers.
  int64_t blocks = 1;
  int window = -1;  // Unless the kernels trim it.
  std::vector<Strip> strips = {};
  std::vector<Shape> shapes = {};
  int kernels_apart = 1;  // In the table of kernels, from shape to shape.

  void add(const Stretch& stretch, const Shape& shape) {
    const auto known = std::ranges::find(shapes, shape);
    strips.push_back({stretch, shape.size, static_cast<int>(known - shapes.begin())});
    if (known == shapes.end()) shapes.push_back(shape);
  }
};
constexpr std::size_t kernel_levels = 3;
constexpr std::size_t max_levels = 3 * max_rank;

void add_trimmed_tiles(Level& level, const Nest& nest, const Window& window, int tile) {
  const int64_t extent = nest.extent(level.axis);
  for (int64_t first = 0, end = 0; first < extent; first = end) {
    const auto size = static_cast<int>(std::min<int64_t>(tile, extent - first));
    const int64_t origin = window.start + first * window.stride;
    const int64_t reach =
        (size - 1) * window.stride + (nest.extent(window.tap_axis) - 1) * window.dilation + 1;
    const int64_t room = window.limit - origin - reach;
    const int64_t tiles =
        origin < 0 || room < 0 ? 1 : std::min(room / window.stride / size + 1, (extent - first) / size);
    end = first + tiles * size;
    level.add({first, end}, {size,
                             0,
                             {window.stride, window.dilation, std::max<int64_t>(-origin, 0),
                              reach + std::min<int64_t>(room, 0)}});
  }
}

Side side_of(const Grid& grid, std::size_t level) {
  return level == 0   ? grid.columns
         : level == 1 ? grid.rows
                      : Side{grid.others[grid.others.size() + 1 - level]};
}

// What a task covers of each level.
struct Blocks {
  Blocks(const Grid& grid, double wanted_tasks) {
    double points = 1 / wanted_tasks;  // Of a task.
    for (const Axis& axis : grid.nest.axes) points *= axis.reduction ? 1 : static_cast<double>(axis.extent);
    for (std::size_t level = 0; level < 2 + grid.others.size(); ++level) {
      const Side side = side_of(grid, level);
      const int64_t extent = grid.nest.extent(side.axis);
      // A task has a whole tile's rows, however few columns that leaves it.
      const double wanted =
          level == 0 ? std::min(points / grid.rows.tile, static_cast<double>(grid.widest_task)) : points;
      const int64_t count =
          ceil_div(extent, static_cast<int64_t>(std::clamp(
                               wanted + 0.5, 1.0, static_cast<double>(std::max<int64_t>(extent, 1)))));
      sizes[level] = round_up(ceil_div(extent, count), side.tile);
      const auto size = static_cast<double>(std::min(sizes[level], extent));
      points /= size;
      share *= size / static_cast<double>(extent);
      tasks *= ceil_div(extent, sizes[level]);
    }
  }

  // The share of the work that the busiest thread has, at most.
  double longest(int threads) const { return share * static_cast<double>(ceil_div(tasks, threads)); }

  std::array<int64_t, max_levels> sizes;
  int64_t tasks = 1;
  double share = 1;  // Of the largest task.
};

// Whole blocks rarely give the tasks that were asked for, and one too many may double the time.
Blocks even_blocks(const Grid& grid, double cycles, int threads) {
  double each = std::max(std::ceil(cycles / longest_task_cycles / threads), 1.0);
  if (threads > 1) each = std::max(each, std::min(std::floor(cycles / shortest_task_cycles / threads), 4.0));
  Blocks best(grid, each * threads);
  for (const double factor : {0.9, 0.8, 1.5, 1.8, 2.5, 3.5}) {
    if (threads == 1 || best.longest(threads) * threads < 1.1) break;
    if (const Blocks other(grid, factor * each * threads);
        other.longest(threads) < 0.95 * best.longest(threads))
      best = other;
  }
  return best;
}

Level level_of(const Grid& grid, Side side, int64_t block) {
  const Nest& nest = grid.nest;
  Level level{side.axis, block, ceil_div(nest.extent(side.axis), block)};
  const Window* window = nest.window_on(side.axis);
  if (window != nullptr && ((grid.trims_rows && side.axis == grid.rows.axis) ||
                            (grid.trims_columns && side.axis == grid.columns.axis))) {
    add_trimmed_tiles(level, nest, *window, side.tile);
    return level;
  }
  if (window != nullptr) level.window = static_cast<int>(window - nest.windows.data());
  for (const auto& [first, end, taps] : stretches_of(nest, side.axis)) {
    const auto tail = static_cast<int>((end - first) % side.tile);
    const int64_t known = grid.counts_taps ? taps.count : 0;
    if (end - tail > first) level.add({first, end - tail, taps}, {side.tile, known});
    if (tail > 0) level.add({end - tail, end, taps}, {tail, known});
  }
  return level;
}

class GridDriver final : public Driver {
 public:
  GridDriver(std::shared_ptr<const Grid> grid, const Blocks& blocks, int threads)
      : grid_(std::move(grid)), nest_(grid_->nest), threads_(threads), tasks_(blocks.tasks) {
    levels_.reserve(2 + grid_->others.size());
    for (std::size_t level = 0; level < 2 + grid_->others.size(); ++level)
      levels_.push_back(level_of(*grid_, side_of(*grid_, level), blocks.sizes[level]));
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

  std::vector<int64_t> task_sizes() const override {
    std::vector<int64_t> sizes(tasks_, 1);
    int64_t inner = 1;
    for (const Level& level : levels_) {
      for (int64_t task = 0; task < tasks_; ++task)
        sizes[task] *=
            std::min(level.block, nest_.extent(level.axis) - task / inner % level.blocks * level.block);
      inner *= level.blocks;
    }
    return sizes;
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
    walk_level(levels_.size() - 1, 0, walk, call);
  }

 private:
  struct Walk {
    std::array<int64_t, max_levels> first;  // Of the task's block.
    Addresses bases;
    x64::Run run;
  };

  void make_kernels() {
    int count = 1;
    for (Level& level : levels_)
      level.kernels_apart = std::exchange(count, count * static_cast<int>(level.shapes.size()));
    for (int kernel = 0; kernel < count; ++kernel) {
      const auto shape_of = [&](const Level& level) -> const Shape& {
        return level.shapes[kernel / level.kernels_apart % level.shapes.size()];
      };
      x64::TileSpec tile = nest_.tile(grid_->isa, levels_[1].axis, shape_of(levels_[1]).size, levels_[0].axis,
                                      shape_of(levels_[0]).size);
      for (std::size_t v = 0; v < nest_.views.size(); ++v)
        tile.operands[v].layer_stride = nest_.views[v].steps[levels_[2].axis].at(1);
      KnownTaps known{shape_of(levels_[1]).trim, shape_of(levels_[0]).trim};
      for (const Level& level : levels_) {
        if (level.window >= 0) known.counts[level.window] = shape_of(level).taps;
      }
      kernels_.push_back(grid_->kernel_for(code_, std::move(tile), known));
    }
  }

  void move(Walk& walk, int axis, int64_t position, int64_t sign) const {
    if (position == 0) return;
    for (std::size_t v = 0; v < nest_.views.size(); ++v)
      walk.run.offsets[v] += sign * nest_.views[v].bytes_at(axis, position);
  }

  // A tile belongs to the block in which it starts.
  template <class Call> void walk_level(std::size_t i, int kernel, Walk& walk, const Call& call) const {
    const Level& level = levels_[i];
    const int64_t low = walk.first[i];
    for (const auto& [stretch, size, shape] : level.strips) {
      const int64_t high = std::min(low + level.block, stretch.end);
      if (stretch.first >= high) break;
      if (stretch.end <= low) continue;
      if (level.window >= 0) {
        walk.run.tap_counts[level.window] = stretch.taps.count;
        move(walk, nest_.windows[level.window].tap_axis, stretch.taps.first, 1);
      }
      const int inner_kernel = kernel + shape * level.kernels_apart;
      int64_t first = std::max(low, stretch.first);
      if (low > stretch.first && size > 1) first = stretch.first + round_up(low - stretch.first, size);
      while (first < high) {
        int64_t tiles = 1;
        if (i < kernel_levels) {
          if (high - first > size)
            tiles = std::min(size == 1 ? high - first : ceil_div(high - first, size),
                             nest_.even_run(level.axis, first, size));
          (i == 0 ? walk.run.column_tiles : i == 1 ? walk.run.row_tiles : walk.run.layers) = tiles;
        }
        move(walk, level.axis, first, 1);
        if (i > 0) {
          walk_level(i - 1, inner_kernel, walk, call);
        } else {
          call(kernels_[inner_kernel], walk.run, walk.bases);
        }
        move(walk, level.axis, first, -1);
        first += tiles * size;
      }
      if (level.window >= 0) move(walk, nest_.windows[level.window].tap_axis, stretch.taps.first, -1);
    }
  }

  std::shared_ptr<const Grid> grid_;
  const Nest& nest_;
  int threads_;
  int64_t tasks_;
  std::vector<Level> levels_;  // Innermost first.
  KernelSet code_;
  std::vector<x64::Kernel> kernels_;  // For each choice of the levels' shapes.
};

}  // namespace

std::unique_ptr<const Driver> build_grid(const std::shared_ptr<const Grid>& grid, double cycles,
                                         int threads) {
  auto loops = std::make_unique<const GridDriver>(grid, even_blocks(*grid, cycles, threads), threads);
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

}  // namespace primjit::detail
