#pragma once

#include "bench/versus/suite.hpp"
#include "bench/versus/threads.hpp"

namespace primjit::bench {

struct Effort {
  int rounds = 0;
  double turn_seconds = 0;
  double most_seconds = 0;  ///< No round begins after this, since a reference loop may take seconds.
};

inline constexpr Effort full_effort = {6, 0.08, 10};
inline constexpr Effort quick_effort = {3, 0.028, 1};

/// Checks that primjit agrees with the peer, or with the interpreter where the peer is wrong. Then times the
/// two turn by turn, and keeps each one's best median. Throws if the check fails, or if either cannot run.
Outcome run_contest(const Problem& problem, const Measure& measure, const Effort& effort,
                    const Threads& threads);

}  // namespace primjit::bench
