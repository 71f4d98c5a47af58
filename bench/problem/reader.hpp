#pragma once

#include "bench/problem/problem.hpp"
#include "bench/problem/tokens.hpp"

#include <cstddef>
#include <span>
#include <vector>

namespace primjit::bench {

/// Counted after lists have multiplied them and before --match has thinned them.
inline constexpr std::size_t max_problems = 100'000;
/// Of all the problems' sources, post-ops and the like, each of which holds a descriptor.
inline constexpr std::size_t max_parts = 1'000'000;

/// The problems that drivers, options and shapes describe, in order. Throws InputError.
std::vector<Problem> read_problems(std::span<const Token> tokens);

}  // namespace primjit::bench
