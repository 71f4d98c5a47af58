#pragma once

#include "bench/problem/problem.hpp"
#include "bench/problem/tokens.hpp"

#include <functional>

namespace primjit::bench {

using Matcher = std::function<bool(const Problem&)>;

/// Accepts the problems in whose text the regular expression of --match=REGEX finds something.
/// Throws InputError.
Matcher matcher_of(const Token& option);

}  // namespace primjit::bench
