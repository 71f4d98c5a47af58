#include "bench/command/run.hpp"

#include "bench/command/candidates.hpp"
#include "bench/common/progress.hpp"
#include "measure/arguments.hpp"
#include "measure/gpu_timer.hpp"
#include "measure/timing.hpp"

#include <primjit/settings.hpp>
#include <primjit/unstable.hpp>

#include <fmt/format.h>

namespace primjit::bench {
namespace {

constexpr double seconds_per_row = 0.12;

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
Row measured(const Problem& problem, const PrimitiveDesc& desc, bool check,
             const std::optional<GpuTimer>& gpu) {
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

  const Stream stream = gpu ? gpu->stream() : Stream(desc.engine());
  const std::vector<Argument> arguments = make_arguments(request, desc);
  const Memory& result = memory_of(arguments, result_of(desc));
  const auto call = [&] { primitive.execute(stream, arguments); };
  const std::function<void()> restore = restorer(request, stream, result);
  if (check) row.ok = passes_check(problem, primitive, stream, arguments);
  row.time = gpu ? gpu->median_seconds(call, restore, seconds_per_row)
                 : median_seconds(work_of(call, restore), seconds_per_row);
  row.gflops = request.flops / row.time * 1e-9;
  row.gigabytes_per_second = bytes_of(desc) / row.time * 1e-9;
  return row;
}

/// Returns false if a check failed.
bool run_problem(const Problem& problem, const RunOptions& options, const std::optional<GpuTimer>& gpu,
                 std::string_view position, std::vector<Row>& rows) {
  const Request& request = request_of(problem);
  const Stopwatch watch;
  const PrimitiveDesc first = describe(request, options.engine);
  const double describing = watch.seconds();

  bool ok = true;
  for (const PrimitiveDesc& desc : chosen_candidates(first, options.impl)) {
    show_progress(fmt::format("[{}] {} {}", position, label_of(problem), desc.impl_info_str()));
    Row& row = rows.emplace_back(measured(problem, desc, options.check, gpu));
    row.creation += describing;
    ok = ok && row.ok.value_or(true);
  }
  return ok;
}

}  // namespace

Results run_problems(std::span<const Problem> problems, const RunOptions& options) {
  std::optional<GpuTimer> gpu;
  if (options.engine.kind() == Engine::Kind::gpu) gpu.emplace(Stream(options.engine));
  Results results;
  results.failures = count_failures(problems, [&](const Problem& problem, std::size_t position) {
    Storage::release_pool();
    if (gpu) Storage::release_pool({Context::Kind::gpu, options.engine.index()});
    return run_problem(problem, options, gpu, fmt::format("{}/{}", position, problems.size()), results.rows);
  });
  return results;
}

}  // namespace primjit::bench
