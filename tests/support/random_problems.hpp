#pragma once

#include "tests/support/problem.hpp"

namespace primjit::test {

inline constexpr int kind_count = std::variant_size_v<Operation>;

// A valid problem that combines a direction, types, tails, layouts, views, attributes and a thread count.
Problem random_problem(PrimitiveKind kind, std::uint64_t seed);

}  // namespace primjit::test
