#include "bench/problem/matcher.hpp"

#include "bench/problem/text.hpp"

#include <regex>

namespace primjit::bench {

Matcher matcher_of(const Token& option) {
  // GCC's library lets such a number overflow.
  static const std::regex long_count(R"([\\{,]\d{10})");
  if (std::regex_search(option.text, long_count))
    throw InputError(place_of(option), fmt::format("'{}': a count has more than 9 digits", option.text));
  try {
    // Backtracking could take exponential time.
    const auto syntax = std::regex::ECMAScript | std::regex_constants::__polynomial;
    return [expression = std::regex(std::string(value_of(option)), syntax)](const Problem& problem) {
      return std::regex_search(problem.text, expression);
    };
  } catch (const std::regex_error& error) {
    if (error.code() == std::regex_constants::error_space ||
        error.code() == std::regex_constants::error_complexity)
      throw InputError(place_of(option),
                       fmt::format("'{}': it is too long, or has a back-reference", option.text));
    throw InputError(place_of(option),
                     fmt::format("'{}': not a regular expression: {}", option.text, error.what()));
  }
}

}  // namespace primjit::bench
