// Runs an executable on a GPU's stream.

#include "primitives/executable.hpp"
#include "runtime/arithmetic.hpp"
#include "runtime/cuda/transfer.hpp"
#include "runtime/derived.hpp"
#include "runtime/layout.hpp"

namespace primjit::detail {
namespace {

constexpr std::size_t alignment = 16;

// Where a copy of the tensor starts, from its data handle.
std::size_t start_of(const MemoryDesc& desc) { return first_byte(desc) / alignment * alignment; }

}  // namespace

// Kernels count on aligned buffers on their own device. Any other goes through a copy in scratch memory.
void Executable::run_on_gpu(Buffers& buffers, const Stream& stream) const {
  const cuda::Device& device = cuda::Device::of(stream.engine());
  const cuda::Current current(device);
  cuda::Handle queue = stream.native_handle();
  const std::size_t own_bytes =
      buffers.scratchpad != nullptr ? 0 : round_up(candidate.step.scratch_bytes, cache_line);

  struct Copy {
    std::size_t slot;
    cuda::Buffer callers;
    std::size_t offset;
  };
  std::vector<Copy> copies;
  std::size_t bytes = own_bytes;
  for (std::size_t slot = 0; slot < tensors.size(); ++slot) {
    void* handle = buffers.slots[slot];
    if (!needed[slot] || !tensors[slot].arg) continue;
    const Engine& engine = *buffers.engines[slot];
    if (engine == stream.engine() && reinterpret_cast<std::uintptr_t>(handle) % alignment == 0) continue;
    copies.push_back(
        {slot, {handle, engine.kind() == Engine::Kind::gpu ? &cuda::Device::of(engine) : nullptr}, bytes});
    const MemoryDesc& layout = tensors[slot].desc;
    bytes += round_up(static_cast<int64_t>(layout.size_bytes() - start_of(layout)), cache_line);
  }

  const cuda::Scratch scratch(device, bytes, queue);
  for (const auto& [slot, callers, offset] : copies) {
    buffers.slots[slot] = scratch.data() + offset - start_of(tensors[slot].desc);
    if (loaded[slot]) cuda::copy(tensors[slot].desc, callers, {buffers.slots[slot], &device}, device, queue);
  }
  driver->run({buffers.slots.data(), buffers.scratchpad != nullptr ? buffers.scratchpad : scratch.data(),
               nullptr, queue});
  for (const int slot : padded_outputs)
    cuda::zero_padding(tensors[slot].desc, buffers.slots[slot], device, queue);
  for (const auto& [slot, callers, offset] : copies) {
    if (!stored[slot]) continue;
    const MemoryDesc& layout = tensors[slot].desc;
    cuda::copy(layout, {buffers.slots[slot], &device}, callers, device, queue);
    if (callers.device != nullptr || !has_derived_bytes(layout)) continue;
    stream.wait();
    write_derived_bytes(layout, callers.handle, nullptr, Internals::choices(desc).target.threads);
  }
}

}  // namespace primjit::detail
