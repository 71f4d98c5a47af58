#include "primitives/drivers/nest.hpp"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "runtime/arithmetic.hpp"

namespace primjit::detail {
namespace {

void remove_axis(Nest& nest, int axis) {
  nest.axes.erase(nest.axes.begin() + axis);
  for (View& view : nest.views) view.steps.erase(view.steps.begin() + axis);
  for (Window& window : nest.windows) {
    if (window.position_axis > axis) --window.position_axis;
    if (window.tap_axis > axis) --window.tap_axis;
  }
}

bool continues(const Nest& nest, int inner, int outer) {
  return inner != outer && nest.axes[inner].reduction == nest.axes[outer].reduction &&
         nest.window_on(inner) == nullptr && nest.window_on(outer) == nullptr &&
         std::ranges::all_of(nest.views, [&](const View& view) {
           return view.steps[inner].blocks.empty() && view.steps[outer].blocks.empty() &&
                  view.steps[outer].stride == view.steps[inner].stride * nest.extent(inner);
         });
}

}  // namespace

// Both ends of the range fall as the position grows, each when one more tap crosses a border.
Span span_at(const Window& window, int64_t taps, int64_t position) {
  const int64_t origin = window.start + position * window.stride;
  const auto first_tap_from = [&](int64_t border) {
    return std::clamp<int64_t>(-floor_div(origin - border, window.dilation), 0, taps);
  };
  const auto positions_until_change = [&](int64_t border, int64_t tap) {
    return tap == 0 ? INT64_MAX : ceil_div(border - origin - (tap - 1) * window.dilation, window.stride);
  };
  const int64_t first = first_tap_from(0);
  const int64_t end = first_tap_from(window.limit);
  return {{first, end - first},
          std::min(positions_until_change(0, first), positions_until_change(window.limit, end))};
}

int View::strides_off(int count) const {
  const auto is_off = [&](int64_t stride) { return stride % count != 0; };
  std::ptrdiff_t found = std::ranges::count_if(steps, is_off, &Steps::stride);
  for (const Steps& along : steps)
    found += std::ranges::count_if(along.blocks, is_off, &Steps::Block::stride);
  return static_cast<int>(found);
}

const Window* Nest::window_on(int axis) const {
  const auto found = std::ranges::find_if(
      windows, [&](const Window& window) { return window.position_axis == axis || window.tap_axis == axis; });
  return found == windows.end() ? nullptr : &*found;
}

std::vector<int> Nest::axes_by_distance(int view, bool reduction) const {
  std::vector<int> found;
  for (int axis = 0; axis < std::ssize(axes); ++axis) {
    if (axes[axis].reduction == reduction) found.push_back(axis);
  }
  std::ranges::stable_sort(found, std::greater(), [&](int axis) { return views[view].distance(axis); });
  return found;
}

int Nest::take_last(std::vector<int>& from, bool reduction) {
  if (from.empty()) return add_unit_axis(reduction);
  const int axis = from.back();
  from.pop_back();
  return axis;
}

int Nest::add_unit_axis(bool reduction) {
  axes.push_back({1, reduction});
  for (View& view : views) view.steps.emplace_back();
  return static_cast<int>(axes.size()) - 1;
}

void Nest::swap_views(int a, int b) {
  std::swap(views[a], views[b]);
  for (Instruction& each : epilogue) {
    if (each.op == Op::load && (each.immediate == a || each.immediate == b))
      each.immediate = a + b - each.immediate;
  }
}

bool Nest::fits(int axis, int64_t tile) const {
  return std::ranges::all_of(views, [&](const View& view) { return view.steps[axis].fits(tile); });
}

int64_t Nest::even_run(int axis, int64_t first, int64_t tile) const {
  int64_t run = INT64_MAX;
  for (const View& view : views) run = std::min(run, view.steps[axis].even_run(first, tile));
  return run;
}

int64_t Nest::period(int axis) const {
  int64_t period = 1;
  // Past the axis's extent the exact value makes no difference, and could overflow.
  for (const View& view : views) {
    const int64_t own = view.steps[axis].period();
    const int64_t factor = own / std::gcd(period, own);
    period = factor > extent(axis) / period ? std::max(period, extent(axis)) : period * factor;
  }
  return period;
}

bool Nest::is_grouped(int view, int axis, int count) const {
  const Steps& along = views[view].steps[axis];
  if (along.innermost_stride() != 1 || views[view].offset % count != 0) return false;
  return (along.blocks.empty() || along.blocks[0].size % count == 0) && views[view].strides_off(count) == 1;
}

bool Nest::fills_words(int view, int axis) const {
  const int count = x64::elements_in_word(views[view].type);
  return is_grouped(view, axis, count) && (extent(axis) % count == 0 || views[view].padded);
}

void Nest::view_as_words(int view, int axis) {
  View& words = views[view];
  const int count = x64::elements_in_word(words.type);
  Steps& along = words.steps[axis];
  if (along.blocks.empty()) {
    along.stride = extent(axis) > count ? count : 0;
  } else if (along.blocks[0].size == count) {
    along.blocks.erase(along.blocks.begin());
  } else {
    along.blocks[0] = {along.blocks[0].size / count, count};
  }
  for (Steps& steps : words.steps) {
    steps.stride /= count;
    for (Steps::Block& block : steps.blocks) block.stride /= count;
  }
  words.offset /= count;
  words.type = f32;
}

x64::TileSpec Nest::tile(Isa isa, int row_axis, int rows, int column_axis, int columns) const {
  x64::TileSpec spec{isa, rows, columns, {}, epilogue};
  spec.operands.reserve(views.size());
  for (const View& view : views)
    spec.operands.push_back(
        {view.type, view.steps[row_axis], view.steps[column_axis], 0, view.in_words, view.trimmed});
  return spec;
}

void simplify(Nest& nest) {
  for (int axis = static_cast<int>(nest.axes.size()); axis-- > 0;) {
    if (nest.extent(axis) == 1 && nest.window_on(axis) == nullptr) remove_axis(nest, axis);
  }
  for (int outer = static_cast<int>(nest.axes.size()); outer-- > 0;) {
    for (int inner = static_cast<int>(nest.axes.size()); inner-- > 0;) {
      if (!continues(nest, inner, outer)) continue;
      nest.axes[inner].extent *= nest.extent(outer);
      remove_axis(nest, outer);
      break;
    }
  }
}

void add_point(const Nest& nest, std::span<const int> axes, int64_t index, std::uintptr_t* addresses) {
  for (const int axis : std::views::reverse(axes)) {
    const int64_t position = index % nest.extent(axis);
    index /= nest.extent(axis);
    for (std::size_t v = 0; v < nest.views.size(); ++v) {
      addresses[v] += nest.views[v].bytes_at(axis, position);
    }
  }
}

}  // namespace primjit::detail
