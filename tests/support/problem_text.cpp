#include <fmt/format.h>

#include "primitives/inspect/problem_text.hpp"
#include "tests/support/problem.hpp"

namespace primjit::test {

// It goes past the descriptor cache, whose counters some tests watch.
std::string to_string(const Problem& problem) {
  std::string text =
      fmt::format("{}, {} data{}", to_string(kind_of(problem)),
                  problem.data == Data::exact ? "exact" : "full", problem.hinted ? ", with a hint" : "");
  for (const auto& [arg, desc] : declared_args(problem))
    text += fmt::format("\n  {}: {}", to_string(arg), to_string(desc));
  const detail::Choices choices("", problem.operation, problem.attributes, Engine::cpu(), {}, nullptr);
  return fmt::format("{}\n  primjit bench --check --impl=all --threads={} {}{}", text, problem.threads,
                     detail::problem_text(choices), problem.in_place ? " (in place)" : "");
}

}  // namespace primjit::test
