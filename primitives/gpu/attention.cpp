// Chooses the types, the tiles and the splits of fused attention.

#include "jit/nvptx/attention.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "primitives/gpu/machine.hpp"
#include "primitives/gpu/offers.hpp"
#include "runtime/arithmetic.hpp"

namespace primjit::detail::gpu {
namespace {

using nvptx::Heads;
using nvptx::HeadTiling;

constexpr int most_stages = 2;
constexpr double most_loss = 4;  // Of the first candidate, against the split.
constexpr int64_t least_split_keys = 4 * HeadTiling::keys;
constexpr int64_t most_tasks = 1 << 30;

Heads::Tensor tensor_of(const AttentionForm& form, Arg arg, const MemoryDesc& desc) {
  const auto stride = [&](std::size_t d) { return desc.dims()[d] > 1 ? desc.layout().strides[d] : 0; };
  Heads::Tensor tensor{.slot = form.slot(arg),
                       .type = desc.type(),
                       .offset = desc.layout().offset,
                       .row = stride(form.leading),
                       .column = stride(form.leading + 1)};
  for (std::size_t d = 0; d < form.leading; ++d) {
    const int64_t members = arg == Arg::keys || arg == Arg::values ? 1 : form.group(d);
    const std::size_t place = tensor.heads.size() - form.leading + d;
    tensor.heads[place] = desc.dims()[d] > members ? stride(d) * members : 0;
    tensor.members[place] = members > 1 ? stride(d) : 0;
  }
  return tensor;
}

Heads heads_of(const AttentionForm& form) {
  const Attention& op = form.op;
  Heads heads{.src = tensor_of(form, Arg::src, op.src),
              .keys = tensor_of(form, Arg::keys, op.keys),
              .values = tensor_of(form, Arg::values, op.values),
              .dst = tensor_of(form, Arg::dst, op.dst),
              .queries = form.queries,
              .key_count = form.keys,
              .key_size = form.key_size,
              .value_size = form.value_size,
              .ahead = form.ahead,
              .scale = op.scale,
              .score_factors = op.src.type() == f16 && op.keys.type() == f16 ? f16 : bf16,
              .weight_factors = op.values.type() == f16 ? f16 : bf16};
  if (op.mask) heads.mask = tensor_of(form, Arg::mask, op.mask);
  for (std::size_t d = 0; d < form.leading; ++d) {
    const std::size_t place = heads.counts.size() - form.leading + d;
    heads.counts[place] = op.keys.dims()[d];
    heads.members[place] = form.group(d);
  }
  return heads;
}

class FusedAttention {
 public:
  FusedAttention(const AttentionForm& form, const Target& target) : heads_(heads_of(form)), target_(target) {}

  std::string obstacle() const {
    const cuda::Architecture& architecture = target_.architecture;
    if (architecture.version < 80) return fmt::format("needs sm_80 or later, got {}", architecture.name());
    if (target_.math_mode != MathMode::bf16 &&
        (heads_.src.type != heads_.score_factors || heads_.keys.type != heads_.score_factors ||
         heads_.values.type != heads_.weight_factors)) {
      return fmt::format("would round src, keys or values of {}, {} and {}, which needs the math mode bf16",
                         to_string(heads_.src.type), to_string(heads_.keys.type),
                         to_string(heads_.values.type));
    }
    if (heads_.key_size > architecture.shared_bytes ||
        HeadTiling{}.shared_bytes(heads_) > architecture.shared_bytes) {
      return fmt::format("heads of {} and {} channels need more shared memory than the device has",
                         heads_.key_size, heads_.value_size);
    }
    return HeadTiling{}.blocks(heads_) >= most_tasks ? "the problem is too large for one launch" : "";
  }

  // A single kernel goes first, as it needs no scratch memory, unless it leaves most of the device idle.
  std::vector<Step> steps() const {
    std::vector<Step> all{step_of(staged(64))};
    if (const HeadTiling tall = staged(128); suits_tall_tiles() && fits(tall, 1))
      all.push_back(step_of(tall));
    std::ranges::stable_sort(all, {}, &Step::rank);

    HeadTiling split = staged(64);
    split.splits =
        std::min(2 * target_.multiprocessors / split.blocks(heads_), heads_.seen_keys() / least_split_keys);
    if (split.splits < 2 || heads_.value_size >= most_tasks / (heads_.count() * heads_.rows())) return all;
    split.splits = ceil_div(heads_.seen_keys(), split.stretch(heads_));
    Step both = step_of(split);
    const bool goes_first = both.rank * most_loss < all[0].rank;
    all.insert(goes_first ? all.begin() : all.end(), std::move(both));
    return all;
  }

