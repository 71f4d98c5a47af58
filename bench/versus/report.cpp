#include "bench/versus/report.hpp"

#include "bench/measure/table.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace primjit::bench {
namespace {

std::string verdict(double ratio, double target) {
  if (target == 0) return "-";
  return fmt::format("{:.2f} {}", target, ratio >= target ? "met" : "MISSED");
}

Cells figure(const Group& group, const char* what, double ratio, const Target& target,
             const std::string& detail) {
  return {group.name,
          what,
          fmt::format("{:.3f}", ratio),
          verdict(ratio, target.first),
          verdict(ratio, target.then),
          detail};
}

double ratio_of(const Case* each) { return each->outcome->ratio(); }

double geometric_mean(std::span<const Case* const> cases) {
  double logarithms = 0;
  for (const Case* each : cases) logarithms += std::log(std::min(ratio_of(each), ratio_cap));
  return std::exp(logarithms / static_cast<double>(cases.size()));
}

Cells weighted_sum(const Group& group, std::span<const Case* const> cases, const Peak& peak) {
  Outcome sum;
  double flops = 0;
  for (const Case* each : cases) {
    const auto count = static_cast<double>(each->problem.count);
    sum.ours += count * each->outcome->ours;
    sum.peer += count * each->outcome->peer;
    flops += count * request_of(each->problem).flops;
  }
  const double at_peak = flops / (group.measure->one_thread ? peak.one_thread : peak.all_threads);
  return figure(group, "weighted sum", sum.ratio(), group.weighted,
                fmt::format("{} against {}: {:.0f}% and {:.0f}% of peak", format_seconds(sum.ours),
                            format_seconds(sum.peer), 100 * at_peak / sum.ours, 100 * at_peak / sum.peer));
}

void add_figures(const Group& group, const Peak& peak, std::vector<Cells>& table) {
  std::vector<const Case*> counted;
  std::vector<const Case*> apart;
  for (const Case& each : group.cases) {
    if (!each.outcome) continue;
    const bool reference = group.measure->computes && each.outcome->peer_impl.starts_with("ref");
    (reference ? apart : counted).push_back(&each);
  }
  if (!counted.empty()) {
    table.push_back(figure(group, "geometric mean", geometric_mean(counted), group.mean,
                           fmt::format("{} of {} problems, against {}", counted.size(), group.cases.size(),
                                       group.measure->peer_name)));
    const Case* worst = std::ranges::min(counted, {}, ratio_of);
    table.push_back(figure(group, "worst problem", ratio_of(worst), group.worst, label_of(worst->problem)));
    if (group.measure->computes) table.push_back(weighted_sum(group, counted, peak));
  }
  for (const Case* each : apart) {
    const Target& target =
        request_of(each->problem).flops > 0 ? reference_product_target : reference_other_target;
    table.push_back(figure(group, "peer's reference", ratio_of(each), target, label_of(each->problem)));
  }
  for (const Case& each : group.cases) {
    if (!each.error.empty()) table.push_back({group.name, "FAILED", "-", "-", "-", label_of(each.problem)});
  }
}

}  // namespace

std::string describe_cases(const Group& group) {
  const std::string peer(group.measure->peer_name);
  std::vector<Cells> table = {
      {group.name, "primjit impl", peer + " impl", "count", "primjit", peer, "ratio"}};
  if (group.measure->computes) table[0].emplace_back("GFLOP/s");
  for (const Case& each : group.cases) {
    if (!each.error.empty()) table.push_back({fmt::format("FAILED {}: {}", each.problem.text, each.error)});
    if (!each.outcome) continue;
    const Outcome& outcome = *each.outcome;
    table.push_back({label_of(each.problem), outcome.our_impl, outcome.peer_impl,
                     std::to_string(each.problem.count), format_seconds(outcome.ours),
                     format_seconds(outcome.peer), fmt::format("{:.2f}", outcome.ratio())});
    if (group.measure->computes) {
      table.back().push_back(fmt::format("{:.1f}", request_of(each.problem).flops / outcome.ours * 1e-9));
    }
  }
  return table.size() > 1 ? format_table(table, 3) + '\n' : "";
}

std::string summarize(std::span<const Group> groups, const Peak& peak) {
  std::vector<Cells> table = {{"workload", "figure", "ratio", "first target", "then", ""}};
  for (const Group& group : groups) add_figures(group, peak, table);
  return format_table(table, table[0].size());
}

}  // namespace primjit::bench
