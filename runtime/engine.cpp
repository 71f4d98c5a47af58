#include <primjit/engine.hpp>

#include "runtime/cuda/device.hpp"
#include "runtime/names.hpp"

#include <array>

namespace primjit {

namespace cuda = detail::cuda;

Engine::Engine(Kind kind, int index) : kind_(kind), index_(index) {
  if (kind == Kind::gpu) {
    cuda::Device::open(index);
  } else if (count(kind) <= index || index < 0) {
    detail::invalid("engine index is {}, expected 0 for the CPU", index);
  }
}

int Engine::count(Kind kind) {
  static constexpr auto kinds = std::to_array<std::string_view>({"cpu", "gpu"});
  detail::name_of(kind, kinds, "engine kind");
  return kind == Kind::cpu ? 1 : cuda::device_count();
}

Stream::Stream(const Engine& engine, std::shared_ptr<Executor> executor)
    : engine_(engine), executor_(std::move(executor)) {
  if (engine.kind() == Engine::Kind::cpu) return;
  if (executor_) detail::invalid("stream: an executor is given for a GPU, expected one only for the CPU");
  native_ = cuda::Device::of(engine).create_stream();
}

Stream Stream::from_native(const Engine& engine, void* handle) {
  if (engine.kind() == Engine::Kind::cpu)
    detail::invalid("stream: a native handle is given for the CPU, expected one only for a GPU");
  cuda::Device::of(engine).require_own(handle);
  Stream stream(Engine::cpu());
  stream.engine_ = engine;
  stream.native_ = std::shared_ptr<void>(std::shared_ptr<void>(), handle);
  return stream;
}

// CPU work is done by the time that it has been given.
void Stream::wait() const {
  if (engine_.kind() == Engine::Kind::gpu) cuda::Device::of(engine_).wait(native_handle());
}

}  // namespace primjit
