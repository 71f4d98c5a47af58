#include "primitives/drivers/rows.hpp"

namespace primjit::detail {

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

int height_along(const Product& product, int axis, int max_height) {
  if (product.nest.period(axis) == 1) return max_height;
  // Tiles in a blocked layout start at multiples of their height, which a window's boxes do not.
  int height = product.nest.window_on(axis) == nullptr ? max_height : 1;
  while (!product.nest.fits(axis, height)) --height;
  return height;
}

Cut cut_box(const Product& product, const Box& box, int max_height) {
  Cut best;
  double best_merit = 0;
  for (std::size_t along = product.rows.size(); along-- > 0;) {
    const int axis = product.rows[along];
    const int64_t count = box.rows[along].count;
    const int limit = height_along(product, axis, max_height);
    const int64_t tiles = ceil_div(count, limit);
    // An outer axis has its rows far apart, so it must be clearly better.
    const double merit = static_cast<double>(count) / static_cast<double>(tiles);
    if (merit <= 1.3 * best_merit) continue;
    best_merit = merit;
    if (product.nest.period(axis) == 1) {
      const auto height = static_cast<int>(ceil_div(count, tiles));
      const int64_t tall = count - (height - 1) * tiles;
      best = {along, height, tall, height - 1, tiles - tall};
    } else {
      best = {along, limit, count / limit, static_cast<int>(count % limit), tiles - count / limit};
    }
  }
  return best;
}

}  // namespace primjit::detail
