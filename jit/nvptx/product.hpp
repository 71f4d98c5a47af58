#pragma once

#include <array>
#include <optional>
#include <utility>

#include "jit/nvptx/kernel.hpp"
#include "jit/nvptx/nest.hpp"

// A contraction as a batch of matrix products. Each of their indices counts the points of several axes, so a
// convolution is one too, with no copy of its windows.
namespace primjit::detail::nvptx {

struct Product {
  struct Factor {
    Program value = {};
    int load = 0;    // Its own, as opposed to those of a scale or a zero point.
    Axes rows = {};  // The parallel axes along which only it moves.

    bool is_plain() const { return value.size() == 1; }
    // The load of its zero point, if it has one and no scale; else -1.
    int zero_point() const {
      return value.size() == 3 && value[2].op == Op::sub
                 ? static_cast<int>(value[value[2].operands[1]].immediate)
                 : -1;
    }
  };

  // A factor's scale that multiplies sums of `terms` terms, rather than each term.
  struct GroupScale {
    int factor = 0;
    Program value = {};
    int terms = 0;  // 16, 32 or 64.
  };

  // The first has the result's rows. The second has its columns, which are neighbours in memory if any are.
  std::array<Factor, 2> factors = {};
  Axes batch = {};
  Axes depth = {};
  std::optional<GroupScale> scale = {};  // Only for tensor cores, on elements of 16 bits.
};

// Takes the nest of a contraction.
Product product_of(const Nest& nest);

// The same product with the scale taken out of a factor of integers, if its groups along the sum allow that.
// The integers may then be exact in a type in which the scaled values are not.
std::optional<Product> with_group_scale(const Nest& nest, Product product);

enum class Units { fma, mma, wgmma };

// How a factor's tile gets into shared memory, or in a thin product into registers. tiles.cuh explains each
// way.
struct Filling {
  enum class Way { copy, compute, across, box };

  Way way = Way::compute;
  bool along_k = true;
  int width = 1;

  bool is_async() const { return way == Way::copy || way == Way::box; }
};

// The longest chain in which tensor cores add up floats.
inline constexpr int64_t longest_chain = 16384;

// So many warps of a thin product fit on a multiprocessor, with 128 registers a thread.
inline constexpr int thin_warps = 16;

struct Tiling {
  Units units = Units::fma;
  std::array<int, 2> size = {};   // Of a block's tile: rows and columns.
  std::array<int, 2> warps = {};  // That multiply, in both directions.
  // So many groups of those warps have a whole tile each. With wgmma they take tasks in turn, so that one
  // finishes while the other multiplies. With mma they are single warps, which share a task's sum.
  int teams = 1;
  std::array<DataType, 2> elements = {};  // In shared memory.
  std::array<Filling, 2> fillings = {};
  int stages = 2;
  int64_t splits = 1;  // Of the sum. None may be empty.

  int depth() const { return 128 / static_cast<int>(size_of(elements[0])); }
  int threads() const { return 32 * warps[0] * warps[1] * teams + (units == Units::wgmma ? 128 : 0); }
  bool decodes_in_producer() const { return units == Units::wgmma && !fillings[1].is_async(); }
  bool takes_turns() const { return units == Units::wgmma && teams > 1; }
  bool is_thin() const { return units == Units::mma && teams > 1; }
  int shared_bytes(DataType total) const;
  double task_count(const Nest& nest, const Product& product) const;
  // Of the totals of all splits.
  double partial_bytes(const Nest& nest, const Product& product) const;
};

// The fastest way for factor `which`. Reads the tiling's units, size and elements.
Filling filling_of(const Nest& nest, const Product& product, const Tiling& tiling, int which,
                   bool has_async_copies);

// Of one load of a factor.
Lanes lanes_of(const Product& product, const Tiling& tiling, int which);

// Whether the factor is of integers that `decode` in factors.cuh takes, two at a time.
bool is_decoded(const Nest& nest, const Product& product, const Tiling& tiling, int which);

// The factor as an array for TMA, if it is one.
std::optional<cuda::TiledArray> array_of(const Nest& nest, const Product& product, int which, bool along_k,
                                         int rows);

// For a split sum. The first nest leaves each split's totals in scratch memory, and has a new last axis that
// counts the splits. The second finishes from there.
std::pair<Nest, Nest> split_sum(const Nest& nest, const Product& product, int64_t splits);

// The member `instruction` of a kernel's parameters, which wraps that of the tensor cores. Empty for fma.
std::string instruction_of(const Tiling& tiling, DataType total);

// With several splits, it takes the first nest of split_sum.
Kernel print(const Nest& nest, const Product& product, const Tiling& tiling, int multiprocessors);

}  // namespace primjit::detail::nvptx
