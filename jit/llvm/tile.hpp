#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "jit/llvm/nest.hpp"

// Which points of a nest share a vector, and where their elements then lie.
namespace primjit::detail::llvm {

// One vector of a tile. It holds `count` of a row's points, and repeats the last in its other lanes.
struct Lanes {
  int width = 1;
  int count = 1;
  int first = 0;
  int row = 0;
};

// A form at each lane: base + offsets[lane] + the varying quotients.
struct Spread {
  Form base;
  std::vector<int64_t> offsets;
  std::vector<Quotient> varying;  // Those whose steps between lanes change from tile to tile.
};

// The points that one pass of the innermost loop computes: rows of vectors. A row runs along the lane axes,
// which are all parallel or all reduction axes.
struct Tile {
  int width = 1;
  std::vector<int> lane_axes = {};  // Innermost first. The tile covers all but the last in full.
  int row_axis = -1;                // A parallel axis, if there is one.
  std::vector<int64_t> extents = {};

  int rows() const { return row_axis < 0 ? 1 : static_cast<int>(extents[row_axis]); }
  int row_points() const;
  bool folds_lanes(const Nest& nest) const { return !lane_axes.empty() && nest.axes[lane_axes[0]].reduction; }
  // The vectors that hold the first `points` of a row.
  std::vector<Lanes> vectors(int points, int row = 0) const;

  bool varies_in_lanes(const Affine& affine) const;
  // What each lane adds to the affine's value at the tile's first point.
  std::vector<int64_t> shifts(const Affine& affine, const Lanes& lanes) const;
  Spread spread(const Nest& nest, const Form& form, const Lanes& lanes) const;
  // Whether the form, without its constant, is even at every tile.
  bool is_even(const Nest& nest, const Form& form) const;

 private:
  // What the first position of every tile along the axis is a multiple of.
  int64_t alignment(const Nest& nest, int axis) const;
};

// Consecutive elements, a power of two of them, which one instruction moves.
struct Piece {
  int64_t first = 0;
  int length = 1;
};

// Pieces that cover the offsets, none longer than their count. With `bridge` they also cover short gaps.
std::vector<Piece> pieces_of(std::span<const int64_t> offsets, bool bridge);

// Whether every byte of a 4-bit store is written by one vector alone.
bool owns_its_bytes(const Nest& nest, const Tile& tile);

}  // namespace primjit::detail::llvm
