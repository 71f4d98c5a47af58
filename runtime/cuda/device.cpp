#include "runtime/cuda/device.hpp"

#include <array>
#include <utility>

#include "runtime/cuda/module.hpp"
#include "runtime/cuda/nvrtc.hpp"
#include "runtime/fail.hpp"
#include "runtime/fork.hpp"

namespace primjit {
namespace detail::cuda {
namespace {

constexpr int max_devices = 64;
constexpr std::size_t most_retired_modules = 64;
// What the driver's pool keeps of scratch memory when the device is waited for.
constexpr std::uint64_t kept_scratch_bytes = std::uint64_t{1} << 30;

enum class Attribute { multiprocessors = 16, major = 75, minor = 76, shared_bytes = 97, has_pools = 115 };

constexpr std::string_view box_source =
#include "cuda/box.cuh.inc"
    ;

constinit std::array<std::atomic<Device*>, max_devices> devices{};
constinit std::mutex opening;
constinit thread_local const Device* current_device = nullptr;

int ordinal_of(int index) {
  const ForkGuard guard;
  int count = 0;
  api().device_count(&count);
  count = std::min(count, max_devices);
  if (count == 0) fail(Status::unimplemented, "there is no GPU: the NVIDIA driver finds no device");
  if (index < 0 || index >= count) invalid("GPU index is {}, expected 0 to {}", index, count - 1);
  int ordinal = 0;
  api().device_get(&ordinal, index);
  return ordinal;
}

int attribute_of(int ordinal, Attribute attribute) {
  int value = 0;
  api().device_attribute(&value, static_cast<int>(attribute), ordinal);
  return value;
}

}  // namespace

Device& Device::open(int index) {
  if (index >= 0 && index < max_devices && devices[index] != nullptr) return *devices[index];
  const ForkGuard guard;
  const std::lock_guard lock(opening);
  ordinal_of(index);
  if (devices[index] == nullptr) devices[index] = new Device(index);
  return *devices[index];
}

Device& Device::of(const Engine& engine) {
  if (is_target_only(engine))
    invalid("the engine only stands for {}, expected a device", architecture_of(engine).name());
  return open(engine.index());
}

Device::Device(int index) : index_(index) {
  const int ordinal = ordinal_of(index);
  const GpuInfo info = gpu_info(index);
  architecture_ = {info.compute_capability, info.multiprocessors,
                   attribute_of(ordinal, Attribute::shared_bytes)};
  if (architecture_.version < oldest_architecture) {
    fail(Status::unimplemented, "GPU {} ({}) is {}, expected sm_{} or later", index, info.name,
         architecture_.name(), oldest_architecture);
  }
  if (attribute_of(ordinal, Attribute::has_pools) == 0)
    fail(Status::unimplemented, "GPU {} ({}) has no stream-ordered memory pools", index, info.name);
  const std::string image = compile(std::string(box_source), architecture_).image;

  api().retain_primary_context(&context_, ordinal);
  const Current current(*this, Capture::relaxed);
  box_kernel_ = std::make_unique<const Module>(*this, image, 0);
  const PoolProperties properties{.location = ordinal};
  api().create_pool(&scratch_pool_, &properties);
  constexpr int release_threshold = 4;
  std::uint64_t bytes = kept_scratch_bytes;
  api().set_pool_attribute(scratch_pool_, release_threshold, &bytes);
}

Device::~Device() { box_kernel_.reset(); }

std::shared_ptr<void> Device::create_stream() const {
  constexpr unsigned non_blocking = 1;
  const Current current(*this);
  Handle stream = nullptr;
  api().create_stream(&stream, non_blocking);
  return {stream, [this](Handle handle) {
            release_quietly([&] {
              const Current again(*this);
              api().destroy_stream(handle);
            });
          }};
}

void Device::require_own(Handle stream) const {
  const Current current(*this);
  Handle context = nullptr;
  api().stream_context(stream, &context);
  if (context != context_)
    invalid("stream: the handle {} is not of the primary context of GPU {}", stream, index_);
}

void Device::require_reachable(const void* pointer) const {
  constexpr int address_in_kernels = 3;
  const Current current(*this);
  void* address = nullptr;
  if (!api().pointer_attribute.unless(result::invalid_value, static_cast<void*>(&address), address_in_kernels,
                                      pointer))
    invalid("memory: GPU {} cannot reach the address {}, expected its own memory or pinned memory", index_,
            pointer);
}

void Device::wait() const {
  const Current current(*this);
  const std::uint64_t begun = ++epoch_;
  api().synchronize_context();
  done_before_ = begun;
}

void Device::wait(Handle stream) const {
  const Current current(*this);
  api().synchronize_stream(stream);
}

void Device::release_scratch() const {
  wait();
  const Current current(*this);
  api().trim_pool(scratch_pool_, 0);
}

void Device::retire(Handle module) const {
  const ForkGuard guard;
  const std::lock_guard lock(mutex_);
  retired_.push_back(module);
}

void Device::unload_retired() const {
  const ForkGuard guard;
  std::unique_lock lock(mutex_);
  if (retired_.size() < most_retired_modules) return;
  const std::vector<Handle> modules = std::exchange(retired_, {});
  lock.unlock();
  wait();
  const Current current(*this, Capture::relaxed);
  for (Handle module : modules) api().unload_module(module);
}

Current::Current(const Device& device, Capture capture) : outer_(current_device) {
  if (device.is_lost_)
    fail(Status::runtime_error, "GPU {} is lost until the process ends: {}", device.index_, device.loss_);
  if (outer_ != &device) api().push_context(device.context_);
  current_device = &device;
  int relaxed = 2;
  if (capture == Capture::relaxed && api().exchange_capture_mode.unchecked(&relaxed) == result::success)
    callers_mode_ = relaxed;
}

Current::~Current() {
  if (callers_mode_ >= 0) api().exchange_capture_mode.unchecked(&callers_mode_);
  Handle popped = nullptr;
  if (std::exchange(current_device, outer_) != outer_) api().pop_context.unchecked(&popped);
}

void Current::lose(const std::string& cause) {
  const Device* device = current_device;
  if (device == nullptr) return;
  const ForkGuard guard;
  const std::lock_guard lock(device->mutex_);
  if (!device->is_lost_) device->loss_ = cause;
  device->is_lost_ = true;
  fail(Status::runtime_error, "GPU {} is lost until the process ends: {}", device->index_, device->loss_);
}

Scratch::Scratch(const Device& device, std::size_t bytes, Handle stream) : device_(device), stream_(stream) {
  if (bytes == 0) return;
  const Current current(device, Capture::relaxed);
  if (!api().allocate_on_stream.unless(result::out_of_memory, &data_, bytes, device.scratch_pool_, stream))
    fail(Status::out_of_memory, "out of memory: cannot allocate {} bytes of scratch on GPU {}", bytes,
         device.index_);
}

Scratch::~Scratch() {
  if (data_ == nullptr) return;
  release_quietly([this] {
    const Current current(device_, Capture::relaxed);
    api().free_on_stream(data_, stream_);
  });
}

}  // namespace detail::cuda

GpuInfo gpu_info(int index) {
  using namespace detail::cuda;
  const int ordinal = ordinal_of(index);
  std::array<char, 256> name{};
  api().device_name(name.data(), name.size() - 1, ordinal);
  GpuInfo info{.name = name.data(),
               .compute_capability =
                   10 * attribute_of(ordinal, Attribute::major) + attribute_of(ordinal, Attribute::minor),
               .multiprocessors = attribute_of(ordinal, Attribute::multiprocessors)};
  api().device_memory(&info.memory_bytes, ordinal);
  return info;
}

}  // namespace primjit
