#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "jit/plan.hpp"
#include "jit/steps.hpp"
#include "jit/x64/kernel.hpp"

namespace primjit::detail {

// An access with its layout applied: the element's offset is a sum with one term for each axis.
// An index that is used as a value is a view too, of no tensor.
struct View {
  static constexpr int no_slot = -1;

  int slot = 0;
  DataType type = f32;
  std::int64_t offset = 0;
  std::vector<Steps> steps = {};
  bool padded = false;    // Its last word ends in padding.
  bool in_words = false;  // As in x64::Operand.
  bool trimmed = false;   // Likewise.

  // 4-bit elements come in pairs.
  std::int64_t bytes_of(std::int64_t elements) const { return elements * x64::element_bits(type) >> 3; }
  double element_bytes() const { return x64::element_bits(type) / 8.0; }
  bool has_nibbles() const { return x64::element_bits(type) == 4; }
  std::int64_t bytes_at(int axis, std::int64_t position) const { return bytes_of(steps[axis].at(position)); }
  std::uintptr_t origin(void* const* slots) const { return base(slot, slots) + bytes_of(offset); }
  static std::uintptr_t base(int slot, void* const* slots) {
    return slot == no_slot ? 0 : reinterpret_cast<std::uintptr_t>(slots[slot]);
  }
  // How many of its strides are not a multiple of `count`.
  int strides_off(int count) const;
  // How far its neighbours along an axis are; furthest of all if it does not move.
  std::int64_t distance(int axis) const {
    return steps[axis].moves() ? std::abs(steps[axis].innermost_stride()) : INT64_MAX;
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

  bool operator==(const Window&) const = default;
};

struct Range {
  std::int64_t first = 0;
  std::int64_t count = 1;
};

// The taps that a window leaves at a position, and how many positions from there on leave the same.
struct Span {
  Range taps;
  std::int64_t positions = 0;
};
Span span_at(const Window& window, std::int64_t taps, std::int64_t position);

// A simple stage as loops over memory. Axes of extent 1 are gone, unless a window needs them, and axes that
// every view walks as one are merged.
struct Nest {
  std::vector<Axis> axes;
  std::vector<View> views;  // The store, the loads, then the indices.
  std::vector<Window> windows;
  Program epilogue;   // Its loads number the views.
  Program step = {};  // Of the fold, if there is one: Op::reduced combined with a term.
  Combiner combiner = Combiner::sum;

  std::int64_t extent(int axis) const { return axes[axis].extent; }
  bool moves(int view, int axis) const { return views[view].steps[axis].moves(); }
  const Window* window_on(int axis) const;
  // The parallel or the reduction axes, those along which the view moves most first.
  std::vector<int> axes_by_distance(int view, bool reduction) const;
  int add_unit_axis(bool reduction);
  // Removes the last of `from` and returns it, or makes an axis up if there is none.
  int take_last(std::vector<int>& from, bool reduction);
  void swap_views(int a, int b);  // In the epilogue too, but not in the step.

  // The same questions as Steps answers, for all views at once.
  bool fits(int axis, std::int64_t tile) const;
  std::int64_t even_run(int axis, std::int64_t first, std::int64_t tile) const;
  std::int64_t period(int axis) const;

  // Whether neighbours along the axis lie in groups of `count`, each at a multiple of that in memory.
  bool is_grouped(int view, int axis, int count) const;
  // Whether they make whole words in that way, to the end of the axis.
  bool fills_words(int view, int axis) const;
  // Makes such a view one of its words, typed f32, which kernels move unchanged. The axis then counts words.
  void view_as_words(int view, int axis);

  x64::TileSpec tile(Isa isa, int row_axis, int rows, int column_axis, int columns) const;
};

// Whether the access has a View: a block must not be crossed by a sum of axes.
bool is_separable(const Plan& plan, const Stage& stage, const Access& access);

// Whether a divided index is one axis in equal groups, which a View treats as a block that does not move.
bool is_in_groups(const MemoryDesc& desc, const Access& access, std::size_t dim);

// An empty sum of products reads nothing, and its factors' strides may mean nothing.
bool sums_nothing(const Plan& plan, const Stage& stage);

// The windows in which the stage's loads leave their tensors; nothing if one does so in another way.
std::optional<std::vector<Window>> windows_of(const Plan& plan, const Stage& stage);

// Why the x86 generators cannot run a simple stage, whatever its layouts; empty if they can. With
// `converts_factors`, a contraction's factors may be of any kind.
std::string x64_obstacle(const Plan& plan, const Stage& stage, Isa isa, bool converts_factors = false);

// Needs separable accesses and no obstacle.
Nest lower(const Plan& plan, const Stage& stage);
// The same with the stage's own axes.
Nest lower_axis_by_axis(const Plan& plan, const Stage& stage);

// Merges axes and drops those of extent 1, as `lower` does.
void simplify(Nest& nest);

// Adds to each view's address what the point numbered `index` of `axes`, outermost first, moves it by.
void add_point(const Nest& nest, std::span<const int> axes, std::int64_t index, std::uintptr_t* addresses);

}  // namespace primjit::detail
