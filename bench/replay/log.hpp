#pragma once

#include "bench/problem/problem.hpp"

#include <string>
#include <vector>

namespace primjit::bench {

/// The calls of some verbose logs. Each is counted in one of the two lists, which start with the longest
/// logged total.
struct Log {
  std::vector<Problem> problems = {};
  std::vector<Failure> failures = {};  ///< One for each reason, with the first line that it applies to.
};

/// Memory grows with the distinct problems, not with the lines. Throws InputError, also for a file without a
/// call.
Log read_logs(const std::vector<std::string>& paths);

/// "model.log:12: 3 calls not supported: ..."
std::string sentence_of(const Failure& failure);

/// A batch file with each problem and its number of calls. The failures are comments.
std::string batch_of(const Log& log);

}  // namespace primjit::bench
