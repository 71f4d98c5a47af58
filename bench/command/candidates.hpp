#pragma once

#include "bench/problem/problem.hpp"

#include <primjit/primitive_desc.hpp>

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace primjit::bench {

/// What --impl asks for: "all", a name or its first parts, or empty for the first candidate.
std::vector<PrimitiveDesc> chosen_candidates(PrimitiveDesc desc, const std::string& impl);

/// A line on standard error that says where the problem was written.
void report(const Problem& problem, std::string_view cause);

/// Calls visit(problem, position), where the position counts from 1. What it throws is reported and
/// returned, and the others still follow.
std::vector<Failure> failures_of(std::span<const Problem> problems,
                                 const std::function<void(const Problem&, std::size_t)>& visit);

}  // namespace primjit::bench
