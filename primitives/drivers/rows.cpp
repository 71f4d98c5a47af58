#include "primitives/drivers/rows.hpp"

namespace primjit::detail {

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
