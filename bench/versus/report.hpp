#pragma once

#include "bench/versus/suite.hpp"

#include <span>
#include <string>

namespace primjit::bench {

/// Operations per second.
struct Peak {
  double one_thread = 0;
  double all_threads = 0;
};

/// A line for each case that has run; nothing if none has.
std::string describe_cases(const Group& group);

/// Each group's figures beside their targets.
std::string summarize(std::span<const Group> groups, const Peak& peak);

}  // namespace primjit::bench
