#include "bench/versus_gpu/contest.hpp"

#include "bench/common/table.hpp"
#include "bench/versus/agreement.hpp"
#include "bench/versus_gpu/peers.hpp"
#include "measure/arguments.hpp"
#include "measure/timing.hpp"

#include <primjit/unstable.hpp>

#include <fmt/core.h>
#include <unistd.h>

#include <future>
#include <stdexcept>

namespace primjit::bench {
namespace {

constexpr double seconds_per_timing = 0.03;
constexpr std::size_t fewest_candidates = 3;
/// SIGALRM ends a process whose step hangs, which is the only way to stop a kernel.
constexpr unsigned seconds_per_step = 45;

struct Peer {
  const char* name;
  std::vector<Rival> (*rivals)(const Setup&);
  bool computes;
};

std::optional<Peer> peer_for(const Request& request) {
  if (std::holds_alternative<Rnn>(request.operation) || std::holds_alternative<Attention>(request.operation))
    return std::nullopt;
  if (std::holds_alternative<Matmul>(request.operation)) return Peer{"cuBLASLt", cublaslt_rivals, true};
  if (std::holds_alternative<Convolution>(request.operation)) return Peer{"cuDNN", cudnn_rivals, true};
  return Peer{"device copy", copy_rivals, false};
}

/// On as many threads, since NVRTC takes longer than all the rest.
std::vector<std::future<Primitive>> compile_all(const std::vector<PrimitiveDesc>& candidates) {
  std::vector<std::future<Primitive>> primitives;
  for (const PrimitiveDesc& desc : candidates)
    primitives.push_back(std::async(std::launch::async, [desc] { return Primitive(desc); }));
  return primitives;
}

class Contest {
 public:
  Contest(const Request& request, const PrimitiveDesc& desc, const GpuTimer& timer)
      : timer_(timer),
        setup_{request, desc, timer.stream(), make_arguments(request, desc)},
        result_(memory_of(setup_.arguments, result_of(desc))),
        restore_(restorer(request, setup_.stream, result_)) {}

  /// The time of its fastest way, whose output is kept.
  double run_peer(const Peer& peer) {
    std::optional<Rival> fastest;
    double least = 0;
    std::string refusal = "it offers no algorithm";
    for (const Rival& rival : peer.rivals(setup_)) {
      try {
        const double seconds = timer_.median_seconds(rival.call, {}, seconds_per_timing);
        if (fastest && seconds >= least) continue;
        fastest = rival;
        least = seconds;
      } catch (const std::runtime_error& error) {
        refusal = error.what();
      }
    }
    if (!fastest) throw std::runtime_error(refusal);
    if (peer.computes) {
      reset_result();
      fastest->call();
      expected_ = result_on_host();
    }
    fmt::print("  {:<44}{:>12}\n", fmt::format("{}, {}", peer.name, fastest->name), format_seconds(least));
    return least;
  }

  /// Its time. Throws if its output is not the peer's or, without that, what `--check` allows.
  double run_candidate(const Primitive& primitive) const {
    const BoundCall call = primitive.bind(setup_.stream, setup_.arguments);
    reset_result();
    if (expected_) {
      call();
      require_agreement(setup_.desc, {.output = [&](Arg) { return result_on_host(); }},
                        {.output = [&](Arg) { return expected_; }});
    } else if (const auto report = unstable::execute_and_check(primitive, setup_.stream, setup_.arguments);
               report.wrong > 0) {
      throw std::runtime_error(
          fmt::format("{} of {} outputs are wrong: {}", report.wrong, report.compared, report.first_wrong));
    }
    return timer_.median_seconds(call, restore_, seconds_per_timing);
  }

 private:
  /// So that what an earlier call wrote cannot pass for the next one's result.
  void reset_result() const { restore_ ? restore_() : spoil(setup_.stream, result_); }

  Memory result_on_host() const {
    // The CPU converts it, so that the verdict on one kernel does not rest on another.
    const Memory copy = reorder(setup_.stream, result_, result_.desc(), Engine::cpu());
    setup_.stream.wait();
    return reorder(Stream(Engine::cpu()), copy, {copy.desc().dims(), f32});
  }

  const GpuTimer& timer_;
  Setup setup_;
  Memory result_;
  std::function<void()> restore_;
  Memory expected_;
};

}  // namespace

void run_contest(const Problem& problem, const GpuTimer& timer, double seconds, Outcome& outcome) {
  const Stopwatch watch;
  outcome.finished = true;
  ++outcome.failures;
  alarm(seconds_per_step);
  const Request& request = request_of(problem);
  std::vector<PrimitiveDesc> candidates;
  PrimitiveDesc desc = describe(request, timer.stream().engine());
  do candidates.push_back(desc);
  while (desc.next_impl());
  require_memory(candidates[0]);
  std::vector<std::future<Primitive>> primitives = compile_all(candidates);
  Contest contest(request, candidates[0], timer);
  for (const std::future<Primitive>& primitive : primitives) primitive.wait();
  --outcome.failures;
  outcome.finished = false;

  if (const auto peer = peer_for(request); peer && !std::exchange(outcome.peer_failed, true)) {
    alarm(seconds_per_step);
    try {
      outcome.peer = contest.run_peer(*peer);
      outcome.peer_failed = false;
    } catch (const std::exception& error) {
      fmt::print("  {} is left out: {}\n", peer->name, error.what());
      timer.stream().wait();
    }
  }

  while (outcome.candidates_started < candidates.size() &&
         (outcome.candidates_started < fewest_candidates || watch.seconds() < seconds)) {
    const std::size_t i = outcome.candidates_started++;
    ++outcome.failures;
    alarm(seconds_per_step);
    fmt::print("  {:<44}", candidates[i].impl_info_str());
    try {
      const double time = contest.run_candidate(primitives[i].get());
      --outcome.failures;
      if (i == 0) outcome.first = time;
      if (outcome.best == 0 || time < outcome.best) outcome.best = time;
      fmt::print("{:>12}{:>7}   estimate {}\n", format_seconds(time),
                 outcome.peer > 0 ? fmt::format("{:.2f}", outcome.peer / time) : "-",
                 format_seconds(candidates[i].time_estimate()));
    } catch (const std::exception& error) {
      fmt::print("FAILED: {}\n", error.what());
      timer.stream().wait();
    }
  }
  if (const std::size_t left = candidates.size() - outcome.candidates_started; left > 0)
    fmt::print("  {} more candidates are left out for lack of time\n", left);
  outcome.finished = true;
}

}  // namespace primjit::bench
