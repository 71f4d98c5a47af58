#include "primitives/drivers/attention.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <cstring>

#include "jit/x64/kernel.hpp"
#include "runtime/parallel.hpp"

namespace primjit::detail::attention {
namespace {

static_assert(diagonal == held_queries + 5 && total == weighted + 2 && other_total == other_weighted + 2 &&
                  dst == 4,
              "workers count the slots");

class AttentionDriver final : public Driver {
 public:
  AttentionDriver(std::shared_ptr<const AttentionForm> form, const Blocking& blocking)
      : form_(std::move(form)), op_(form_->op), b_(blocking) {
    for (const Arg arg : {Arg::src, Arg::keys, Arg::values, Arg::mask, Arg::dst})
      slots_.push_back(form_->slot(arg));
    last_ = blocks_for(form_->queries - (b_.query_blocks - 1) * b_.queries);
    if (b_.query_blocks > 1) whole_ = blocks_for(b_.queries);
  }

  void run(const Frame& frame) const override {
    const auto shared_state = [&](int64_t task) { return frame.scratch + task * b_.state_bytes(); };
    parallel_for(frame.executor, b_.threads, b_.row_blocks * b_.stretches, [&](int64_t task, int worker) {
      Worker w(*this, frame, worker, task / b_.stretches);
      if (b_.stretches > 1) w.point_at_state(weighted, shared_state(task));
      w.attend(task % b_.stretches * b_.stretch);
      if (b_.stretches == 1) w.run(w.blocks.finish);
    });
    for (int64_t block = 0; block < b_.row_blocks && b_.stretches > 1; ++block) {
      Worker w(*this, frame, 0, block);
      w.point_at_state(weighted, shared_state(block * b_.stretches));
      for (int64_t i = 1; i < b_.stretches; ++i) {
        w.point_at_state(other_weighted, shared_state(block * b_.stretches + i));
        w.update(w.blocks.merge);
      }
      w.run(w.blocks.finish);
    }
  }

  std::size_t bytes() const override {
    std::size_t sum = sizeof *this + sizeof *form_;
    const auto add = [&](std::initializer_list<Block> some) {
      for (const Block& block : some) sum += block ? block->bytes() : 0;
    };
    for (const Blocks* blocks : {&whole_, &last_}) {
      add({blocks->hold, blocks->finish, blocks->merge});
      for (const KeyBlock& keys : blocks->key_blocks)
        add({keys.score, keys.weigh, keys.accumulate, keys.hide, keys.mask});
    }
    return sum;
  }

 private:
  struct KeyBlock {
    int64_t count;
    Block score;
    Block weigh;  // Of a whole number of grains.
    Block accumulate;
    Block hide = {};
    Block mask = {};
  };
  // For one height of the queries.
  struct Blocks {
    int64_t rows = 0;
    int64_t height = 0;  // The queries of each head.
    Block hold = {};
    Block finish = {};
    Block merge = {};
    std::vector<KeyBlock> key_blocks = {};  // The longest first.
  };

  // One block of queries on one thread.
  class Worker {
   public:
    Worker(const AttentionDriver& driver, const Frame& frame, int worker, int64_t block)
        : blocks(block % driver.b_.query_blocks == 0 ? driver.last_ : driver.whole_),
          d_(driver),
          b_(driver.b_),
          // The last queries see the most keys, so they go first.
          first_query_((b_.query_blocks - 1 - block % b_.query_blocks) * b_.queries),
          scratch_(frame.scratch + b_.shared_bytes() + worker * b_.worker_bytes()) {
      for (const Slot slot : {queries, keys, values, mask, dst}) {
        if (!d_.desc_of(slot)) continue;
        slots_[slot] = starts_[slot] = static_cast<std::byte*>(frame.slots[d_.slots_[slot]]) +
                                       d_.offset_of(slot, block / b_.query_blocks * b_.heads, first_query_);
      }
      int slot = held_queries;
      for (const int64_t bytes : b_.own_bytes()) slots_[slot++] = std::exchange(scratch_, scratch_ + bytes);
      if (b_.frames.weight_type == f32) slots_[weights] = slots_[scores];
      point_at_state(weighted, std::exchange(scratch_, scratch_ + b_.state_bytes()));
    }

