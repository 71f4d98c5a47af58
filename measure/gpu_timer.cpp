#include "measure/gpu_timer.hpp"

#include "measure/timing.hpp"

#include <primjit/unstable.hpp>

#include <algorithm>
#include <vector>

namespace primjit::measure {
namespace {

constexpr std::int64_t row_length = 4096;
/// A device that takes this long for a small buffer would spend the whole budget on a larger one.
constexpr double slow_eviction = 1e-3;

/// It only reads: lines that it had written would go back to memory during the timed call.
BoundCall reading(const Stream& stream, std::int64_t rows) {
  const Engine& engine = stream.engine();
  const Reduction sums{.src = MemoryDesc({rows, row_length}, f32), .dst = MemoryDesc({rows, 1}, f32)};
  return Primitive(PrimitiveDesc(sums, engine))
      .bind(stream, {{Arg::src, Memory(sums.src, engine)}, {Arg::dst, Memory(sums.dst, engine)}});
}

}  // namespace

GpuTimer::GpuTimer(Stream stream) : stream_(std::move(stream)) {
  // The last is 256 MiB, twice the largest L2 cache.
  for (const std::int64_t rows : {16, 512, 16384}) {
    evict_ = reading(stream_, rows);
    const auto time = [&] { return unstable::time_on_gpu(stream_, *evict_); };
    if (std::min({time(), time(), time()}) > slow_eviction) break;
  }
}

double GpuTimer::median_seconds(const std::function<void()>& call, const std::function<void()>& prepare,
                                double budget) const {
  const auto sample = [&] {
    if (prepare) prepare();
    (*evict_)();
    return unstable::time_on_gpu(stream_, call);
  };
  const Stopwatch total;
  if (const double cold = sample(); cold > long_call) return cold;
  std::vector<double> samples;
  while (samples.size() < fewest_samples || total.seconds() < budget) samples.push_back(sample());
  return median_of(std::move(samples));
}

}  // namespace primjit::measure
