#pragma once

#include "bench/problem/problem.hpp"
#include "bench/replay/record.hpp"

namespace primjit::bench {

/// The problem that a logged call stands for. Throws Error, which says why there is none.
Problem problem_of(const Record& record);

}  // namespace primjit::bench