    void point_at_state(Slot first, std::byte* state) {
      slots_[first] = state;
      slots_[first + 1] = state += bytes_of(b_.frames.rows * b_.frames.value_size);
      slots_[first + 2] = state + bytes_of(b_.frames.rows);
    }

    void run(const Block& block) { block->run({slots_.data(), scratch_}); }

    void update(const Block& block) {
      run(block);
      std::memcpy(slots_[maximum], slots_[new_maximum], b_.frames.rows * sizeof(float));
    }

    // A maximum that starts finite gives hidden keys a weight of 0, even before any other has been seen.
    void attend(int64_t first_key) {
      const AttentionForm& form = *d_.form_;
      if (blocks.rows > b_.heads * blocks.height) std::memset(slots_[held_queries], 0, b_.own_bytes()[0]);
      run(blocks.hold);
      std::memset(slots_[weighted], 0, b_.state_bytes());
      std::fill_n(static_cast<float*>(slots_[maximum]), b_.frames.rows, -FLT_MAX);
      const int64_t seen = std::max<int64_t>(first_query_ + b_.queries + form.ahead, 0);
      const int64_t end = std::min({round_up(seen, key_grain), first_key + b_.stretch, form.keys});
      for (const KeyBlock& block : blocks.key_blocks) {
        for (; first_key + block.count <= end; first_key += block.count) take(block, first_key);
      }
    }

    const Blocks& blocks;

   private:
    void add_mask(const KeyBlock& block, std::byte* start) {
      slots_[mask] = start;
      if (!d_.masks_by_rows()) return run(block.mask);
      auto* const first_row = static_cast<float*>(slots_[scores]);
      for (int64_t head = 0; head < b_.heads; ++head) {
        for (int64_t query = 0; query < blocks.height; ++query) {
          slots_[mask] =
              start + (head > 0 ? head * d_.stride_of(mask, -1) : 0) + query * d_.stride_of(mask, 0);
          slots_[scores] = first_row + (head * blocks.height + query) * b_.frames.score_stride;
          run(block.mask);
        }
      }
      slots_[scores] = first_row;
    }

    void take(const KeyBlock& block, int64_t first_key) {
      for (const Slot slot : {keys, values}) slots_[slot] = starts_[slot] + first_key * d_.stride_of(slot, 0);
      run(block.score);
      if (d_.op_.mask) add_mask(block, starts_[mask] + first_key * d_.stride_of(mask, 1));
      const int64_t reach = first_query_ + d_.form_->ahead - first_key;
      if (block.hide && reach < block.count - 1) {
        *static_cast<float*>(slots_[diagonal]) = static_cast<float>(reach);
        run(block.hide);
      }
      const int64_t padding = -block.count & (key_grain - 1);
      for (int64_t row = 0; row < blocks.rows && padding > 0; ++row)
        std::fill_n(static_cast<float*>(slots_[scores]) + row * b_.frames.score_stride + block.count, padding,
                    -INFINITY);
      update(block.weigh);
      run(block.accumulate);
    }

    const AttentionDriver& d_;
    const Blocking& b_;
    int64_t first_query_;
    std::byte* scratch_;
    std::array<std::byte*, dst + 1> starts_;
    std::array<void*, max_slots> slots_;
  };

