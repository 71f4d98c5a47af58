#include "bench/versus/lengths.hpp"

#include "bench/common/progress.hpp"
#include "bench/versus/agreement.hpp"
#include "bench/versus/bert_layer.hpp"
#include "measure/arguments.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <random>

namespace primjit::bench {
namespace {

/// The libraries alternate, so that a slow spell of the machine hits both.
constexpr int lengths_per_turn = 20;

struct Runner {
  BertLayer layer;
  Made (*make)(const Step&) = nullptr;
  std::vector<Spent> spent = {};

  /// As a request is served: all the primitives are made, and then run.
  void serve(std::int64_t length, bool runs) {
    const std::vector<Step> steps = layer.steps(length);
    spent.resize(steps.size());
    std::vector<Made> made;
    for (std::size_t i = 0; i < steps.size(); ++i) {
      made.push_back(make(steps[i]));
      spent[i].name = steps[i].name;
      spent[i].making += made[i].seconds;
      ++spent[i].impls[made[i].impl];
    }
    for (std::size_t i = 0; runs && i < steps.size(); ++i) {
      const Stopwatch watch;
      made[i].run();
      spent[i].running += watch.seconds();
    }
  }

  Contender result(std::int64_t length) const {
    return {
        .output = [last = layer.steps(length).back()](Arg arg) { return memory_of(last.arguments, arg); }};
  }
};

/// In a pass of its own without a budget, since evictions would hide how many kernels the lengths need.
CacheCounters kernels_needed(const BertLayer& layer, std::span<const std::int64_t> lengths) {
  const std::size_t capacity = cache_capacity();
  empty_primjit_cache();
  set_cache_capacity(std::size_t{1} << 40);
  for (const std::int64_t length : lengths) {
    for (const Step& step : layer.steps(length)) primjit_make(step);
  }
  const CacheCounters kernels = cache_stats().kernels;
  set_cache_capacity(capacity);
  return kernels;
}

}  // namespace

LengthsOutcome run_lengths(int run_every, const Threads& threads) {
  std::vector<std::int64_t> lengths(length_count);
  std::iota(lengths.begin(), lengths.end(), 1);
  std::ranges::shuffle(lengths, std::mt19937(1));
  Runner ours{{length_count, primjit_weights}, primjit_make};
  Runner peer{{length_count, onednn_weights}, onednn_make};
  empty_primjit_cache();
  empty_onednn_cache();

  const auto runs = [&](int position) { return run_every > 0 && (position + 1) % run_every == 0; };
  const CacheCounters before = cache_stats().kernels;
  LengthsOutcome outcome{.runs = run_every > 0 ? length_count / run_every : 0};
  for (int first = 0; first < length_count; first += lengths_per_turn) {
    show_progress(fmt::format("lengths/{}", first));
    const int last = std::min(first + lengths_per_turn, length_count) - 1;
    const auto turn = [&](Runner& runner) {
      if (run_every > 0) Threads::settle();
      for (int i = first; i <= last; ++i) runner.serve(lengths[i], runs(i));
    };
    turn(ours);
    threads.as_peer([&] { turn(peer); });
    if (runs(last)) {
      require_agreement(describe(ours.layer.steps(lengths[last]).back().request), ours.result(lengths[last]),
                        peer.result(lengths[last]));
    }
  }
  const CacheCounters after = cache_stats().kernels;
  outcome.kernels_made = after.misses - before.misses;
  outcome.kernels_evicted = after.evictions - before.evictions;
  outcome.needed = kernels_needed(ours.layer, lengths);
  outcome.ours = std::move(ours.spent);
  outcome.peer = std::move(peer.spent);
  return outcome;
}

}  // namespace primjit::bench
