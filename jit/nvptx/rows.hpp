#pragma once

#include "jit/nvptx/kernel.hpp"
#include "jit/nvptx/nest.hpp"

// The kernels that take any stage, and maps that turn their data.
namespace primjit::detail::nvptx {

// A team of threads takes a row, and makes all of its folds and stores. Without folds, that is a map.
struct Rows {
  Axes parallel = {};
  Axes reduction = {};
  // On the first of either. They divide it, unless it is the only axis.
  Lanes lanes = {};
  bool across = true;  // The lanes and neighbouring threads lie along the parallel axes.
  int members = 1;
  int teams = 1;  // In a block.
  // The walk along a row has no loop, and so can keep what several passes load in registers.
  bool unrolled = true;

  // Both count vectors.
  double row_count(const Nest& nest) const;
  double point_count(const Nest& nest) const;
};

Kernel print(const Nest& nest, const Rows& rows);

// A map, one of whose loads lies along axis a while its stores lie along b. That load goes through shared
// memory.
struct Transpose {
  static constexpr int threads = 256;

  int load = 0;
  Lanes a = {};
  Lanes b = {};
  int size_a = 1;  // Of a tile.
  int size_b = 1;

  double tile_count(const Nest& nest) const;
};

Kernel print(const Nest& nest, const Transpose& transpose);

}  // namespace primjit::detail::nvptx
