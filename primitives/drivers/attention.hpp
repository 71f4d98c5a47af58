#pragma once

#include <array>
#include <memory>

#include "primitives/drivers/attention_blocks.hpp"
#include "primitives/fused.hpp"
#include "runtime/arithmetic.hpp"

// Fused attention on the CPU. A task takes a block of queries through the keys, a block at a time, and keeps
// a running maximum, total and weighted sum for each query.
namespace primjit::detail::attention {

// Blocks of keys are powers of two from here on, and what those leave.
inline constexpr int64_t key_grain = 16;

inline int64_t bytes_of(int64_t elements, DataType type = f32) {
  return round_up(elements * bits_of(type) / 8, cache_line);
}

// How the work is cut. Sizes are rounded, so that most lengths share their blocks.
struct Blocking {
  Blocking(const AttentionForm& form, const Target& target);

  int64_t padded(int64_t height) const { return heads == 1 && height > 8 ? round_up(height, 16) : height; }
  int64_t state_bytes() const {
    return bytes_of(frames.rows * frames.value_size) + 2 * bytes_of(frames.rows);
  }
  int64_t shared_bytes() const { return stretches > 1 ? row_blocks * stretches * state_bytes() : 0; }
  // Of the slots from `held_queries` to `diagonal`.
  std::array<int64_t, 6> own_bytes() const {
    const int64_t scores = frames.rows * frames.score_stride;
    return {bytes_of(frames.rows * frames.key_size),
            bytes_of(scores),
            frames.weight_type == f32 ? 0 : bytes_of(scores, bf16),
            bytes_of(frames.rows),
            bytes_of(frames.rows),
            cache_line};
  }
  int64_t worker_bytes() const {
    int64_t sum = state_bytes() + round_up(frames.scratch_bytes(longest), cache_line);
    for (const int64_t bytes : own_bytes()) sum += bytes;
    return sum;
  }

  Frames frames;      // Of the tallest block.
  int64_t heads = 1;  // In a block, like the next two.
  int64_t queries = 1;
  int64_t keys = 1;
  int64_t longest = 1;       // Of the blocks of keys that there are.
  int64_t query_blocks = 1;  // For each head.
  int64_t row_blocks = 1;    // In all.
  int64_t stretch = 1;       // The keys of one task.
  int64_t stretches = 1;
  Cost work;
  int threads = 1;
};

std::unique_ptr<const Driver> build(std::shared_ptr<const AttentionForm> form, const Blocking& blocking);

}  // namespace primjit::detail::attention
