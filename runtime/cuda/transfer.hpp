#pragma once

#include <primjit/memory_desc.hpp>

#include "runtime/cuda/device.hpp"

// Moves whole tensors without changing their layout. Nothing in the gaps of a view is read or written.
namespace primjit::detail::cuda {

struct Buffer {
  void* handle = nullptr;
  const Device* device = nullptr;  // Null for the host.
};

// Copies in the order of a stream of `device`. It waits for that only if the tensor has gaps and one of the
// buffers lies elsewhere.
void copy(const MemoryDesc& desc, const Buffer& from, const Buffer& to, const Device& device, Handle stream);

void zero_padding(const MemoryDesc& desc, void* handle, const Device& device, Handle stream);

}  // namespace primjit::detail::cuda
