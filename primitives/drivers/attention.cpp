// Fused attention on the CPU. A task takes a block of queries through the keys, a block at a time, and keeps
// a running maximum, total and weighted sum for each query.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cfloat>
#include <cmath>
#include <cstring>

#include "jit/x64/kernel.hpp"
#include "primitives/drivers/attention_blocks.hpp"
#include "primitives/drivers/machine.hpp"
#include "primitives/fused.hpp"
#include "runtime/arithmetic.hpp"
#include "runtime/cpu.hpp"
#include "runtime/parallel.hpp"

namespace primjit::detail {
namespace {

using namespace attention;

constexpr int64_t most_rows = 128;
constexpr int64_t key_grain = 16;    // Blocks of keys are powers of two from here on, and what those leave.
constexpr int64_t usual_keys = 256;  // In a block, whose scores then stay in the second-level cache.
constexpr int64_t few_scores =
    8192;  // A few rows take more keys, for longer streams, within the first level.
constexpr int64_t most_keys = 2048;
constexpr int64_t row_gap = 32;        // Keeps the rows of scores in different sets of the cache.
constexpr double softmax_cycles = 12;  // For a vector of scores.
constexpr int nominal_threads = 16;  // What the keys are split for, where that may not depend on the threads.

static_assert(diagonal == held_queries + 5 && total == weighted + 2 && other_total == other_weighted + 2 &&
                  dst == 4,
              "workers count the slots");

int64_t bytes_of(int64_t elements, DataType type = f32) {
  return round_up(elements * bits_of(type) / 8, cache_line);
}

// How the work is cut. Sizes are rounded, so that most lengths share their blocks.
struct Blocking {
  Blocking(const AttentionForm& form, const Target& target) {
    const Attention& op = form.op;
    const int64_t group = form.leading == 0 ? 1 : form.group(form.leading - 1);
    // With few queries, heads that share their keys also share a block.
    heads = std::clamp<int64_t>(most_rows / form.queries, 1, group);
    while (group % heads != 0) --heads;
    queries = std::min(form.queries, most_rows);
    query_blocks = ceil_div(form.queries, queries);
    row_blocks = op.dst.element_count() / form.value_size / form.queries / heads * query_blocks;

    const int64_t rows = heads * padded(queries);
    keys = static_cast<int64_t>(
        std::bit_floor<std::uint64_t>(rows > 8 ? usual_keys : std::min(few_scores / rows, most_keys)));
    const DotProducts dots = dot_products_of(target.isa);
    const bool pairs = dots.bf16 && !dots.bf16_is_slow && rows >= 16;
    frames = {target.isa,
              target.deterministic,
              rows,
              form.key_size,
              form.value_size,
              keys + row_gap,
              pairs && op.src.type() == bf16 && op.keys.type() == bf16 ? bf16 : f32,
              pairs && op.values.type() == bf16 ? bf16 : f32};

    const auto seen =
        static_cast<double>(std::clamp<int64_t>(form.ahead + (form.queries + queries) / 2, 1, form.keys));
    const auto size = static_cast<double>(form.key_size + form.value_size);
    const double products_per_cycle =
        0.9 * machine::multiply_adds_per_cycle(target.isa) * (frames.weight_type == bf16 ? 2 : 1);
    const double per_vector = size / products_per_cycle + softmax_cycles;
    const double key_bytes = size * bits_of(op.keys.type()) / 8;
    const Cost per_key = std::max(
        machine::arithmetic(static_cast<double>(rows) * per_vector / x64::lanes_of(target.isa)),
        machine::traffic(key_bytes, static_cast<double>(op.keys.size_bytes() + op.values.size_bytes())));
    work = (per_key * seen + machine::cost(Limit::overhead, 8 * machine::call_cycles)) *
           static_cast<double>(row_blocks);
    const double cycles = machine::cycles_of(work);
    threads = machine::threads_for(cycles, target.threads);

    // Too few blocks of queries leave the threads to share the keys.
    const int sharing = target.deterministic ? machine::threads_for(cycles, nominal_threads) : threads;
    const int64_t wanted = row_blocks % sharing == 0 ? 1 : ceil_div(4 * sharing, row_blocks);
    stretch = round_up(ceil_div(form.keys, wanted), keys);
    stretches = ceil_div(form.keys, stretch);
    threads = static_cast<int>(std::min<int64_t>(threads, row_blocks * stretches));
    longest = std::min(keys, form.keys);
  }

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

Step fused_attention(const AttentionForm& form, const Target& target) {
  const Blocking blocking(form, target);
  Step step{
      .name = fmt::format("x64:fused:{}{}", to_string(target.isa), blocking.stretches > 1 ? ":split" : ""),
      .cost = machine::on_threads(blocking.work, blocking.threads),
      .scratch_bytes = blocking.shared_bytes() + blocking.threads * blocking.worker_bytes(),
      .build = [shared = std::make_shared<const AttentionForm>(form),
                blocking] { return std::make_unique<const AttentionDriver>(shared, blocking); },
      .threads = blocking.threads};
  if (target.explains) {
    step.tiling = {fmt::format(
        "online softmax: {} blocks of {} x {} heads and queries, against {} keys at a time, {} in a task",
        blocking.row_blocks, blocking.heads, blocking.queries, blocking.longest,
        std::min(blocking.stretch, form.keys))};
  }
  return step;
}

}  // namespace primjit::detail
