#pragma once

#include "bench/problem/problem.hpp"
#include "bench/versus_gpu/contest.hpp"

#include <span>
#include <string>

namespace primjit::bench {

/// A line for each problem, and the ratios of each kind of work against its target.
std::string summarize(std::span<const Problem> problems, std::span<const Outcome> outcomes);

}  // namespace primjit::bench
