#pragma once

#include <memory>

#include "primitives/drivers/driver.hpp"

// The stages of fused attention, each for one block of queries and one of keys. They are ordinary stages on
// the x86 generators. Their drivers are cached by the block's shape, which most sequence lengths share.
namespace primjit::detail::attention {

// Those from `weighted` on are the running state of a block of queries.
enum Slot {
  queries,
  keys,
  values,
  mask,
  dst,
  held_queries,
  scores,
  weights,  // In the place of the scores, unless they are narrower.
  new_maximum,
  fading,    // What the new maximum leaves of the earlier weights.
  diagonal,  // One number: a key is seen up to so many places after its query.
  weighted,
  maximum,
  total,
  other_weighted,  // Of a state that is merged into it.
  other_maximum,
  other_total,
  slot_count,
};

// What all the blocks of a primitive have in common.
struct Frames {
  Isa isa = Isa::avx2;
  bool deterministic = false;
  std::int64_t rows = 1;  // Of queries, with any padding.
  std::int64_t key_size = 1;
  std::int64_t value_size = 1;
  std::int64_t score_stride = 1;  // From row to row.
  DataType query_type = f32;      // In which they are held.
  DataType weight_type = f32;

  // For the steps' own copies, on blocks of up to so many keys.
  std::int64_t scratch_bytes(std::int64_t keys) const;
};

// A block of queries, of a mask or of dst is heads x queries x columns. One of keys or values is a matrix.
using Block = std::shared_ptr<const Driver>;
Block hold_queries(const Frames& frames, const MemoryDesc& block);
Block score(const Frames& frames, const MemoryDesc& block, float scale);
Block add_mask(const Frames& frames, const MemoryDesc& block);
Block hide_later_keys(const Frames& frames, const Dims& block);
// These two take the scores into the state, but for the maximum, which the caller then copies from the new
// one.
Block weigh(const Frames& frames, std::int64_t key_count);
Block accumulate(const Frames& frames, const MemoryDesc& block);
Block merge(const Frames& frames);
Block finish(const Frames& frames, const MemoryDesc& block);

}  // namespace primjit::detail::attention
