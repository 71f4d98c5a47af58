#include <primjit/memory.hpp>

#include "runtime/fail.hpp"
#include "runtime/layout.hpp"

namespace primjit {

Memory::Memory(const MemoryDesc& desc, const Engine& engine) : Memory(desc, engine, nullptr) {
  state_->owned = Storage(desc.size_bytes());
  set_data_handle(state_->owned.data());
}

Memory::Memory(const MemoryDesc& desc, const Engine& engine, void* handle) {
  if (!desc || desc.format() == Format::any) {
    detail::invalid(
        "memory: desc is {}, expected a definite layout; a primitive descriptor tells what it chose",
        to_string(desc));
  }
  state_ = std::make_shared<State>(State{desc, engine, nullptr, {}});
  set_data_handle(handle);
}

void Memory::set_data_handle(void* handle) const {
  detail::zero_padding(desc(), handle);
  state().handle = handle;
}

void* Memory::map_bytes() const { return data_handle(); }

void Memory::unmap(const void* mapped) const {
  if (mapped != data_handle()) {
    detail::invalid("unmap: mapped is {}, expected {}, which map returned", mapped, data_handle());
  }
}

void Memory::throw_empty() {
  detail::invalid("memory is empty, expected one made from a descriptor and an engine");
}

}  // namespace primjit