  const MemoryDesc& desc_of(Slot slot) const {
    return *std::array{&op_.src, &op_.keys, &op_.values, &op_.mask, &op_.dst}[slot];
  }
  // The distance of a mask's rows is mostly the length, which a kernel for one row need not know.
  bool masks_by_rows() const {
    return op_.mask.layout().strides[form_->leading + 1] == 1 && (b_.heads > 1 || stride_of(mask, 0) != 0);
  }
  // In bytes, along a dimension that is counted from the queries' or the keys'.
  int64_t stride_of(Slot slot, int dim) const {
    return desc_of(slot).layout().strides.end()[dim - 2] * x64::element_bits(desc_of(slot).type()) / 8;
  }

  // `head` counts the points of src's leading dimensions.
  int64_t offset_of(Slot slot, int64_t head, int64_t query) const {
    const bool shared = slot == keys || slot == values;
    const Layout& layout = desc_of(slot).layout();
    int64_t offset = layout.offset;
    for (std::size_t d = form_->leading; d-- > 0; head /= op_.src.dims()[d])
      offset += head % op_.src.dims()[d] / (shared ? form_->group(d) : 1) * layout.strides[d];
    return offset * x64::element_bits(desc_of(slot).type()) / 8 + (shared ? 0 : query * stride_of(slot, 0));
  }

  // A stride that is never taken must not keep two lengths from sharing a block.
  static MemoryDesc block_of(DataType type, const Dims& dims, Dims strides) {
    for (std::size_t d = 0; d < dims.size(); ++d) strides[d] *= dims[d] > 1 ? 1 : 0;
    return MemoryDesc::strided(dims, type, strides);
  }
  MemoryDesc rows_of(const MemoryDesc& desc, int64_t height, int64_t columns) const {
    const int64_t* end = desc.layout().strides.end();
    return block_of(desc.type(), {b_.heads, height, columns}, {b_.heads > 1 ? end[-3] : 0, end[-2], end[-1]});
  }
  MemoryDesc keys_of(const MemoryDesc& desc, int64_t count) const {
    const int64_t* end = desc.layout().strides.end();
    return block_of(desc.type(), {count, desc.dims()[form_->leading + 1]}, {end[-2], end[-1]});
  }

  Blocks blocks_for(int64_t height) const {
    Frames frames = b_.frames;
    const int64_t padded = b_.padded(height);
    frames.rows = b_.heads * padded;
    Blocks all{frames.rows, height, hold_queries(frames, rows_of(op_.src, height, form_->key_size)),
               finish(frames, rows_of(op_.dst, height, form_->value_size))};
    if (b_.stretches > 1) all.merge = merge(frames);
    const auto add = [&](int64_t count) {
      KeyBlock& block = all.key_blocks.emplace_back(KeyBlock{
          count, score(frames, keys_of(op_.keys, count), op_.scale),
          weigh(frames, round_up(count, key_grain)), accumulate(frames, keys_of(op_.values, count))});
      if (form_->hides_keys()) block.hide = hide_later_keys(frames, {b_.heads, padded, count});
      if (!op_.mask) return;
      block.mask = add_mask(
          frames, masks_by_rows() ? MemoryDesc({1, 1, count}, op_.mask.type())
                                  : rows_of(op_.mask, stride_of(mask, 0) == 0 ? padded : height, count));
    };
    for (int64_t count = b_.keys; count >= key_grain; count /= 2) {
      const bool occurs = count == b_.keys || form_->hides_keys() || (form_->keys & count) != 0;
      if (occurs && count <= form_->keys) add(count);
    }
    if (form_->keys % key_grain != 0) add(form_->keys % key_grain);
    return all;
  }

  std::shared_ptr<const AttentionForm> form_;
  const Attention& op_;
  Blocking b_;
  std::vector<int> slots_;  // The plan's, for those up to dst.
  Blocks whole_;
  Blocks last_;
};

}  // namespace

std::unique_ptr<const Driver> build(std::shared_ptr<const AttentionForm> form, const Blocking& blocking) {
  return std::make_unique<const AttentionDriver>(std::move(form), blocking);
}

}  // namespace primjit::detail::attention
