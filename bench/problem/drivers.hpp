#pragma once

#include "bench/problem/options.hpp"
#include "bench/problem/problem.hpp"

#include <span>
#include <string>
#include <string_view>

namespace primjit::bench {

struct Built {
  Request request = {};
  std::string shape = {};    ///< In its usual spelling, with what was deduced filled in.
  std::string lacking = {};  ///< Set if the library cannot do what the shape asks.
};

/// Throws Error for a shape that is malformed or does not fit the options.
using Build = Built(std::string_view shape, const Options& options);

/// The lists are separated by spaces, and those of values begin with the default.
struct Driver {
  std::string_view name = {};
  Build* build = nullptr;
  std::string_view options = {};  ///< Those that it takes besides --dir, --alg, --flags and the common ones.
  std::string_view directions = {};
  std::string algorithms = {};  ///< In the order of the library's enumerators.
  std::string_view flags = {};  ///< Letters.

  /// `key` is spelled as in option_specs().
  bool takes(std::string_view key) const;
  /// Whether its lists of types, tags and strides have a part for weights.
  bool has_weights() const { return takes("--wtag") || takes("--cfg"); }
};

std::span<const Driver> drivers();

/// The driver that a word like "--conv" selects, or null.
const Driver* find_driver(std::string_view word);

}  // namespace primjit::bench
