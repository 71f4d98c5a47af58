#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "jit/plan.hpp"
#include "jit/steps.hpp"
#include "jit/x64/kernel.hpp"

namespace primjit::detail {

// An access with its layout applied: the element's offset is a sum with one term for each axis.
struct View {
  int slot = 0;
  DataType type = f32;
  std::int64_t element_bytes = sizeof(float);
  std::int64_t offset = 0;
  std::vector<Steps> steps = {};

  std::int64_t bytes_at(int axis, std::int64_t position) const {
    return steps[axis].at(position) * element_bytes;
  }
  std::uintptr_t origin(void* const* slots) const {
    return reinterpret_cast<std::uintptr_t>(slots[slot]) + offset * element_bytes;
  }
};

// A term counts only where 0 <= start + position * stride + tap * dilation < limit.
struct Window {
  int position_axis = 0;
  int tap_axis = 0;
  std::int64_t start = 0;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;
  std::int64_t limit = 0;
};

// A stage as loops over memory. Axes of extent 1 are gone, unless a window needs them, and axes that
// every view walks as one are merged.
struct Nest {
  std::vector<Axis> axes;
  std::vector<View> views;  // The store, then the loads.
  std::vector<Window> windows;
  Program epilogue;  // Its loads number the views.

  std::int64_t extent(int axis) const { return axes[axis].extent; }
  bool moves(int view, int axis) const { return views[view].steps[axis].moves(); }
  const Window* window_on(int axis) const;
  int add_unit_axis(bool reduction);
  void swap_views(int a, int b);

  // The same questions as Steps answers, for all views at once.
  bool fits(int axis, std::int64_t tile) const;
  std::int64_t even_run(int axis, std::int64_t first, std::int64_t tile) const;
  std::int64_t period(int axis) const;

  x64::TileSpec tile(Isa isa, int row_axis, int rows, int column_axis, int columns) const;
};

// Whether the access has a View: a block must not be crossed by a sum of axes.
bool is_separable(const Plan& plan, const Stage& stage, const Access& access);

// Why the x86 generators cannot run a stage, whatever its layouts; empty if they can.
std::string x64_obstacle(const Plan& plan, const Stage& stage);

// Needs separable accesses and no obstacle.
Nest lower(const Plan& plan, const Stage& stage);

// Merges axes and drops those of extent 1, as `lower` does.
void simplify(Nest& nest);

// Adds to each view's address what the point numbered `index` of `axes`, outermost first, moves it by.
void add_point(const Nest& nest, std::span<const int> axes, std::int64_t index, std::uintptr_t* addresses);

}  // namespace primjit::detail
