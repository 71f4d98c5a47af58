#include "jit/llvm/tile.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

namespace primjit::detail::llvm {

int Tile::row_points() const {
  int64_t points = 1;
  for (const int axis : lane_axes) points *= extents[axis];
  return static_cast<int>(points);
}

std::vector<Lanes> Tile::vectors(int points, int row) const {
  std::vector<Lanes> all;
  for (int first = 0; first < points; first += width)
    all.push_back({width, std::min(width, points - first), first, row});
  return all;
}

bool Tile::varies_in_lanes(const Affine& affine) const {
  return std::ranges::any_of(lane_axes, [&](int axis) { return affine.coefficients[axis] != 0; });
}

std::vector<int64_t> Tile::shifts(const Affine& affine, const Lanes& lanes) const {
  std::vector<int64_t> all(lanes.width,
                           row_axis < 0 ? 0 : wrapping(0, affine.coefficients[row_axis], lanes.row));
  for (int lane = 0; lane < lanes.width; ++lane) {
    int point = lanes.first + std::min(lane, lanes.count - 1);
    for (const int axis : lane_axes) {
      const auto extent = static_cast<int>(extents[axis]);
      all[lane] = wrapping(all[lane], affine.coefficients[axis], point % extent);
      point /= extent;
    }
  }
  return all;
}

int64_t Tile::alignment(const Nest& nest, int axis) const {
  if (axis == row_axis) return 1;
  return extents[axis] == nest.extent(axis) ? 0 : extents[axis];
}

// From tile to tile a numerator moves by multiples of some `unit` that divides the divisor, so only its
// whole units count. Lanes that are whole divisors apart in those keep their distance in every tile.
Spread Tile::spread(const Nest& nest, const Form& form, const Lanes& lanes) const {
  Spread result{{form.linear}, shifts(form.linear, lanes), {}};
  for (const Quotient& quotient : form.quotients) {
    const auto& [numerator, divisor, weight] = quotient;
    int64_t unit = divisor;
    for (int axis = 0; axis < nest.rank(); ++axis)
      unit = std::gcd(unit, numerator.coefficients[axis] * alignment(nest, axis));
    std::vector<int64_t> distances = shifts(numerator, lanes);
    const int64_t first = numerator.constant + distances[0];
    for (int64_t& distance : distances)
      distance = (floor_div(numerator.constant + distance, unit) - floor_div(first, unit)) * unit;
    if (std::ranges::any_of(distances, [&](int64_t distance) { return distance % quotient.divisor != 0; })) {
      result.varying.push_back(quotient);
      continue;
    }
    for (int lane = 0; lane < lanes.width; ++lane)
      result.offsets[lane] = wrapping(result.offsets[lane], distances[lane] / divisor, weight);
    // Whole divisors go into the offsets, so that a tile's vectors share one quotient.
    const int64_t whole = floor_div(first, divisor) - floor_div(numerator.constant, divisor);
    const int64_t rest = first - whole * divisor;
    const bool shared = floor_div(rest, unit) == floor_div(numerator.constant, unit);
    result.base.quotients.push_back(quotient);
    if (shared) {
      for (int64_t& offset : result.offsets) offset = wrapping(offset, whole, weight);
    } else {
      result.base.quotients.back().numerator.constant = first;
    }
  }
  for (int64_t& offset : result.offsets) offset = wrapping(offset, result.base.linear.constant);
  result.base.linear.constant = 0;
  return result;
}

bool Tile::is_even(const Nest& nest, const Form& form) const {
  for (int axis = 0; axis < nest.rank(); ++axis) {
    if (form.linear.coefficients[axis] % 2 != 0 && alignment(nest, axis) % 2 != 0) return false;
  }
  return std::ranges::all_of(form.quotients, [](const Quotient& each) { return each.weight % 2 == 0; });
}

std::vector<Piece> pieces_of(std::span<const int64_t> offsets, bool bridge) {
  const std::uint64_t longest_step = bridge ? 4 : 1;
  std::vector<int64_t> sorted(offsets.begin(), offsets.end());
  std::ranges::sort(sorted);
  std::vector<Piece> pieces;
  for (auto start = sorted.begin(); start != sorted.end();) {
    auto last = std::adjacent_find(start, sorted.end(), [&](int64_t a, int64_t b) {
      return static_cast<std::uint64_t>(wrapping(b, a, -1)) > longest_step;
    });
    if (last == sorted.end()) --last;
    const int64_t run = *last - *start + 1;
    const auto length = static_cast<int>(std::bit_floor(std::min<std::size_t>(run, offsets.size())));
    // The last piece of a run overlaps the one before it rather than reach past the end.
    for (int64_t done = 0; done < run; done += length)
      pieces.push_back({*start + std::min(done, run - length), length});
    start = last + 1;
  }
  return pieces;
}

// It does if each high half is stored together with its low half.
bool owns_its_bytes(const Nest& nest, const Tile& tile) {
  for (const Lanes& lanes : tile.vectors(tile.folds_lanes(nest) ? 1 : tile.row_points())) {
    const auto [base, offsets, varying] = tile.spread(nest, nest.store.offset, lanes);
    if (!varying.empty() || !tile.is_even(nest, base)) return false;
    for (auto each = offsets.begin(); each != offsets.end(); ++each) {
      if (*each % 2 != 0 && std::find(offsets.begin(), each, *each - 1) == each) return false;
    }
  }
  return true;
}

}  // namespace primjit::detail::llvm
