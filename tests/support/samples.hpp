#pragma once

#include <functional>

#include "tests/support/problem.hpp"

// For what must hold of every primitive alike.
namespace primjit::test {

// Gives a tensor of these dimensions its layout.
using Layouter = std::function<MemoryDesc(const Dims&)>;
Layouter tagged(std::string tag, DataType type = f32);

// Forward operations on an N x C x H x W source, of every kind that takes one and of its main forms.
// Parameters and statistics are row-major.
std::vector<Operation> operations_on(const Dims& src, const Layouter& layout);
// The forward operation, and it in each other direction that computes something else.
std::vector<Operation> passes_of(const Operation& forward);
// All passes of all those operations.
std::vector<Problem> problems_on(const Dims& src, const Layouter& layout);

// Whether it is promised that the main output may be the input of the same descriptor.
bool may_run_in_place(const Problem& problem);

}  // namespace primjit::test
