#include "bench/command/candidates.hpp"

#include "bench/common/progress.hpp"

#include <primjit/error.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace primjit::bench {

std::vector<PrimitiveDesc> chosen_candidates(PrimitiveDesc desc, const std::string& impl) {
  if (impl.empty()) return {desc};
  std::vector<PrimitiveDesc> all = {desc};
  while (desc.next_impl()) all.push_back(desc);
  if (impl == "all") {
    if (all.size() > 1 && all.back().impl_info_str() == "ref:interpreter") all.pop_back();
    return all;
  }

  std::vector<std::string> names;
  for (const PrimitiveDesc& candidate : all) names.push_back(candidate.impl_info_str());
  auto found = std::ranges::find(names, impl);
  if (found == names.end()) {
    found =
        std::ranges::find_if(names, [&](const std::string& name) { return name.starts_with(impl + ':'); });
  }
  if (found != names.end()) return {all[static_cast<std::size_t>(found - names.begin())]};
  std::string message =
      fmt::format("no implementation is named '{}'; there are {}", impl, fmt::join(names, ", "));
  for (const Declined& declined : desc.declined()) {
    message += fmt::format("; {} declined: {}", declined.name, declined.reason);
  }
  throw Error(Status::invalid_argument, message);
}

void report(const Problem& problem, std::string_view cause) {
  print_note(fmt::format("{}: {}: {}", problem.where, problem.text, cause));
}

std::size_t count_failures(std::span<const Problem> problems,
                           const std::function<bool(const Problem&, std::size_t)>& visit) {
  std::size_t failures = 0;
  for (std::size_t i = 0; i < problems.size(); ++i) {
    try {
      if (!visit(problems[i], i + 1)) ++failures;
    } catch (const std::exception& error) {
      report(problems[i], error.what());
      ++failures;
    }
  }
  show_progress("");
  return failures;
}

}  // namespace primjit::bench
