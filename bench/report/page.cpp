#include "bench/report/page.hpp"

#include "bench/report/markup.hpp"
#include "bench/report/roofline.hpp"
#include "measure/timing.hpp"

#include <primjit/settings.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace primjit::bench {
namespace {

constexpr std::string_view style =
#include "report/page.css.inc"
    ;
constexpr std::string_view script =
#include "report/page.js.inc"
    ;

std::string machine_of(const Engine& engine) {
  if (engine.kind() == Engine::Kind::gpu) return gpu_info(engine.index()).name;
  return fmt::format("{}, {}, {} thread{}", cpu_info().name, to_string(max_cpu_isa()), num_threads(),
                     num_threads() == 1 ? "" : "s");
}

std::string summary_of(const Results& results, std::span<const Candidates> problems) {
  const auto tile = [](const std::string& figure, std::string_view meaning) {
    return fmt::format("<div><b>{}</b>{}</div>\n", figure, meaning);
  };
  const Total first = total_of(problems, first_of);
  std::string html = "<div class=\"tiles\">\n" + tile(std::to_string(problems.size()), "problems") +
                     tile(std::to_string(first.count), "calls");
  if (results.rows[0].problem->logged) html += tile(format_seconds(first.logged), "in the log");
  if (results.rows.size() == problems.size()) {
    html += tile(format_seconds(first.sum.time), "with primjit");
  } else {
    html += tile(format_seconds(first.sum.time), "with the first candidates") +
            tile(format_seconds(total_of(problems, fastest_of).sum.time), "with the fastest");
  }
  html += "</div>\n";
  for (const std::string& sentence : conclusions(results))
    html += fmt::format("<p>{}</p>\n", escaped(sentence));
  return html;
}

std::string verdict_of(const Row& row) {
  return row.winner == true ? "winner" : row.ok == true ? "ok" : row.ok == false ? "FAILED" : "";
}

std::string bars_of(Candidates candidates, std::size_t number) {
  const Problem& problem = *candidates[0].problem;
  double longest = problem.logged.value_or(0);
  for (const Row& row : candidates) longest = std::max(longest, row.time);
  // One very slow candidate would leave the others nothing to tell them apart by.
  longest = std::min(longest, 5 * std::max(fastest_of(candidates).time, problem.logged.value_or(0)));
  const auto bar = [&](std::string_view name, std::string_view kind, double seconds,
                       const std::string& more) {
    return fmt::format(
               R"(<span>{}</span><span class="track"><i class="{}{}" style="width:{:.1f}%"></i>{}</span><span>{}</span>)",
               escaped(name), kind, seconds > longest ? " cut" : "", 100 * std::min(seconds / longest, 1.0),
               more, format_seconds(seconds)) +
           '\n';
  };
  std::string html = fmt::format(
      R"(<div class="problem" id="problem-{}"><h3>{}{}</h3><small>{}</small><div class="bars">)", number,
      escaped(label_of(problem)), problem.count > 1 ? fmt::format(" ({} calls)", problem.count) : "",
      escaped(heading_of(problem)));
  for (const Row& row : candidates) {
    const std::string tick =
        row.estimate > longest ? ""
                               : fmt::format(R"(<u style="left:{:.1f}%"></u>)", 100 * row.estimate / longest);
    html += bar(row.impl,
                row.ok == false                   ? "wrong"
                : &row == &fastest_of(candidates) ? "best"
                                                  : "",
                row.time, tick);
  }
  if (problem.logged) html += bar("in the log", "logged", *problem.logged, "");
  return html + "</div></div>\n";
}

struct Cell {
  const char* column;
  std::string text;
  std::optional<double> number = {};  ///< What it is sorted by, if not its text.
};

Cell time_cell(const char* column, double seconds) { return {column, format_seconds(seconds), seconds}; }
Cell count_cell(const char* column, std::int64_t count) {
  return {column, std::to_string(count), static_cast<double>(count)};
}
Cell ratio_cell(const char* column, double value, int decimals) {
  return {column, value > 0 ? fmt::format("{:.{}f}", value, decimals) : "-", value};
}

std::vector<Cell> cells_of(const Row& row) {
  const Problem& problem = *row.problem;
  std::vector<Cell> cells = {{"Problem", fmt::format("{}\n{}", label_of(problem), heading_of(problem))},
                             {"Implementation", row.impl},
                             count_cell("Calls", problem.count),
                             time_cell("Time", row.time),
                             time_cell("All calls", row.time * static_cast<double>(problem.count)),
                             time_cell("Estimate", row.estimate),
                             ratio_cell("GFLOP/s", row.gflops(), 1),
                             ratio_cell("GB/s", row.gigabytes_per_second(), 1),
                             time_cell("Create", row.creation)};
  if (problem.logged) {
    cells.push_back(time_cell("Logged", *problem.logged));
    cells.push_back(ratio_cell("Speed-up", *problem.logged / row.time, 2));
  }
  if (row.ok || row.winner) cells.push_back({"Result", verdict_of(row)});
  return cells;
}

std::vector<Cell> cells_of(const Failure& failure) {
  return {{"Problem", failure.where + '\n' + failure.text},
          {"Reason", failure.reason},
          count_cell("Calls", failure.count)};
}

template <class Item> std::string table_of(const std::vector<Item>& items) {
  std::string html = "<div class=\"scroll\"><table>\n<thead><tr>";
  for (const Cell& cell : cells_of(items[0]))
    html +=
        fmt::format("<th{}><button>{}</button></th>", cell.number ? " class=\"number\"" : "", cell.column);
  html += "</tr></thead>\n<tbody>\n";
  for (const Item& item : items) {
    html += "<tr>";
    for (const Cell& cell : cells_of(item))
      html +=
          fmt::format("<td{}>{}</td>", cell.number ? fmt::format(" data-value=\"{:g}\"", *cell.number) : "",
                      escaped(cell.text));
    html += "</tr>\n";
  }
  return html + "</tbody></table></div>\n";
}

std::string sections_of(const Results& results, const Engine& engine) {
  const std::vector<Candidates> problems = by_problem(results.rows);
  std::string html =
      summary_of(results, problems) +
      "<h2>Roofline</h2>\n<p>Each problem's fastest candidate, larger where its calls take more of the time. "
      "Filled points are products, which in narrow types may pass the peak. Hollow ones count one operation "
      "for each output.</p>\n" +
      roofline_plot(problems, roofs_of(engine, results.rows)) +
      "<h2>Candidates</h2>\n<p>The time of one call, in the order of next_impl. The tick is the "
      "estimate.</p>\n"
      "<div class=\"problems\">\n";
  for (std::size_t i = 0; i < problems.size(); ++i) html += bars_of(problems[i], i + 1);
  return html + "</div>\n<h2>All rows</h2>\n<p>A heading sorts by its column.</p>\n" + table_of(results.rows);
}

}  // namespace

std::string page_of(std::string_view subcommand, const Results& results, const Engine& engine) {
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>primjit {0}</title>
<style>
{1}</style>
</head>
<body>
<h1>primjit {0}</h1>
<p>{2}; primjit {3}</p>
{4}{5}<script>
{6}</script>
</body>
</html>
)",
                     subcommand, style, escaped(machine_of(engine)), version(),
                     results.rows.empty() ? "" : sections_of(results, engine),
                     results.failures.empty() ? "" : "<h2>Not run</h2>\n" + table_of(results.failures),
                     script);
}

}  // namespace primjit::bench
