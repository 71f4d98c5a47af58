#include "primitives/drivers/map.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include "primitives/drivers/kernel_set.hpp"
#include "primitives/drivers/machine.hpp"
#include "runtime/arithmetic.hpp"
#include "runtime/parallel.hpp"

namespace primjit::detail {
namespace {

constexpr int64_t task_elements = 8192;

// One of the two axes that tiles cover.
struct Side {
  int axis = 0;
  int64_t extent = 1;
  int tile = 1;
  int64_t block = 1;  // What one task covers.

  int64_t blocks() const { return ceil_div(extent, block); }
};

struct Map {
  Nest nest;
  Isa isa = Isa::avx2;
  Side rows = {};
  Side columns = {};
  std::vector<int> outer = {};
  int64_t outer_points = 1;
  int64_t outer_block = 1;
  int threads = 1;
};

class MapDriver final : public Driver {
 public:
  explicit MapDriver(std::shared_ptr<const Map> map) : map_(std::move(map)) {
    const Side& rows = map_->rows;
    const Side& columns = map_->columns;
    for (const int height : {rows.tile, static_cast<int>(rows.extent % rows.tile)}) {
      for (const int width : {columns.tile, static_cast<int>(columns.extent % columns.tile)}) {
        if (height == 0 || width == 0) continue;
        kernels_[height < rows.tile][width < columns.tile] =
            code_.get(x64::TransposeSpec{map_->nest.tile(map_->isa, rows.axis, height, columns.axis, width)});
      }
    }
  }

  void run(const Frame& frame) const override {
    const int64_t row_blocks = map_->rows.blocks();
    const int64_t column_blocks = map_->columns.blocks();
    const int64_t tasks = ceil_div(map_->outer_points, map_->outer_block) * row_blocks * column_blocks;
    parallel_for(frame.executor, map_->threads, tasks, [&](int64_t task, int) {
      const int64_t first = task / column_blocks / row_blocks * map_->outer_block;
      for (int64_t point = first; point < std::min(first + map_->outer_block, map_->outer_points); ++point) {
        move_block(frame.slots, point, task / column_blocks % row_blocks, task % column_blocks);
      }
    });
  }

  std::size_t bytes() const override { return sizeof *this + code_.bytes(); }

 private:
  // Calls visit(first, tiles, is_tail) for runs of evenly spaced tiles that cover a block.
  template <class Visit> void for_each_run(const Side& side, int64_t block, const Visit& visit) const {
    const int64_t end = std::min(side.extent, (block + 1) * side.block);
    int64_t first = block * side.block;
    while (first + side.tile <= end) {
      const int64_t tiles =
          std::min((end - first) / side.tile, map_->nest.even_run(side.axis, first, side.tile));
      visit(first, tiles, false);
      first += tiles * side.tile;
    }
    if (first < end) visit(first, 1, true);
  }

  void move_block(void* const* slots, int64_t point, int64_t row_block, int64_t column_block) const {
    const std::vector<View>& views = map_->nest.views;
    std::array<std::uintptr_t, x64::max_operands> bases;
    for (std::size_t v = 0; v < views.size(); ++v) bases[v] = views[v].origin(slots);
    add_point(map_->nest, map_->outer, point, bases.data());
    for_each_run(map_->rows, row_block, [&](int64_t row, int64_t row_tiles, bool row_tail) {
      for_each_run(map_->columns, column_block, [&](int64_t column, int64_t column_tiles, bool column_tail) {
        x64::Run run;
        run.row_tiles = row_tiles;
        run.column_tiles = column_tiles;
        for (std::size_t v = 0; v < views.size(); ++v) {
          run.offsets[v] =
              views[v].bytes_at(map_->rows.axis, row) + views[v].bytes_at(map_->columns.axis, column);
        }
        kernels_[row_tail][column_tail](&run, bases.data(), nullptr);
      });
    });
  }

