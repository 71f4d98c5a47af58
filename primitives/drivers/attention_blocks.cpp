#include "primitives/drivers/attention_blocks.hpp"

#include <algorithm>
#include <cmath>

#include "jit/elementary.hpp"
#include "primitives/process_cache.hpp"
#include "runtime/arithmetic.hpp"
#include "runtime/fail.hpp"

namespace primjit::detail::attention {
namespace {

// Writes a block's stages, and makes a driver of them.
class Writer {
 public:
  Writer(const Frames& frames, std::int64_t key_count) : frames_(frames), key_count_(key_count) {
    plan_.tensors.resize(slot_count, {std::nullopt, {{frames.rows}, f32}});

    set(held_queries, {{frames.rows, frames.key_size}, frames.query_type});
    set(scores, MemoryDesc::strided({frames.rows, key_count}, f32, {frames.score_stride, 1}));
    set(weights, MemoryDesc::strided({frames.rows, key_count}, frames.weight_type, {frames.score_stride, 1}));
    set(diagonal, {{1}, f32});
    for (const Slot slot : {weighted, other_weighted}) set(slot, {{frames.rows, frames.value_size}, f32});
  }

  void set(Slot slot, const MemoryDesc& desc) { plan_.tensors[slot].desc = desc; }
  // Like an argument, it may not be read past its end.
  void set_given(Slot slot, const MemoryDesc& desc) { plan_.tensors[slot] = {Arg::src, desc}; }
  Expr load(Slot slot, std::vector<Index> at) { return plan_.load(stage, {slot, std::move(at)}); }

  // Ends the stage.
  void store(Slot slot, std::vector<Index> at, const Expr& value) {
    stage.stores.push_back({{slot, std::move(at)}, value});
    Offers offers;
    (stage.is_contraction() ? offer_contractions : offer_sweeps)(
        plan_, stage, {frames_.isa, 1, frames_.deterministic, false}, offers);
    std::erase_if(offers.steps,
                  [&](const Step& step) { return step.scratch_bytes > frames_.scratch_bytes(key_count_); });
    if (offers.steps.empty())
      fail(Status::runtime_error, "attention: no kernel takes a block of {} keys", key_count_);
    steps_.push_back(std::move(*std::ranges::min_element(offers.steps, {}, &Step::rank)));
    stage = {};
  }

  Block driver() const { return in_sequence({}, steps_, plan_, slot_count).build(); }
  std::size_t bytes() const { return steps_.size() * 4096; }

  Stage stage;

