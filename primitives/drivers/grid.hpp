#pragma once

#include <functional>
#include <string>
#include <vector>

#include "primitives/drivers/driver.hpp"
#include "primitives/drivers/kernel_set.hpp"
#include "primitives/drivers/nest.hpp"

namespace primjit::detail {

// An axis that kernels walk in tiles.
struct Side {
  int axis = 0;
  int tile = 1;
};

// What a kernel may be told of the windows' taps when it is made.
struct KnownTaps {
  x64::Trim trim = {};
  x64::Trim column_trim = {};
  std::array<std::int64_t, x64::max_taps> counts = {};
};

// How a nest's parallel axes are covered by the tiles of sweep, window or transpose. The taps of its
// windows are handed to the kernels in the order of Nest::windows.
struct Grid {
  Nest nest;
  Isa isa = Isa::avx2;
  Side rows = {};
  Side columns = {};
  std::vector<int> others = {};          // Outermost first.
  std::int64_t widest_task = INT64_MAX;  // In columns.
  double cycles = 0;                     // Of all the kernels' work, in the first-level cache.
  bool trims_rows = false;               // Tiles cross the borders of the rows' window, and have a trim.
  bool trims_columns = false;            // The same for the columns.
  bool counts_taps = false;              // Each count of another window's taps has its own kernels.
  std::string name = {};                 // "window:avx2"
  std::function<x64::Kernel(KernelSet&, x64::TileSpec, const KnownTaps&)> kernel_for = {};
};

Step grid_step(Grid grid, const Target& target);
// `cycles` is what all of it would take one thread.
std::unique_ptr<const Driver> build_grid(const std::shared_ptr<const Grid>& grid, double cycles, int threads);

// A stretch of an axis over which its window, if it has one, leaves the same taps.
struct Stretch {
  std::int64_t first = 0;
  std::int64_t end = 0;
  Range taps = {};
};
std::vector<Stretch> stretches_of(const Nest& nest, int axis);

// The vectors that it takes to cover an axis.
double vectors_along(const Nest& nest, int axis, int lanes);

// What it costs to load or store one vector of a view whose lanes lie along `axis`.
double access_cycles(const Nest& nest, int view, int axis, int lanes);

// The largest tile up to `wanted` that the axis's layouts allow, a multiple of `grain` if one is.
int fitting_tile(const Nest& nest, int axis, int wanted, int grain);

}  // namespace primjit::detail
