#pragma once

#include "bench/versus/threads.hpp"

#include <primjit/settings.hpp>

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace primjit::bench {

inline constexpr int length_count = 500;

/// What one library spent on one primitive of the layer, over all lengths.
struct Spent {
  std::string_view name = {};
  double making = 0;
  double running = 0;
  std::map<std::string, int> impls = {};  ///< For how many lengths each was chosen.
};

struct LengthsOutcome {
  std::vector<Spent> ours = {};
  std::vector<Spent> peer = {};
  int runs = 0;                    ///< How many of the lengths were run.
  CacheCounters needed = {};       ///< primjit's kernels for all the lengths, if none is evicted.
  std::uint64_t kernels_made = 0;  ///< While it was timed, like the next.
  std::uint64_t kernels_evicted = 0;
};

/// Has each library make a BERT layer's primitives for every length from 1 to length_count, in a random order
/// and from an empty cache. It runs them once for every `run_every`th length, or with 0 for none. Throws if
/// the outputs differ.
LengthsOutcome run_lengths(int run_every, const Threads& threads);

}  // namespace primjit::bench
