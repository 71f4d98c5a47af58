#include "measure/trial.hpp"

#include "measure/arguments.hpp"
#include "measure/timing.hpp"

#include <primjit/settings.hpp>

#include <algorithm>

namespace primjit::measure {
namespace {

constexpr double seconds_per_turn = 0.025;
constexpr int turns = 5;
/// How far behind the best a candidate may be to get a second turn, and any further one.
constexpr double second_margin = 2.5;
constexpr double final_margin = 1.25;
/// Long calls get fewer turns.
constexpr double seconds_for_final = 2;

/// Other work on the machine adds time, and may last for several turns. The very lowest is partly luck.
double typical(std::vector<double> samples) {
  std::ranges::sort(samples);
  return samples[(samples.size() - 1) / 3];
}

}  // namespace

Trial::Trial(Request request, Stream stream) : request_(std::move(request)), stream_(std::move(stream)) {}

void Trial::prepare(const PrimitiveDesc& desc) {
  const auto suits = [&](const Argument& given) { return given.memory.desc() == desc.arg_desc(given.arg); };
  if (!arguments_.empty() && std::ranges::all_of(arguments_, suits)) return;
  restore_ = nullptr;
  arguments_.clear();
  require_memory(desc);
  arguments_ = make_arguments(request_, desc);
  restore_ = restorer(request_, stream_, memory_of(arguments_, result_of(desc)));
}

double Trial::seconds(const Primitive& primitive, double budget) {
  prepare(primitive.desc());
  const auto call = [&] { primitive.execute(stream_, arguments_); };
  // A line takes microseconds to write, so only one call has one.
  if (verbose()) call();
  const unstable::Unlogged unlogged;
  if (stream_.engine().kind() == Engine::Kind::cpu) return median_seconds(work_of(call, restore_), budget);
  if (!gpu_) gpu_.emplace(stream_);
  return gpu_->median_seconds(call, restore_, budget);
}

std::vector<double> Trial::race(std::span<const Primitive> primitives) {
  if (primitives.size() == 1) return {seconds(primitives[0], turns * seconds_per_turn)};
  std::vector<std::vector<double>> samples;
  for (const Primitive& primitive : primitives) samples.push_back({seconds(primitive, seconds_per_turn)});

  const Stopwatch watch;
  for (int turn = 1; turn < turns && watch.seconds() < seconds_for_final; ++turn) {
    const double best = typical(std::ranges::min(samples, {}, typical));
    if (best >= long_call) break;
    for (std::size_t i = 0; i < primitives.size(); ++i) {
      // The first may have found the caches cold and the threads asleep.
      if (i == 0 || typical(samples[i]) <= (turn == 1 ? second_margin : final_margin) * best)
        samples[i].push_back(seconds(primitives[i], seconds_per_turn));
    }
  }
  std::vector<double> times(samples.size());
  std::ranges::transform(samples, times.begin(), typical);
  return times;
}

// Outputs that another candidate has left would hide those that this one does not write.
unstable::CheckReport Trial::check(const Primitive& primitive) {
  arguments_.clear();
  prepare(primitive.desc());
  return unstable::execute_and_check(primitive, stream_, arguments_);
}

}  // namespace primjit::measure
