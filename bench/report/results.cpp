#include "bench/report/results.hpp"

#include "measure/timing.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace primjit::bench {
namespace {

bool is_well_estimated(const Row& row) {
  return row.estimate <= 2 * row.time && row.time <= 2 * row.estimate;
}

void judge_estimates(std::span<const Row> rows, std::span<const Candidates> problems,
                     std::vector<std::string>& sentences) {
  double logarithms = 0;
  double firsts = 0;
  for (const Candidates candidates : problems) {
    logarithms += std::log(candidates[0].time / fastest_of(candidates).time);
    firsts += is_well_estimated(candidates[0]) ? 1 : 0;
  }
  const auto count = static_cast<double>(problems.size());
  const auto all = static_cast<double>(std::ranges::count_if(rows, is_well_estimated));
  sentences.push_back(fmt::format(
      "The first candidate takes {:.3f} times as long as the fastest (geometric mean of {} problems).",
      std::exp(logarithms / count), problems.size()));
  sentences.push_back(
      fmt::format("Estimates within a factor of 2: {:.1f}% of the first candidates', {:.1f}% of all {}.",
                  100 * firsts / count, 100 * all / static_cast<double>(rows.size()), rows.size()));
}

}  // namespace

std::vector<Candidates> by_problem(std::span<const Row> rows) {
  std::vector<Candidates> problems;
  for (auto first = rows.begin(), end = first; first != rows.end(); first = end) {
    end = std::find_if(first, rows.end(), [&](const Row& row) { return row.problem != first->problem; });
    problems.emplace_back(first, end);
  }
  return problems;
}

const Row& fastest_of(Candidates rows) {
  return *std::ranges::min_element(rows, {},
                                   [](const Row& row) { return std::pair(row.winner != true, row.time); });
}

Total total_of(std::span<const Candidates> problems, const Row& (*pick)(Candidates)) {
  Total total;
  for (const Candidates candidates : problems) {
    const Row& row = pick(candidates);
    const auto times = static_cast<double>(row.problem->count);
    total.count += row.problem->count;
    total.logged += times * row.problem->logged.value_or(0);
    total.sum.time += times * row.time;
    total.sum.estimate += times * row.estimate;
    total.sum.creation += row.creation;
    total.sum.flops += times * row.flops;
    total.sum.bytes += times * row.bytes;
  }
  return total;
}

std::vector<std::string> conclusions(const Results& results) {
  const std::vector<Candidates> problems = by_problem(results.rows);
  std::vector<std::string> sentences;
  if (results.rows.size() > problems.size()) judge_estimates(results.rows, problems, sentences);
  if (problems.empty() || !results.rows[0].problem->logged) return sentences;

  std::int64_t missed = 0;
  double missed_seconds = 0;
  for (const Failure& failure : results.failures) {
    missed += failure.count;
    missed_seconds += failure.logged;
  }
  const std::int64_t ran = total_of(problems, first_of).count;
  sentences.push_back(
      fmt::format("{} of {} logged calls ran, as {} distinct problems.", ran, ran + missed, problems.size()));
  if (missed > 0)
    sentences.back() +=
        fmt::format(" The totals leave out the rest, which logged {}.", format_seconds(missed_seconds));
  sentences.emplace_back(
      "Logged times come from another run, with its own machine, threads and cache contents. Ours are of "
      "repeated calls.");
  return sentences;
}

}  // namespace primjit::bench