 private:
  const Frames& frames_;
  std::int64_t key_count_;
  Plan plan_;
  std::vector<Step> steps_;
};

// `write` must depend on nothing but the frames and the `rest`.
template <class Write, class... Rest>
Block cached_block(char kind, const Frames& frames, std::int64_t key_count, const Write& write,
                   const Rest&... rest) {
  const Key key('a', kind, frames, key_count, rest...);
  return cached<Driver>(CacheLevel::kernels, key.bytes(), [&] {
    Writer writer(frames, key_count);
    write(writer);
    const Block block = writer.driver();
    // Its kernels are shared by many blocks, and are charged for in entries of their own.
    return Cache::Built{block, writer.bytes()};
  });
}

// The indices of a block of heads x queries x columns, and those of the same place in rows of scratch.
std::pair<std::vector<Index>, std::vector<Index>> add_axes(Writer& w, const Dims& dims) {
  const std::vector<Index> at = w.stage.parallel(dims);
  return {at, {at[0] * dims[1] + at[1], at[2]}};
}

Expr fade(Writer& w, Slot from, const Index& row) {
  return flushed_exp(w.load(from, {row}) - w.load(new_maximum, {row}));
}

}  // namespace

// At the most, each factor is converted and then packed, and the sums are made in passes. No tile has
// more than 12 rows or 192 columns.
std::int64_t Frames::scratch_bytes(std::int64_t key_count) const {
  const std::int64_t size = round_up(std::max(key_size, value_size), 192);
  const std::int64_t count = round_up(std::max<std::int64_t>(key_count, 1), 192);
  return (2 * count * size + (rows + 12) * 4 * (size + count)) * std::int64_t{sizeof(float)};
}

Block hold_queries(const Frames& frames, const MemoryDesc& block) {
  const auto write = [&](Writer& w) {
    w.set_given(queries, block);
    const auto [at, held] = add_axes(w, block.dims());
    w.store(held_queries, held, w.load(queries, at));
  };
  return cached_block('q', frames, 0, write, block);
}

Block score(const Frames& frames, const MemoryDesc& block, float scale) {
  const auto write = [&](Writer& w) {
    w.set_given(keys, block);
    const std::vector<Index> at = w.stage.parallel({frames.rows, block.dims()[0]});
    const Index k = w.stage.reduction(frames.key_size);
    const Expr query = w.load(held_queries, {at[0], k});
    w.store(scores, at, w.stage.sum(query * w.load(keys, {at[1], k})) * scale);
  };
  return cached_block('s', frames, block.dims()[0], write, block, scale);
}

Block add_mask(const Frames& frames, const MemoryDesc& block) {
  const auto write = [&](Writer& w) {
    w.set_given(mask, block);
    const auto [at, held] = add_axes(w, block.dims());
    w.store(scores, held, w.load(scores, held) + w.load(mask, at));
  };
  return cached_block('m', frames, block.dims()[2], write, block);
}

Block hide_later_keys(const Frames& frames, const Dims& block) {
  const auto write = [&](Writer& w) {
    const auto [at, held] = add_axes(w, block);
    const Expr ahead = w.stage.value_of(at[2] + at[1] * -1, f32);
    w.store(scores, held, select(ahead <= w.load(diagonal, {0}), w.load(scores, held), -INFINITY));
  };
  return cached_block('c', frames, block[2], write, block);
}

Block weigh(const Frames& frames, std::int64_t count) {
  return cached_block('w', frames, count, [&](Writer& w) {
    // Each stage has the rows as its first axis.
    const Index row = Index::of_axis(0);
    const auto begin = [&](std::int64_t columns, bool reduced) {
      w.stage.parallel(frames.rows);
      return reduced ? w.stage.reduction(columns) : w.stage.parallel(columns);
    };
    Index key = begin(count, true);
    w.store(new_maximum, {row},
            max(w.stage.fold(Combiner::max, w.load(scores, {row, key})), w.load(maximum, {row})));
    key = begin(count, false);
    w.store(weights, {row, key}, flushed_exp(w.load(scores, {row, key}) - w.load(new_maximum, {row})));
    begin(1, false);
    w.store(fading, {row}, fade(w, maximum, row));
    key = begin(count, true);
    w.store(total, {row},
            fma(w.load(total, {row}), w.load(fading, {row}), w.stage.sum(w.load(weights, {row, key}))));
  });
}

Block accumulate(const Frames& frames, const MemoryDesc& block) {
  const auto write = [&](Writer& w) {
    w.set_given(values, block);
    const std::vector<Index> at = w.stage.parallel({frames.rows, frames.value_size});
    const Index key = w.stage.reduction(block.dims()[0]);
    const Expr weight = w.load(weights, {at[0], key});
    const Expr sum = w.stage.sum(weight * w.load(values, {key, at[1]}));
    w.store(weighted, at, fma(w.load(weighted, at), w.load(fading, {at[0]}), sum));
  };
  return cached_block('a', frames, block.dims()[0], write, block);
}

Block merge(const Frames& frames) {
  return cached_block('j', frames, 0, [&](Writer& w) {
    const Index row = w.stage.parallel(frames.rows);
    const auto join = [&](Slot own, Slot other, const std::vector<Index>& at) {
      w.store(own, at,
              fma(w.load(own, at), fade(w, maximum, row), w.load(other, at) * fade(w, other_maximum, row)));
    };
    w.store(new_maximum, {row}, max(w.load(maximum, {row}), w.load(other_maximum, {row})));
    join(total, other_total, w.stage.parallel(Dims{frames.rows}));
    join(weighted, other_weighted, w.stage.parallel({frames.rows, frames.value_size}));
  });
}

Block finish(const Frames& frames, const MemoryDesc& block) {
  const auto write = [&](Writer& w) {
    w.set_given(dst, block);
    const auto [at, held] = add_axes(w, block.dims());
    const Expr sum = w.load(total, {held[0]});
    w.store(dst, at, select(equal(sum, 0), 0, w.load(weighted, held) / sum));
  };
  return cached_block('f', frames, 0, write, block);
}

}  // namespace primjit::detail::attention
