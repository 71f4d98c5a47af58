#pragma once

#include "tests/support/problem.hpp"
#include "tests/support/range.hpp"

namespace primjit::test {

// What each element of each output may hold, in row-major order.
using Expected = std::map<Arg, Ranges>;

// Plain loops over the formulas in the public headers, which share no code with the library. The workspace
// is opaque, and so is judged by the backward pass that reads it. A convolution by Winograd's tiles of 2 or 4
// gets their further error, as docs/accuracy.md bounds it.
Expected reference(const Problem& problem, const Inputs& inputs, int winograd_tile = 0);

// How many values are out of range and the first few of them, or nothing.
std::string mismatches(const Values& values, const Ranges& expected, const Dims& dims);

}  // namespace primjit::test
