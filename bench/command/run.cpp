#include "bench/command/run.hpp"

#include "bench/measure/arguments.hpp"
#include "bench/measure/progress.hpp"
#include "bench/measure/timing.hpp"

#include <primjit/error.hpp>
#include <primjit/settings.hpp>
#include <primjit/unstable.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace primjit::bench {
namespace {

constexpr double seconds_per_row = 0.12;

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

bool passes_check(const Problem& problem, const Primitive& primitive, const Stream& stream,
                  std::span<const Argument> arguments) {
  const unstable::CheckReport check = unstable::execute_and_check(primitive, stream, arguments);
  if (check.wrong > 0) {
    report(problem,
           fmt::format("{} got {} of {} compared outputs wrong; the first: {}",
                       primitive.desc().impl_info_str(), check.wrong, check.compared, check.first_wrong));
  }
  return check.wrong == 0;
}

/// The row's creation time is the primitive's alone.
Row measure(const Problem& problem, const PrimitiveDesc& desc, bool check) {
  const Request& request = request_of(problem);
  require_memory(desc);
  Row row{.problem = &problem, .impl = desc.impl_info_str(), .estimate = desc.time_estimate()};

  // The primitive comes before its data, whose reorders could leave kernels that it shares in the cache.
  const CacheCounters before = cache_stats().primitives;
  const Stopwatch watch;
  const Primitive primitive(desc);
  row.creation = watch.seconds();
  const CacheCounters after = cache_stats().primitives;
  row.cache_hit = after.hits > before.hits && after.misses == before.misses;

  const Stream stream(desc.engine());
  const std::vector<Argument> arguments = make_arguments(request, desc);
  const Memory& result = memory_of(arguments, result_of(desc));
  const Work work = work_of([&] { primitive.execute(stream, arguments); },
                            restorer(request, result.data_handle(), result.desc().size_bytes()));
  if (check) row.ok = passes_check(problem, primitive, stream, arguments);
  row.time = median_seconds(work, seconds_per_row);
  row.gflops = request.flops / row.time * 1e-9;
  row.gigabytes_per_second = bytes_of(desc) / row.time * 1e-9;
  return row;
}

/// Returns false if a check failed.
bool run_problem(const Problem& problem, const RunOptions& options, std::string_view position,
                 std::vector<Row>& rows) {
  const Request& request = request_of(problem);
  const Stopwatch watch;
  const PrimitiveDesc first = describe(request);
  const double describing = watch.seconds();

  bool ok = true;
  for (const PrimitiveDesc& desc : chosen_candidates(first, options.impl)) {
    show_progress(fmt::format("[{}] {} {}", position, label_of(problem), desc.impl_info_str()));
    Row& row = rows.emplace_back(measure(problem, desc, options.check));
    row.creation += describing;
    ok = ok && row.ok.value_or(true);
  }
  return ok;
}

}  // namespace

Results run_problems(std::span<const Problem> problems, const RunOptions& options) {
  Results results;
  for (std::size_t i = 0; i < problems.size(); ++i) {
    try {
      const std::string position = fmt::format("{}/{}", i + 1, problems.size());
      if (!run_problem(problems[i], options, position, results.rows)) ++results.failures;
    } catch (const std::exception& error) {
      report(problems[i], error.what());
      ++results.failures;
    }
    Storage::release_pool();
  }
  show_progress("");
  return results;
}

}  // namespace primjit::bench
