#include "bench/command/formats.hpp"
#include "bench/common/table.hpp"

#include <fmt/core.h>

#include <map>
#include <utility>

namespace primjit::bench {
namespace {

Cells cells_of(const Row& row, bool first_of_problem) {
  Cells cells = {first_of_problem ? label_of(*row.problem) : "",
                 row.impl,
                 first_of_problem ? std::to_string(row.problem->count) : "",
                 format_seconds(row.estimate),
                 format_seconds(row.time),
                 row.gflops > 0 ? fmt::format("{:.1f}", row.gflops) : "-",
                 fmt::format("{:.1f}", row.gigabytes_per_second),
                 format_seconds(row.creation),
                 row.cache_hit ? "hit" : "miss"};
  if (row.ok) cells.emplace_back(*row.ok ? "ok" : "FAILED");
  return cells;
}

/// The sum over one row of each problem. A layer runs `count` times but is created once.
Cells total_of(const std::map<const Problem*, const Row*>& rows, const char* which) {
  std::int64_t count = 0;
  Row total;
  double gigaflops = 0;
  double gigabytes = 0;
  for (const auto& [problem, row] : rows) {
    const auto times = static_cast<double>(problem->count);
    count += problem->count;
    total.estimate += times * row->estimate;
    total.time += times * row->time;
    total.creation += row->creation;
    gigaflops += times * row->gflops * row->time;
    gigabytes += times * row->gigabytes_per_second * row->time;
  }
  return {"total",
          which,
          std::to_string(count),
          format_seconds(total.estimate),
          format_seconds(total.time),
          gigaflops > 0 ? fmt::format("{:.1f}", gigaflops / total.time) : "-",
          fmt::format("{:.1f}", gigabytes / total.time),
          format_seconds(total.creation)};
}

}  // namespace

std::string rows_as_table(std::span<const Row> rows) {
  if (rows.empty()) return {};
  std::vector<Cells> table = {
      {"problem", "impl", "count", "estimate", "time", "GFLOP/s", "GB/s", "create", "cache"}};
  if (rows[0].ok) table[0].emplace_back("check");

  std::map<const Problem*, const Row*> first;
  std::map<const Problem*, const Row*> fastest;
  std::string_view heading;
  for (const Row& row : rows) {
    if (heading_of(*row.problem) != heading) {
      heading = heading_of(*row.problem);
      table.push_back({std::string(heading)});
    }
    table.push_back(cells_of(row, first.try_emplace(row.problem, &row).second));
    const Row*& best = fastest[row.problem];
    if (best == nullptr || row.time < best->time) best = &row;
  }

  const bool has_alternatives = rows.size() > first.size();
  table.emplace_back();
  table.push_back(total_of(first, has_alternatives ? "first of each" : ""));
  if (has_alternatives) table.push_back(total_of(fastest, "fastest of each"));
  return format_table(table, 2);
}

std::string rows_as_table(std::span<const KernelRow> rows) {
  if (rows.empty()) return {};
  using std::to_string;
  std::vector<Cells> table = {
      {"impl", "file", "registers", "spills", "stack", "shared", "threads", "blocks"}};
  const Problem* problem = nullptr;
  for (const KernelRow& row : rows) {
    if (std::exchange(problem, row.problem) != row.problem) table.push_back({problem->text});
    table.push_back({row.impl, row.file, to_string(row.registers), to_string(row.spill_bytes),
                     to_string(row.stack_bytes), to_string(row.shared_bytes), to_string(row.threads),
                     to_string(row.blocks)});
  }
  return format_table(table, 2);
}

}  // namespace primjit::bench
