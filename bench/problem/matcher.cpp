#include "bench/problem/matcher.hpp"

#include "bench/problem/text.hpp"

#include <regex>

namespace primjit::bench {

Matcher matcher_of(const Token& option) {
  try {
    return [expression = std::regex(std::string(value_of(option)))](const Problem& problem) {
      return std::regex_search(problem.text, expression);
    };
  } catch (const std::regex_error& error) {
    throw InputError(place_of(option),
                     fmt::format("'{}': not a regular expression: {}", option.text, error.what()));
  }
}

}  // namespace primjit::bench
