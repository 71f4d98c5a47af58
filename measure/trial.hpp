#pragma once

#include "measure/gpu_timer.hpp"
#include "measure/request.hpp"

#include <primjit/unstable.hpp>

#include <functional>
#include <optional>
#include <span>
#include <vector>

namespace primjit::measure {

/// Random arguments for one request on one stream, on which its candidates are timed and checked. They share
/// the buffers, whose addresses would otherwise favour some.
class Trial {
 public:
  Trial(Request request, Stream stream);

  /// The seconds of one execution of each. Those near the fastest, and the first, take turns in rotation, so
  /// that a busy moment does not decide between them.
  std::vector<double> race(std::span<const Primitive> primitives);
  unstable::CheckReport check(const Primitive& primitive);

 private:
  /// Makes the arguments, unless those of the last candidate suit this one.
  void prepare(const PrimitiveDesc& desc);
  /// The median over about `budget` seconds.
  double seconds(const Primitive& primitive, double budget);

  Request request_;
  Stream stream_;
  std::optional<GpuTimer> gpu_;
  std::vector<Argument> arguments_;
  std::function<void()> restore_;
};

}  // namespace primjit::measure
