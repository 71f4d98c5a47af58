#include "bench/common/status.hpp"
#include "bench/problem/reader.hpp"
#include "bench/versus_gpu/contest.hpp"
#include "bench/versus_gpu/peers.hpp"
#include "bench/versus_gpu/summary.hpp"
#include "measure/timing.hpp"

#include <primjit/settings.hpp>

#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
#include <CLI/CLI.hpp>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <memory>
#include <system_error>

// A kernel's fault costs a process its GPU. The problems therefore run in a child, which is replaced when it
// ends early. The parent never starts CUDA, which would not work in a child after that.
namespace primjit::bench {
namespace {

std::span<Outcome> shared_outcomes(std::size_t count) {
  void* pages =
      mmap(nullptr, count * sizeof(Outcome), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "mmap");
  std::uninitialized_value_construct_n(static_cast<Outcome*>(pages), count);
  return {static_cast<Outcome*>(pages), count};
}

int run_unfinished(std::span<const Problem> problems, std::span<Outcome> outcomes, double seconds) {
  const Stopwatch watch;
  alarm(60);
  const GpuTimer timer{Stream(Engine::gpu())};
  make_first_gpu_current();
  fmt::print("primjit {} on {}\n", version(), gpu_info(0).name);
  for (std::size_t i = 0; i < problems.size() && watch.seconds() < seconds; ++i) {
    if (outcomes[i].finished) continue;
    fmt::print("{}\n", problems[i].text);
    try {
      run_contest(problems[i], timer, (seconds - watch.seconds()) / static_cast<double>(problems.size() - i),
                  outcomes[i]);
      Storage::release_pool({Context::Kind::gpu});
    } catch (const std::exception& error) {
      fmt::print("  FAILED: {}\n", error.what());
      return exit_failure;
    }
  }
  return exit_success;
}

/// Grows with every step that is started.
std::size_t steps_in(std::span<const Outcome> outcomes) {
  std::size_t steps = 0;
  for (const Outcome& outcome : outcomes)
    steps += outcome.candidates_started + (outcome.finished ? 1 : 0) + (outcome.peer_failed ? 1 : 0);
  return steps;
}

int run_comparison(std::span<const Problem> problems, double seconds) {
  const Stopwatch watch;
  const std::span<Outcome> outcomes = shared_outcomes(problems.size());
  while (!std::ranges::all_of(outcomes, &Outcome::finished) && watch.seconds() < seconds) {
    const std::size_t steps = steps_in(outcomes);
    const pid_t child = fork();
    if (child == 0)
      _exit(exit_status_of([&] { return run_unfinished(problems, outcomes, seconds - watch.seconds()); }));
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) != child)
      throw std::system_error(errno, std::generic_category(), "fork");
    if (WIFSIGNALED(status))
      fmt::print("  FAILED: {}\n",
                 WTERMSIG(status) == SIGALRM ? "it took too long" : strsignal(WTERMSIG(status)));
    if (steps_in(outcomes) == steps) break;
  }
  if (steps_in(outcomes) == 0) return exit_failure;

  fmt::print("\n{}", summarize(problems, outcomes));
  const auto failures = std::ranges::count_if(
      outcomes, [](const Outcome& each) { return each.failures > 0 || each.first == 0; });
  if (failures == 0) return exit_success;
  fmt::print("\n{} of {} problems failed or did not run\n", failures, problems.size());
  return exit_failure;
}

int run_command(int argc, char** argv) {
  // What a child has printed must survive its end, and what the parent has must not be copied into it.
  std::setvbuf(stdout, nullptr, _IONBF, 0);
  CLI::App app(
      "Compares primjit on the first GPU with cuBLASLt, cuDNN and a device copy. Ratios above 1 mean that "
      "primjit is faster.",
      "primjit_versus_gpu");
  double seconds = 3600;
  app.add_option("--seconds", seconds,
                 "The time for all problems. One that is over its share tries no more candidates")
      ->check(CLI::PositiveNumber)
      ->capture_default_str();
  app.allow_extras()->footer(
      "Problems are written as for 'primjit bench', like --batch=bench/workloads/gpu.txt.");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? exit_success : exit_bad_input;
  }
  const std::vector<Problem> problems = read_problems(read_tokens(app.remaining()));
  if (problems.empty()) throw InputError("command line", "no problem was given; see --help");
  return run_comparison(problems, seconds);
}

}  // namespace
}  // namespace primjit::bench

int main(int argc, char** argv) {
  return primjit::bench::exit_status_of([&] { return primjit::bench::run_command(argc, argv); });
}