  std::shared_ptr<const Map> map_;
  KernelSet code_;
  std::array<std::array<x64::Kernel, 2>, 2> kernels_{};  // By whether the rows and the columns are a tail.
};

// Takes from `axes` the one along which the view moves least, or makes one up if none is left.
Side take_innermost(Nest& nest, std::vector<int>& axes, int view) {
  const auto stride = [&](int axis) {
    return nest.moves(view, axis) ? std::abs(nest.views[view].steps[axis].innermost_stride()) : INT64_MAX;
  };
  if (axes.empty()) return {.axis = nest.add_unit_axis(false)};
  const int axis = std::ranges::min(axes, {}, stride);
  std::erase(axes, axis);
  return {axis, nest.extent(axis)};
}

// The largest tile up to `wanted` that every layout allows, of whole vectors if there is one.
void choose_tile(const Nest& nest, Side& side, int wanted, int64_t wanted_block) {
  const auto largest = [&](int step) {
    int tile = wanted / step * step;
    while (tile > 0 && !nest.fits(side.axis, tile)) tile -= step;
    return tile;
  };
  const int64_t period = nest.period(side.axis);
  side.tile = side.extent <= wanted ? static_cast<int>(side.extent) : largest(std::min(wanted, 8));
  if (side.tile == 0)
    side.tile = period <= 96 && wanted > 4 ? static_cast<int>(std::min(period, side.extent)) : largest(1);
  side.block = round_up(ceil_div(side.extent, ceil_div(side.extent, wanted_block)), side.tile);
}

}  // namespace

Step map_step(Nest nest, const Target& target) {
  const auto source = std::ranges::min_element(nest.epilogue, {}, [](const Instruction& step) {
    return std::pair(step.op != Op::load, step.immediate);
  });
  nest.swap_views(1, static_cast<int>(source->immediate));
  *source = {.op = Op::reduced, .type = f32};

  std::vector<int> axes(nest.axes.size());
  std::iota(axes.begin(), axes.end(), 0);
  Side columns = take_innermost(nest, axes, 0);
  const auto contiguous = [&](int axis) { return nest.views[1].steps[axis].innermost_stride() == 1; };
  const bool across = !contiguous(columns.axis) && std::ranges::any_of(axes, contiguous);
  Side rows = take_innermost(nest, axes, across ? 1 : 0);
  std::ranges::sort(axes, std::greater(), [&](int axis) { return nest.views[0].steps[axis].stride; });

  // A transposed tile is a whole cache line both ways.
  const int lanes = x64::lanes_of(target.isa);
  const bool long_rows = columns.extent > 4 * lanes && nest.period(columns.axis) == 1;
  choose_tile(nest, columns, across ? 16 : 4 * lanes, across ? 128 : task_elements);
  choose_tile(nest, rows,
              across      ? 16
              : long_rows ? 1
                          : 4,
              std::max<int64_t>(task_elements / columns.block, 1));

  auto map = std::make_shared<Map>(Map{std::move(nest), target.isa, rows, columns, axes});
  for (const int axis : axes) map->outer_points *= map->nest.extent(axis);
  map->outer_block = std::max<int64_t>(task_elements / (rows.block * columns.block), 1);

  const auto elements = static_cast<double>(map->outer_points * rows.extent * columns.extent);
  const double vectors = elements / static_cast<double>(std::min<int64_t>(lanes, columns.tile));
  const double cycles =
      std::max(vectors * (8 * (across ? machine::transpose_cycles : machine::copy_cycles) +
                          machine::program_cycles(map->nest.epilogue)),
               machine::stream_cycles(elements * static_cast<double>(map->nest.views[0].element_bytes +
                                                                     map->nest.views[1].element_bytes)));
  map->threads = machine::threads_for(cycles, target.threads);
  return {.name = fmt::format("x64:{}:{}", across ? "transpose" : "copy", to_string(target.isa)),
          .seconds = machine::seconds(cycles, map->threads),
          .rank = machine::seconds(cycles, target.deterministic ? 1 : map->threads),
          .build = [map] { return std::make_unique<const MapDriver>(map); }};
}

void offer_maps(const Plan& plan, const Stage& stage, const Target& target, Offers& offers) {
  offers.steps.push_back(map_step(lower(plan, stage), target));
}

}  // namespace primjit::detail
