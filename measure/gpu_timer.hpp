#pragma once

#include <primjit/primitive.hpp>

#include <functional>
#include <optional>

namespace primjit::measure {

/// Times calls on a GPU's stream, one at a time, between CUDA events. Before each, a kernel reads a large
/// buffer. That evicts the call's data from the L2 cache, and keeps the device busy while the host queues the
/// call, so that the host's share of a launch is not counted.
class GpuTimer {
 public:
  explicit GpuTimer(Stream stream);

  const Stream& stream() const { return stream_; }

  /// The median over about `budget` seconds of what `call` queues. What `prepare` queues is not counted.
  double median_seconds(const std::function<void()>& call, const std::function<void()>& prepare,
                        double budget) const;

 private:
  Stream stream_;
  std::optional<BoundCall> evict_;
};

}  // namespace primjit::measure
