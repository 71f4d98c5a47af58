#include "bench/command/run.hpp"

#include "bench/command/candidates.hpp"
#include "measure/arguments.hpp"
#include "measure/timing.hpp"
#include "measure/trial.hpp"

#include <primjit/settings.hpp>
#include <primjit/tune.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace primjit::bench {
namespace {

/// A problem's candidates, with a row for each that lacks only its time.
struct Field {
  std::vector<Primitive> primitives = {};
  std::vector<Row> rows = {};
};

/// The primitives come before their data, whose reorders could leave kernels that they share in the cache.
Field field_of(const Problem& problem, const Engine& engine, const std::string& impl) {
  Storage::release_pool();
  if (engine.kind() == Engine::Kind::gpu) Storage::release_pool({Context::Kind::gpu, engine.index()});
  const Request& request = request_of(problem);
  const Stopwatch describing;
  const PrimitiveDesc first = describe(request, engine);
  const double described = describing.seconds();

  Field field;
  for (const PrimitiveDesc& desc : chosen_candidates(first, impl)) {
    require_memory(desc);
    const CacheCounters before = cache_stats().primitives;
    const Stopwatch creating;
    field.primitives.emplace_back(desc);
    const double created = creating.seconds();
    const CacheCounters after = cache_stats().primitives;
    field.rows.push_back({.problem = &problem,
                          .impl = desc.impl_info_str(),
                          .estimate = desc.time_estimate(),
                          .creation = described + created,
                          .flops = request.flops,
                          .bytes = bytes_of(desc),
                          .outputs = static_cast<double>(desc.arg_desc(result_of(desc)).element_count()),
                          .cache_hit = after.hits > before.hits && after.misses == before.misses});
  }
  return field;
}

bool passes_check(const Row& row, const unstable::CheckReport& check) {
  if (check.wrong == 0) return true;
  report(*row.problem, fmt::format("{} got {} of {} compared outputs wrong; the first: {}", row.impl,
                                   check.wrong, check.compared, check.first_wrong));
  return false;
}

}  // namespace

Results run_problems(std::span<const Problem> problems, const RunOptions& options) {
  const Stream stream(options.engine);
  Results results;
  results.failures = failures_of(problems, [&](const Problem& problem, std::size_t /*position*/) {
    auto [primitives, rows] = field_of(problem, options.engine, options.impl);
    Trial trial(request_of(problem), stream);
    for (std::size_t i = 0; i < rows.size() && options.check; ++i)
      rows[i].ok = passes_check(rows[i], trial.check(primitives[i]));
    const std::vector<double> seconds = trial.race(primitives);
    for (std::size_t i = 0; i < rows.size(); ++i) results.rows.emplace_back(rows[i]).time = seconds[i];
    if (std::ranges::count(rows, false, &Row::ok) > 0) ++results.wrong;
  });
  return results;
}

Results tune_problems(std::span<const Problem> problems, const Engine& engine, const std::string& path) {
  const Stream stream(engine);
  Results results;
  results.failures = failures_of(problems, [&](const Problem& problem, std::size_t /*position*/) {
    const Field field = field_of(problem, engine, "all");
    const TuneResult tuned = tune(field.primitives[0].desc(), stream, path);
    bool any_is_wrong = false;
    for (std::size_t i = 0; i < field.rows.size(); ++i) {
      const auto& [impl, seconds, wrong] = tuned.timings[i];
      Row& row = results.rows.emplace_back(field.rows[i]);
      row.time = seconds;
      row.winner = impl == tuned.winner.impl_info_str();
      if (wrong.empty()) continue;
      report(problem, fmt::format("{} is passed over, since its result is wrong: {}", impl, wrong));
      any_is_wrong = true;
    }
    if (any_is_wrong) ++results.wrong;
  });
  return results;
}

}  // namespace primjit::bench
