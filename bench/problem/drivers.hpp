#pragma once

#include "bench/problem/options.hpp"
#include "bench/problem/problem.hpp"

#include <string>
#include <string_view>

namespace primjit::bench {

struct Built {
  Request request = {};
  std::string shape = {};  ///< In its usual spelling, with what was deduced filled in.
};

struct Driver {
  std::string_view name = {};
  /// Throws Error for a shape that is malformed or does not fit the options.
  /// Null where the library lacks the primitive.
  Built (*build)(std::string_view shape, const Options& options) = nullptr;
};

/// The driver that a word like "--conv" selects, or null.
const Driver* find_driver(std::string_view word);

}  // namespace primjit::bench
