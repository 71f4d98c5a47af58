#pragma once

#include "bench/problem/problem.hpp"
#include "bench/report/results.hpp"

#include <primjit/engine.hpp>

#include <span>
#include <string>

namespace primjit::bench {

struct RunOptions {
  /// "all", a name or its first parts, or empty for the first candidate.
  std::string impl = {};
  bool check = false;
  Engine engine = Engine::cpu();
};

/// Times every problem. What goes wrong with one is reported on standard error, and the others still run.
Results run_problems(std::span<const Problem> problems, const RunOptions& options);

/// The same for all candidates. Each winner is in the tuning file as soon as it is known.
Results tune_problems(std::span<const Problem> problems, const Engine& engine, const std::string& path);

}  // namespace primjit::bench
