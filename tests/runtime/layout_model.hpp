#pragma once

#include <primjit/memory_desc.hpp>

#include <algorithm>
#include <cstdint>
#include <map>
#include <numeric>
#include <random>
#include <string>
#include <vector>

// A model of tagged layouts that knows no strides: it counts through memory, as a tag reads.
namespace primjit::test {

using Point = std::vector<std::int64_t>;

// In row-major order.
inline std::vector<Point> all_points(const Point& sizes) {
  std::vector<Point> points(1);
  for (const std::int64_t size : sizes) {
    std::vector<Point> longer;
    for (const Point& point : points) {
      for (std::int64_t i = 0; i < size; ++i) longer.emplace_back(point).push_back(i);
    }
    points = std::move(longer);
  }
  return points;
}

struct LayoutModel {
  Point dims;
  Point padded;
  std::string tag;
  std::map<Point, std::int64_t> place;  // Of each element; padding has none.
  std::int64_t size = 0;                // With padding.

  MemoryDesc desc(DataType type = f32) const { return {dims, type, tag}; }
};

class RandomLayouts {
 public:
  explicit RandomLayouts(unsigned seed) : random_(seed) {}

  std::int64_t between(std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(random_() % (high - low + 1));
  }

  Point order(std::size_t rank) {
    Point result(rank);
    std::iota(result.begin(), result.end(), 0);
    std::shuffle(result.begin(), result.end(), random_);
    return result;
  }

  Point dims(std::int64_t most_rank = 4) {
    Point result(between(1, most_rank));
    for (std::int64_t& size : result) size = std::max<std::int64_t>(1, between(0, 6));
    return result;
  }

  LayoutModel layout(const Point& dims) {
    LayoutModel model{dims, dims, {}, {}};
    Point loop_dims = order(dims.size());
    Point loop_sizes(dims.size());
    Point block(dims.size(), 1);
    std::string blocks;
    for (std::int64_t count = between(0, 3); count > 0; --count) {
      loop_dims.push_back(between(0, std::ssize(dims) - 1));
      loop_sizes.push_back(between(1, 4));
      block[loop_dims.back()] *= loop_sizes.back();
      blocks += std::to_string(loop_sizes.back()) + static_cast<char>('a' + loop_dims.back());
    }
    for (std::size_t loop = 0; loop < dims.size(); ++loop) {
      const std::int64_t dim = loop_dims[loop];
      loop_sizes[loop] = (dims[dim] + block[dim] - 1) / block[dim];
      model.padded[dim] = loop_sizes[loop] * block[dim];
      model.tag += static_cast<char>((std::ranges::count(loop_dims, dim) > 1 ? 'A' : 'a') + dim);
    }
    model.tag += blocks;

    for (const Point& counters : all_points(loop_sizes)) {
      Point index(dims.size());
      for (std::size_t loop = 0; loop < counters.size(); ++loop) {
        index[loop_dims[loop]] = index[loop_dims[loop]] * loop_sizes[loop] + counters[loop];
      }
      if (std::ranges::equal(index, dims, std::less())) model.place[index] = model.size;
      ++model.size;
    }
    return model;
  }

  // Dimensions and offsets of a window inside `dims`.
  std::pair<Point, Point> window(const Point& dims) {
    Point sizes = dims;
    Point offsets(dims.size());
    for (std::size_t dim = 0; dim < dims.size(); ++dim) {
      if (between(0, 1) == 0) continue;
      offsets[dim] = between(0, dims[dim] - 1);
      sizes[dim] = between(1, dims[dim] - offsets[dim]);
    }
    return {sizes, offsets};
  }

 private:
  std::mt19937 random_;
};

}  // namespace primjit::test
