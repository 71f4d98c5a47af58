#include "bench/versus/comparison.hpp"

#include "bench/common/peak.hpp"
#include "bench/common/progress.hpp"
#include "bench/versus/chart.hpp"
#include "bench/versus/contest.hpp"
#include "bench/versus/report.hpp"
#include "bench/versus/rotation.hpp"
#include "measure/arguments.hpp"

#include <benchmark/benchmark.h>
#include <fmt/format.h>
#include <fmt/os.h>

#include <algorithm>
#include <cstdio>
#include <stdexcept>

namespace primjit::bench {
namespace {

/// N threads that reach less than this share of N times one thread's peak are sharing cores.
constexpr double least_scaling = 0.85;

void print(std::string_view text) {
  show_progress("");
  fmt::print("{}", text);
  std::fflush(stdout);
}

/// Operations per second.
struct Peak {
  double one_thread = 0;
  double all_threads = 0;
};

/// The cases print their own lines.
class SilentReporter : public benchmark::BenchmarkReporter {
 public:
  bool ReportContext(const Context& /*context*/) override { return true; }
  void ReportRuns(const std::vector<Run>& /*runs*/) override {}
};

/// The bandwidth is that for the problem's own bytes, which repeated calls find in a cache if they fit. With
/// cold weights it is the memory's, and only they count.
Bound bound_of(const Request& request, const Measure& measure, int threads, const Peak& peak) {
  const PrimitiveDesc desc = describe(request);
  Threads::settle();
  if (measure.cold_weights) {
    const double bytes = bytes_of(desc, weights_of(desc));
    return {0, bytes / measure_bandwidth(max_cpu_isa(), threads, cold_bytes()), bytes};
  }
  const double bytes = bytes_of(desc);
  return {request.flops / (threads == 1 ? peak.one_thread : peak.all_threads),
          bytes / measure_bandwidth(max_cpu_isa(), threads, static_cast<std::size_t>(bytes)), bytes};
}

/// The one iteration is the whole contest, since the two libraries' turns must alternate.
void run_case(benchmark::State& state, Case& each, const Measure& measure, const Comparison& comparison,
              const Threads& threads, const Peak& peak) {
  while (state.KeepRunning()) {
    try {
      const int count = measure.one_thread ? 1 : comparison.threads;
      Threads::set_count(count);
      const Effort& effort = comparison.quick ? quick_effort : full_effort;
      Outcome outcome = run_contest(each.problem, measure, effort, threads);
      if (measure.computes) outcome.bound = bound_of(request_of(each.problem), measure, count, peak);
      each.outcome = outcome;
      state.SetIterationTime(outcome.ours);
      state.SetLabel(
          fmt::format("{} against {}: {}", outcome.our_impl, outcome.peer_impl, each.problem.text));
      state.counters["peer_us"] = outcome.peer * 1e6;
      state.counters["ratio"] = outcome.ratio();
    } catch (const std::exception& error) {
      each.error = error.what();
      state.SkipWithError(error.what());
    }
  }
}

/// Nothing if it is left out or fails.
std::optional<LengthsOutcome> compare_lengths(Lengths wanted, const Comparison& comparison,
                                              const Threads& threads) {
  if (wanted == Lengths::left_out) return std::nullopt;
  try {
    Threads::set_count(comparison.threads);
    LengthsOutcome outcome = run_lengths(wanted == Lengths::made ? 0 : comparison.quick ? 10 : 1, threads);
    print(describe_lengths(outcome));
    return outcome;
  } catch (const std::exception& error) {
    print(fmt::format("\nlengths\n FAILED: {}\n", error.what()));
    return std::nullopt;
  }
}

/// Returns what is compared, and where.
std::string start_libraries(const Comparison& comparison) {
  if (!comparison.isa.empty()) set_max_cpu_isa(parse_isa(comparison.isa));
  const Isa isa = max_cpu_isa();
  if (isa == Isa::baseline) throw std::runtime_error("the comparison needs AVX2 at least");
  return fmt::format("primjit {} against {} and {} on {}; {}, {} threads", version(), start_onednn(isa),
                     start_libxsmm(isa), cpu_info().name, to_string(isa), comparison.threads);
}

Peak print_peak(const Comparison& comparison) {
  const Isa isa = max_cpu_isa();
  const int attempts = comparison.quick ? 5 : 15;
  Peak peak{measure_peak(isa, 1, attempts)};
  // A host may put two virtual CPUs on one core for a second or so.
  for (int round = 0; round < 8 && peak.all_threads < least_scaling * comparison.threads * peak.one_thread;
       ++round)
    peak.all_threads = std::max(peak.all_threads, measure_peak(isa, comparison.threads, attempts));
  print(fmt::format("Peak in f32: {:.0f} GFLOP/s on 1 thread, {:.0f} on {}\n", peak.one_thread * 1e-9,
                    peak.all_threads * 1e-9, comparison.threads));
  return peak;
}

void warn_unless_threads_scale(const Peak& peak, int threads) {
  const double scaling = peak.all_threads / peak.one_thread;
  if (scaling >= least_scaling * threads) return;
  print(fmt::format(
      "WARNING: {} threads reach only {:.2f} times the peak of one. They share a core, or something "
      "else is running: do not trust these figures.\n",
      threads, scaling));
}

}  // namespace

bool run_comparison(const Comparison& comparison, const Threads& threads) {
  const std::string caption = start_libraries(comparison);
  Suite suite = select_suite(comparison.selection);
  print(caption + "\n");
  const Peak peak = print_peak(comparison);
  warn_unless_threads_scale(peak, comparison.threads);

  CaseLines lines;
  for (Group& group : suite.groups) {
    for (std::size_t i = 0; i < group.cases.size(); ++i) {
      const std::string name = fmt::format("{}/{}/{}", group.name, i + 1, group.cases[i].problem.shape);
      const auto run = [&, name, i](benchmark::State& state) {
        show_progress(name);
        run_case(state, group.cases[i], *group.measure, comparison, threads, peak);
        print(lines.describe(group, group.cases[i]));
      };
      benchmark::RegisterBenchmark(name.c_str(), run)
          ->Iterations(1)
          ->UseManualTime()
          ->Unit(benchmark::kMicrosecond);
    }
  }
  SilentReporter reporter;
  if (std::ranges::any_of(suite.groups, [](const Group& group) { return !group.cases.empty(); }))
    benchmark::RunSpecifiedBenchmarks(&reporter);
  benchmark::Shutdown();
  const std::optional<LengthsOutcome> lengths = compare_lengths(suite.lengths, comparison, threads);

  print("\n");
  warn_unless_threads_scale(peak, comparison.threads);
  print(summarize(suite.groups, lengths));
  if (!suite.skipped.empty())
    print(fmt::format("\nprimjit cannot run these: {}\n", fmt::join(suite.skipped, ", ")));
  if (!comparison.chart.empty())
    fmt::output_file(comparison.chart).print("{}", chart_of(suite.groups, caption));
  if (suite.lengths != Lengths::left_out && !lengths) return false;
  return std::ranges::all_of(suite.groups, [](const Group& group) {
    return std::ranges::all_of(group.cases, [](const Case& each) { return each.error.empty(); });
  });
}

}  // namespace primjit::bench
