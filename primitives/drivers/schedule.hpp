#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "primitives/drivers/rows.hpp"

namespace primjit::detail {

// How a product is blocked for the caches and shared among threads:
//
//   for each task: a point of the batch, a block of rows, a block of columns
//     for each pass over a block of the depth and of the taps
//       pack the right operand's block, if it is packed at all
//       for each chunk of the block's rows
//         for each tile of columns
//           for each tile of the chunk's rows: the kernel
struct Schedule {
  // After so many passes the partial sums are folded into totals of type double.
  static constexpr int64_t passes_per_fold = 32;

  Isa isa = Isa::avx2;
  int tile_rows = 1;
  int tile_columns = 1;
  bool may_chain = false;  // Small tiles may split their sums, which then depend on the tiling.

  // The product's, less the zero points and scales that packing has applied.
  x64::Multiplier multiplier = {};
  int group = 0;

  int unroll = 1;
  int64_t depth_block = 0;
  std::array<int64_t, x64::max_taps> tap_blocks{};
  int64_t tap_passes = 1;  // For each block of the depth.
  int64_t passes = 1;
  bool packs_right = false;
  int prefetch_period = 0;
  int64_t prefetch_bytes = 0;  // How far ahead in its own panel a tile fetches; 0 for the next panel.
  bool prefetch_result = false;

  // A block of rows has one point of each row axis before `split`, `split_block` points of that one,
  // and all of those after it.
  std::size_t split = 0;
  int64_t split_block = 1;
  int64_t row_blocks = 1;
  int64_t chunk_rows = 1;
  // The blocks of columns share the grains as evenly as they can.
  int64_t column_grain = 1;
  int64_t column_block = 1;  // The widest.
  int64_t column_blocks = 1;
  bool columns_outer = false;  // Consecutive tasks, which a thread takes together, share their columns.
  int64_t tasks = 1;
  int threads = 1;

  int64_t packed_bytes = 0;  // Of scratch, for each worker.
  int64_t partial_bytes = 0;
  int64_t total_bytes = 0;
  double cycles = 0;  // On one thread.
  Cost cost = {};

  int step() const { return group > 0 ? group : unroll; }  // The terms in one of a pass's steps.
  int64_t worker_bytes() const { return packed_bytes + partial_bytes + total_bytes; }
  // The rows of a task, with the taps of one of its passes.
  Box block(const Product& product, int64_t row_block, int64_t tap_pass) const;
  Range columns_of(const Product& product, int64_t block) const;
  // Every width that a block has, some perhaps twice.
  std::array<int64_t, 3> column_widths(const Product& product) const;
  int chains(const Product& product, int rows, int columns) const;
};

// One for each tile shape that suits the product.
std::vector<Schedule> schedules_for(const Product& product, const Target& target);

// The tiling in words.
std::vector<std::string> describe(const Product& product, const Schedule& schedule);

std::unique_ptr<const Driver> build_contraction(std::shared_ptr<const Product> product,
                                                const Schedule& schedule);

}  // namespace primjit::detail
