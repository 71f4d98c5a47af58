#pragma once

#include "bench/problem/problem.hpp"
#include "measure/gpu_timer.hpp"

#include <cstddef>

namespace primjit::bench {

/// How far a problem has come. It outlives a process that a kernel's fault or a hang has ended, so each step
/// is entered as failed before it starts, and the next process goes on after it. Times are in seconds, or 0.
struct Outcome {
  bool finished = false;
  bool peer_failed = false;
  std::size_t candidates_started = 0;
  int failures = 0;
  double peer = 0;
  double first = 0;
  double best = 0;
};

/// Times the peer's fastest way, and then checks and times each candidate, with a line for each. After
/// `seconds` it leaves out those that remain, but never the first three. Throws if the problem cannot be set
/// up or the GPU is lost.
void run_contest(const Problem& problem, const GpuTimer& timer, double seconds, Outcome& outcome);

}  // namespace primjit::bench
