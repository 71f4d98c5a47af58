#pragma once

#include "bench/problem/problem.hpp"

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace primjit::bench {

/// One implementation of one problem. Times are in seconds, and all figures are for one call.
struct Row {
  const Problem* problem = nullptr;
  std::string impl = {};
  double time = 0;
  double estimate = 0;
  double creation = 0;
  double flops = 0;
  double bytes = 0;
  double outputs = 0;  ///< The elements of the main output.
  bool cache_hit = false;
  std::optional<bool> ok = {};      ///< Set when it was checked.
  std::optional<bool> winner = {};  ///< Set when it was tuned.

  double gflops() const { return flops / time * 1e-9; }
  double gigabytes_per_second() const { return bytes / time * 1e-9; }
};

struct Results {
  std::vector<Row> rows = {};  ///< Those of one problem stand together.
  std::vector<Failure> failures = {};
  std::size_t wrong = 0;  ///< Problems of which some implementation gave a wrong result.
};

/// The rows of one problem.
using Candidates = std::span<const Row>;
std::vector<Candidates> by_problem(std::span<const Row> rows);

inline const Row& first_of(Candidates rows) { return rows[0]; }
/// Of tuned ones, the winner.
const Row& fastest_of(Candidates rows);

/// The sums over one row of each problem. A layer runs `count` times but is created once.
struct Total {
  std::int64_t count = 0;
  double logged = 0;
  Row sum = {};
};
Total total_of(std::span<const Candidates> problems, const Row& (*pick)(Candidates));

/// Sentences that hold for a whole run: how well the estimates chose and predicted, and what became of a
/// log's calls.
std::vector<std::string> conclusions(const Results& results);

}  // namespace primjit::bench