 private:
  // A warp with 32 rows reads little more shared memory than one with 16, but has few registers to spare.
  // Beyond these sizes it spills.
  bool suits_tall_tiles() const {
    const bool is_usual = heads_.key_size <= 128 && heads_.values.column == 1;
    const int most_channels = heads_.mask ? 64 : is_usual ? 128 : 96;
    return heads_.rows() > 64 && heads_.value_size <= most_channels && heads_.streams();
  }

  // Each block but the first costs a kilobyte more.
  bool fits(const HeadTiling& tiling, int blocks) const {
    return blocks * (tiling.shared_bytes(heads_) + 1024) - 1024 <= target_.architecture.shared_bytes;
  }

  // A second block on the multiprocessor, whose products hide the first's softmax, is worth more than a
  // stage.
  HeadTiling staged(int rows) const {
    const int blocks = fits({.rows = rows}, 2) ? 2 : 1;
    HeadTiling tiling{.rows = rows, .stages = most_stages};
    while (tiling.stages > 1 && !fits(tiling, blocks)) --tiling.stages;
    return tiling;
  }

  Cost cost_of(const HeadTiling& tiling) const {
    const auto real = [](int64_t x) { return static_cast<double>(x); };
    const double passes = real(ceil_div(heads_.value_size, heads_.span()));
    const double channels = real(heads_.key_size + heads_.span());
    const double rate = std::min(machine::mma_multiply_adds(target_.architecture.version),
                                 machine::shared_bytes / 2 * tiling.rows / 5);
    const Cost step = std::max(machine::cost(Limit::arithmetic,
                                             tiling.rows * (channels / rate + 8 / machine::instructions)),
                               machine::cost(Limit::l2, 2 * channels / machine::l2_bytes)) *
                      HeadTiling::keys;
    const double longest = real(tiling.stretch(heads_)) / HeadTiling::keys;
    const double first_seen = real(std::clamp<int64_t>(heads_.ahead + 1, 0, heads_.key_count));
    const double mean = longest * (1 + first_seen / real(heads_.seen_keys())) / 2;
    const double waves = real(ceil_div(tiling.blocks(heads_), target_.multiprocessors));
    const Cost busy = (step * std::max(waves * mean, longest) +
                       machine::cost(Limit::overhead, waves * machine::load_latency)) *
                      passes;
    const double bytes = real(heads_.count()) * real(heads_.rows() + heads_.seen_keys()) *
                             real(heads_.key_size + heads_.value_size) * 2 +
                         2 * real(tiling.scratch_bytes(heads_));
    const Cost memory =
        machine::cost(Limit::memory, bytes / (machine::memory_bytes * target_.multiprocessors));
    return overlapped(busy, memory, 1.0 / 8) + machine::launches(tiling.splits > 1 ? 2 : 1);
  }

  Step step_of(const HeadTiling& tiling) const {
    const std::string name = fmt::format("{}:{}x{}", target_.name("fused"), tiling.rows, HeadTiling::keys);
    Step attend = launching(
        name, cost_of(tiling),
        fmt::format("online softmax: {} blocks of {} queries, against {} keys at a time, {} in a block",
                    tiling.blocks(heads_), tiling.rows, HeadTiling::keys, tiling.stretch(heads_)),
        target_, [heads = heads_, tiling] { return print_attention(heads, tiling); });
    if (tiling.splits == 1) return attend;
    attend.scratch_bytes = tiling.scratch_bytes(heads_);
    const Step merge = launching({}, {}, fmt::format("merge: {} stretches of keys", tiling.splits), target_,
                                 [heads = heads_, tiling] { return print_merge(heads, tiling); });
    return in_sequence(name + ":split", {attend, merge}, {}, 0);
  }

  Heads heads_;
  const Target& target_;
};

}  // namespace

Offers offer_attention(const AttentionForm& form, const Target& target) {
  if (!form.obstacle.empty()) return {{}, {{target.name("fused"), form.obstacle}}};
  const FusedAttention fused(form, target);
  if (std::string obstacle = fused.obstacle(); !obstacle.empty())
    return {{}, {{target.name("fused"), std::move(obstacle)}}};
  return {fused.steps(), {}};
}

}  // namespace primjit::detail::gpu
