#include "bench/command/formats.hpp"
#include "bench/common/table.hpp"

#include <fmt/core.h>

#include <utility>

namespace primjit::bench {
namespace {

using std::to_string;

void append(Cells& cells, const Cells& more) { cells.insert(cells.end(), more.begin(), more.end()); }

Cells rates_of(const Row& row) {
  return {format_seconds(row.estimate), format_seconds(row.time),
          row.flops > 0 ? fmt::format("{:.1f}", row.gflops()) : "-",
          fmt::format("{:.1f}", row.gigabytes_per_second()), format_seconds(row.creation)};
}

Cells beside_log(double logged, double ours) {
  return {format_seconds(logged), format_seconds(ours), fmt::format("{:.2f}", logged / ours)};
}

Cells cells_of(const Row& row, bool first_of_problem) {
  const Problem& problem = *row.problem;
  Cells cells = {first_of_problem ? label_of(problem) : "", row.impl,
                 first_of_problem ? to_string(problem.count) : ""};
  if (problem.logged) {
    const auto calls = static_cast<double>(problem.count);
    append(cells, {format_seconds(*problem.logged), format_seconds(row.time)});
    append(cells, beside_log(calls * *problem.logged, calls * row.time));
  } else {
    append(cells, rates_of(row));
    cells.emplace_back(row.cache_hit ? "hit" : "miss");
  }
  if (row.ok) cells.emplace_back(*row.ok ? "ok" : "FAILED");
  if (row.winner == true) cells.emplace_back("winner");
  return cells;
}

Cells cells_of(const Total& total, const char* which, bool from_log) {
  Cells cells = {"total", which, to_string(total.count)};
  if (from_log) append(cells, {"", ""});
  append(cells, from_log ? beside_log(total.logged, total.sum.time) : rates_of(total.sum));
  return cells;
}

}  // namespace

std::string as_table(const Results& results) {
  if (results.rows.empty()) return {};
  const bool from_log = results.rows[0].problem->logged.has_value();
  std::vector<Cells> table = {
      from_log ? Cells{"problem", "impl", "calls", "logged", "ours", "all logged", "all ours", "speed-up"}
               : Cells{"problem", "impl", "count", "estimate", "time", "GFLOP/s", "GB/s", "create", "cache"}};
  if (results.rows[0].ok) table[0].emplace_back("check");

  const std::vector<Candidates> problems = by_problem(results.rows);
  std::string_view heading;
  for (const Candidates candidates : problems) {
    if (const std::string_view own = heading_of(*candidates[0].problem); std::exchange(heading, own) != own)
      table.push_back({std::string(heading)});
    for (const Row& row : candidates) table.push_back(cells_of(row, &row == candidates.data()));
  }

  const bool has_alternatives = results.rows.size() > problems.size();
  table.emplace_back();
  table.push_back(cells_of(total_of(problems, first_of), has_alternatives ? "first of each" : "", from_log));
  if (has_alternatives)
    table.push_back(cells_of(total_of(problems, fastest_of), "fastest of each", from_log));
  const std::vector<std::string> sentences = conclusions(results);
  if (!sentences.empty()) table.emplace_back();
  for (const std::string& sentence : sentences) table.push_back({sentence});
  return format_table(table, 2);
}

std::string as_table(std::span<const KernelRow> rows) {
  if (rows.empty()) return {};
  std::vector<Cells> table = {{"impl", "file"}};
  for (const auto& [key, value] : rows[0].figures) table[0].emplace_back(key);
  const Problem* problem = nullptr;
  for (const KernelRow& row : rows) {
    if (std::exchange(problem, row.problem) != row.problem) table.push_back({problem->text});
    table.push_back({row.impl, row.file});
    for (const auto& [key, value] : row.figures) table.back().push_back(to_string(value));
  }
  return format_table(table, 2);
}

std::string as_table(std::span<const Explained> problems) {
  std::string text;
  for (const Explained& each : problems) {
    if (!text.empty()) text += '\n';
    if (!each.problem->name.empty()) text += each.problem->name + ": ";
    text += each.text;
  }
  return text;
}

}  // namespace primjit::bench
