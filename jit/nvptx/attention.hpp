#pragma once

#include <primjit/types.hpp>

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>

#include "jit/nvptx/kernel.hpp"

// Fused attention on tensor cores. A kernel's source holds the types, head sizes, groups and alignments. The
// lengths, strides and scale are its arguments.
namespace primjit::detail::nvptx {

// A head is a position of the keys' leading dimensions, and its members are the positions of src that share
// it. Its rows are all of its members' queries.
struct Heads {
  using Leading = std::array<std::int64_t, 3>;

  // Its strides are 0 along a dimension of one position.
  struct Tensor {
    int slot = 0;
    DataType type = undef;
    std::int64_t offset = 0;
    Leading heads = {};
    Leading members = {};
    std::int64_t row = 0;
    std::int64_t column = 0;
  };

  Tensor src = {};
  Tensor keys = {};
  Tensor values = {};
  std::optional<Tensor> mask = {};
  Tensor dst = {};
  Leading counts = {1, 1, 1};
  Leading members = {1, 1, 1};
  std::int64_t queries = 0;
  std::int64_t key_count = 0;
  std::int64_t key_size = 0;
  std::int64_t value_size = 0;
  std::int64_t ahead = 0;  // Query i sees the keys up to i + ahead.
  float scale = 1;
  DataType score_factors = bf16;  // The types in which the two products are made.
  DataType weight_factors = bf16;

  std::int64_t count() const { return counts[0] * counts[1] * counts[2]; }
  std::int64_t rows() const { return members[0] * members[1] * members[2] * queries; }
  // Those that the last query sees.
  std::int64_t seen_keys() const { return std::min(queries + ahead, key_count); }
  // How many channels of the values a block takes in one pass over the keys.
  int span() const;
  // Whether keys and values get into their tiles by copies of 16 bytes, and 32 bits hold the indices.
  bool streams() const;
};

struct HeadTiling {
  static constexpr int keys = 64;

  int rows = 64;   // 64 or 128.
  int stages = 1;  // Tiles of keys in shared memory, and as many of values.
  std::int64_t splits = 1;

  // The keys of each split but the last.
  std::int64_t stretch(const Heads& heads) const;
  std::int64_t blocks(const Heads& heads) const;
  std::int64_t shared_bytes(const Heads& heads) const;
  std::int64_t scratch_bytes(const Heads& heads) const;
};

// With several splits it leaves their states in scratch memory, from which the second makes dst.
Kernel print_attention(const Heads& heads, const HeadTiling& tiling);
Kernel print_merge(const Heads& heads, const HeadTiling& tiling);

}  // namespace primjit::detail::nvptx
