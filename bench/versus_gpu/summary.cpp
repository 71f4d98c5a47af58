#include "bench/versus_gpu/summary.hpp"

#include "bench/common/table.hpp"

#include <fmt/core.h>

#include <array>

namespace primjit::bench {
namespace {

/// The share of the peer's speed that the first candidates should reach on an H100.
struct Goal {
  const char* name;
  double ratio;
  bool (*includes)(const Request&);
};

/// The peers are not given such problems.
bool is_quantized(const Request& request) {
  return !request.attributes.scales.empty() || !request.attributes.zero_points.empty();
}

constexpr std::array goals = {
    Goal{"large bf16 products, of cuBLASLt", 0.9,
         [](const Request& request) {
           const auto* matmul = std::get_if<Matmul>(&request.operation);
           return matmul != nullptr && matmul->src.type() == bf16 && request.flops >= 1e10;
         }},
    Goal{"convolutions, of cuDNN", 0.7,
         [](const Request& request) { return std::holds_alternative<Convolution>(request.operation); }},
    Goal{"memory-bound, of a device copy", 0.85, [](const Request& request) { return request.flops == 0; }}};

std::string seconds_or_dash(double seconds) { return seconds > 0 ? format_seconds(seconds) : "-"; }

std::string ratio_or_dash(double peer, double ours) {
  return peer > 0 && ours > 0 ? fmt::format("{:.2f}", peer / ours) : "-";
}

/// The times are summed, each as often as its layer occurs.
Cells row_of(const Goal& goal, std::span<const Problem> problems, std::span<const Outcome> outcomes) {
  Outcome total;
  const Outcome* worst = nullptr;
  int wanted = 0;
  int compared = 0;
  for (std::size_t i = 0; i < problems.size(); ++i) {
    const auto& request = problems[i].request;
    if (!request || is_quantized(*request) || !goal.includes(*request)) continue;
    ++wanted;
    const Outcome& outcome = outcomes[i];
    if (outcome.peer == 0 || outcome.first == 0) continue;
    ++compared;
    const auto count = static_cast<double>(problems[i].count);
    total.peer += count * outcome.peer;
    total.first += count * outcome.first;
    total.best += count * outcome.best;
    if (worst == nullptr || outcome.peer / outcome.first < worst->peer / worst->first) worst = &outcome;
  }
  const char* verdict = compared == 0                            ? "-"
                        : compared < wanted                      ? "incomplete"
                        : total.peer >= goal.ratio * total.first ? "met"
                                                                 : "MISSED";
  return {goal.name,
          fmt::format("{} of {}", compared, wanted),
          ratio_or_dash(total.peer, total.first),
          ratio_or_dash(total.peer, total.best),
          worst != nullptr ? ratio_or_dash(worst->peer, worst->first) : "-",
          fmt::format("{:.2f}", goal.ratio),
          verdict};
}

}  // namespace

std::string summarize(std::span<const Problem> problems, std::span<const Outcome> outcomes) {
  std::vector<Cells> table = {{"problem", "peer", "first", "ratio", "best", "ratio", "check"}};
  std::string_view heading;
  for (std::size_t i = 0; i < problems.size(); ++i) {
    if (heading_of(problems[i]) != heading) {
      heading = heading_of(problems[i]);
      table.push_back({std::string(heading)});
    }
    const Outcome& outcome = outcomes[i];
    table.push_back({label_of(problems[i]), seconds_or_dash(outcome.peer), seconds_or_dash(outcome.first),
                     ratio_or_dash(outcome.peer, outcome.first), seconds_or_dash(outcome.best),
                     ratio_or_dash(outcome.peer, outcome.best),
                     outcome.failures > 0 ? "FAILED"
                     : outcome.first > 0  ? "ok"
                                          : "not run"});
  }
  std::vector<Cells> verdicts = {
      {"speed, as a share", "compared", "first", "best", "worst first", "target", ""}};
  for (const Goal& goal : goals) verdicts.push_back(row_of(goal, problems, outcomes));
  return format_table(table, 1) + '\n' + format_table(verdicts, 1);
}

}  // namespace primjit::bench
