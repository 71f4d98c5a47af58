#pragma once

#include "tests/support/problem.hpp"

namespace primjit::test {

// A valid problem that combines tails, layouts, strides, views, post-ops and a thread count.
Problem random_problem(PrimitiveKind kind, std::uint64_t seed);

}  // namespace primjit::test
