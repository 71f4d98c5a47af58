#include "measure/trial.hpp"

#include "measure/arguments.hpp"
#include "measure/timing.hpp"

#include <algorithm>

namespace primjit::measure {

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
  if (stream_.engine().kind() == Engine::Kind::cpu) return median_seconds(work_of(call, restore_), budget);
  if (!gpu_) gpu_.emplace(stream_);
  return gpu_->median_seconds(call, restore_, budget);
}

// Outputs that another candidate has left would hide those that this one does not write.
unstable::CheckReport Trial::check(const Primitive& primitive) {
  arguments_.clear();
  prepare(primitive.desc());
  return unstable::execute_and_check(primitive, stream_, arguments_);
}

}  // namespace primjit::measure
