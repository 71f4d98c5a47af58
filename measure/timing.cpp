#include "measure/timing.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace primjit::measure {
namespace {

constexpr double batches_in_budget = 50;

double time_batch(const Work& work, std::int64_t calls) {
  if (work.prepare) work.prepare();
  const Stopwatch watch;
  work.repeat(calls);
  return watch.seconds();
}

}  // namespace

double median_seconds(const Work& work, double budget) {
  const Stopwatch total;
  const double cold = time_batch(work, 1);
  if (cold > long_call) return cold;

  std::int64_t calls = 1;
  std::vector<double> samples;
  while (samples.size() < fewest_samples || total.seconds() < budget) {
    const double seconds = time_batch(work, calls);
    if (!work.prepare && seconds < budget / batches_in_budget / 2) {
      calls *= 2;
      samples.clear();
    } else {
      samples.push_back(seconds / static_cast<double>(calls));
    }
  }
  return median_of(std::move(samples));
}

double median_of(std::vector<double> samples) {
  const auto middle = samples.begin() + std::ssize(samples) / 2;
  std::ranges::nth_element(samples, middle);
  return *middle;
}

std::string format_seconds(double seconds) {
  if (seconds < 1e-6) return fmt::format("{:.1f} ns", seconds * 1e9);
  if (seconds < 1e-5) return fmt::format("{:.2f} us", seconds * 1e6);
  if (seconds < 1e-3) return fmt::format("{:.1f} us", seconds * 1e6);
  if (seconds < 1) return fmt::format("{:.3f} ms", seconds * 1e3);
  return fmt::format("{:.3f} s", seconds);
}

}  // namespace primjit::measure
