#pragma once

#include <vector>

#include "tests/support/problem.hpp"
#include "tests/support/range.hpp"

namespace primjit::test {

// What each element of dst may hold, in row-major order: plain loops in f64 over the formulas in the
// public headers, which share no code with the library.
std::vector<Range> reference(const Problem& problem, const Inputs& inputs);

// How many values are out of range and the first few of them, or nothing.
std::string mismatches(const Values& values, const std::vector<Range>& expected, const Dims& dims);

}  // namespace primjit::test
