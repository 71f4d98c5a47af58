#include <primjit/memory.hpp>

#include "runtime/cuda/device.hpp"
#include "runtime/cuda/transfer.hpp"
#include "runtime/fail.hpp"
#include "runtime/layout.hpp"

namespace primjit {

namespace cuda = detail::cuda;

namespace {

bool is_gpu(const Engine& engine) { return engine.kind() == Engine::Kind::gpu; }

}  // namespace

Memory::Memory(const MemoryDesc& desc, const Engine& engine) : Memory(desc, engine, nullptr) {
  state_->owned =
      Storage(desc.size_bytes(), {is_gpu(engine) ? Context::Kind::gpu : Context::Kind::cpu, engine.index()});
  set_data_handle(state_->owned.data());
}

Memory::Memory(const MemoryDesc& desc, const Engine& engine, void* handle) {
  if (!desc || desc.format() == Format::any) {
    detail::invalid(
        "memory: desc is {}, expected a definite layout; a primitive descriptor tells what it chose",
        to_string(desc));
  }
  state_ = std::make_shared<State>(State{desc, engine});
  set_data_handle(handle);
}

void Memory::set_data_handle(void* handle) const {
  if (is_gpu(engine())) {
    const cuda::Device& device = cuda::Device::of(engine());
    if (handle != nullptr && desc().element_count() > 0) {
      device.require_reachable(static_cast<std::byte*>(handle) + detail::first_byte(desc()));
      if (detail::has_padding(desc())) {
        device.wait();
        cuda::zero_padding(desc(), handle, device, nullptr);
        device.wait();
      }
    }
  } else {
    detail::zero_padding(desc(), handle);
  }
  state().handle = handle;
}

void Memory::set_data_handle(void* handle, const Stream& stream) const {
  if (stream.engine() != engine())
    detail::invalid("set_data_handle: the stream is on another engine than the memory");
  if (!is_gpu(engine())) return set_data_handle(handle);
  cuda::zero_padding(desc(), handle, cuda::Device::of(engine()), stream.native_handle());
  state().handle = handle;
}

void* Memory::map_bytes() const {
  if (!is_gpu(engine()) || data_handle() == nullptr) return data_handle();
  if (state().maps == 0) {
    const cuda::Device& device = cuda::Device::of(engine());
    Storage mapped(desc().size_bytes());
    device.wait();
    cuda::copy(desc(), {data_handle(), &device}, {mapped.data()}, device, nullptr);
    device.wait();
    state().mapped = std::move(mapped);
  }
  ++state().maps;
  return state().mapped.data();
}

void Memory::unmap(const void* mapped) const {
  const bool is_copy = is_gpu(engine()) && data_handle() != nullptr;
  if (is_copy && state().maps == 0) detail::invalid("unmap: the memory is not mapped");
  void* expected = is_copy ? state().mapped.data() : data_handle();
  if (mapped != expected)
    detail::invalid("unmap: mapped is {}, expected {}, which map returned", mapped, expected);
  if (!is_copy) return;
  if (state().maps == 1) {
    const cuda::Device& device = cuda::Device::of(engine());
    cuda::copy(desc(), {expected}, {data_handle(), &device}, device, nullptr);
    device.wait();
    state().mapped = {};
  }
  --state().maps;
}

void Memory::throw_empty() {
  detail::invalid("memory is empty, expected one made from a descriptor and an engine");
}

}  // namespace primjit
