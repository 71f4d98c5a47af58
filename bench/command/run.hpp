#pragma once

#include "bench/problem/problem.hpp"

#include <primjit/engine.hpp>

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace primjit::bench {

struct RunOptions {
  /// "all", a name or its first parts, or empty for the first candidate.
  std::string impl = {};
  bool check = false;
  Engine engine = Engine::cpu();
};

/// One implementation of one problem. Times are in seconds.
struct Row {
  const Problem* problem = nullptr;
  std::string impl = {};
  double time = 0;
  double estimate = 0;
  double creation = 0;
  double gflops = 0;
  double gigabytes_per_second = 0;
  bool cache_hit = false;
  std::optional<bool> ok = {};  ///< Set when it was checked.
};

struct Results {
  std::vector<Row> rows = {};
  std::size_t failures = 0;  ///< Problems that could not run or gave a wrong result.
};

/// Times every problem. What goes wrong with one is reported on standard error, and the others still run.
Results run_problems(std::span<const Problem> problems, const RunOptions& options);

}  // namespace primjit::bench
