#pragma once

#include "primitives/definition.hpp"
#include "primitives/drivers/driver.hpp"
#include "primitives/drivers/nest.hpp"
#include "runtime/arithmetic.hpp"

// Convolution with 3 x 3 filters by Winograd's algorithm. A task takes a block of tiles and a group of
// the outputs:
//
//   transform the block's inputs, into scratch of its own
//   for what the group has of each chunk of outputs
//     for each point of the transformed tile: a matrix product, tiles x inputs by inputs x outputs
//     transform the products into dst, through the epilogue
namespace primjit::detail::winograd {

struct Problem {
  // The convolution's axes in the nest, in which view 1 is src and view 2 the weights.
  struct Side {
    int position = 0;
    int tap = 0;
    std::int64_t padding = 0;
    std::int64_t inputs = 0;
    std::int64_t outputs = 0;
    std::int64_t tiles = 0;
  };

  std::int64_t points() const { return (tile + 2) * (tile + 2); }
  std::int64_t tiles() const { return nest.extent(image) * sides[0].tiles * sides[1].tiles; }
  // In a word of the transformed inputs and filters: one f32, or for bytes two s16.
  int terms() const { return multiplier.terms(); }
  std::int64_t words() const { return ceil_div(nest.extent(input), terms()); }

  Nest nest;
  x64::Multiplier multiplier = {};
  int zero_point = 0;  // The view of src's, or 0.
  int tile = 4;
  int image = 0;
  int input = 0;
  int output = 0;
  std::array<Side, 2> sides = {};
};

struct Split {
  std::int64_t block_tiles = 1;
  std::int64_t blocks = 1;
  std::int64_t group_outputs = 0;  // Whole panels.
  std::int64_t groups = 1;
  int threads = 1;
};

std::int64_t worker_bytes(const Problem& problem, const Split& split);
std::unique_ptr<const Driver> build(std::shared_ptr<const Problem> problem, const Split& split,
                                    const Target& target);

// `chooses_weights` if the request left their layout to the library.
void offer(const Definition& definition, bool chooses_weights, const Target& target, Offers& offers);

}  // namespace primjit::detail::winograd
