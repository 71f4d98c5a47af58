#include "runtime/cuda/transfer.hpp"

#include <algorithm>
#include <array>

#include "runtime/arithmetic.hpp"
#include "runtime/boxes.hpp"
#include "runtime/cuda/module.hpp"
#include "runtime/layout.hpp"

namespace primjit::detail::cuda {
namespace {

// As box.cuh has it.
struct DeviceBox {
  int64_t first = 0;
  int64_t count = 1;
  int64_t rank = 0;
  std::array<Digit, 24> digits = {};
};
static_assert(2 * max_rank <= 24);

void launch_on_box(const OffsetBox& box, DataType type, const void* from, void* to, const Device& device,
                   Handle stream) {
  constexpr int threads = 256;
  DeviceBox parameter{.first = box.first};
  for (const Digit& digit : box.digits.all()) {
    parameter.digits[parameter.rank++] = digit;
    parameter.count *= digit.size;
  }
  const int64_t blocks =
      std::min<int64_t>(ceil_div(parameter.count, threads), 16 * device.architecture().multiprocessors);
  int bytes = bits_of(type) / 8;
  const Current current(device);
  for (int half = 0; half < (bytes == 0 ? 2 : 1); ++half) {
    std::array<void*, 5> parameters{&to, &from, &parameter, &bytes, &half};
    device.box_kernel().launch(blocks, threads, stream, parameters.data());
  }
}

// By the host or by a device, which must reach both buffers.
void copy_now(const MemoryDesc& desc, const void* from, void* to, const Device* device) {
  if (device == nullptr) return copy_elements(desc, from, to);
  launch_on_box(box_of(desc), desc.type(), from, to, *device, nullptr);
  device->wait(nullptr);
}

}  // namespace

void copy(const MemoryDesc& desc, const Buffer& from, const Buffer& to, const Device& device, Handle stream) {
  if (desc.element_count() == 0) return;
  const OffsetBox box = box_of(desc);
  const std::span<const Digit> digits = box.digits.all();
  const Digit run = digits.empty() ? Digit{1, 1} : digits[0];
  const int64_t bits = bits_of(desc.type());
  if (digits.size() <= 1 && run.stride == 1 && box.first * bits % 8 == 0 && run.size * bits % 8 == 0) {
    const auto start = [&](const Buffer& buffer) {
      return static_cast<std::byte*>(buffer.handle) + first_byte(desc);
    };
    const Current current(device);
    const std::size_t bytes = run.size * bits / 8;
    if (from.device == nullptr || to.device == nullptr || from.device == to.device)
      return api().copy(start(to), start(from), bytes, stream);
    // Without peer access, only this call reaches the memory of a stream-ordered pool.
    api().copy_between_devices(start(to), to.device->context(), start(from), from.device->context(), bytes,
                               stream);
  } else if (from.device == &device && to.device == &device) {
    launch_on_box(box, desc.type(), from.handle, to.handle, device, stream);
  } else {
    const Storage pinned(desc.size_bytes() - first_byte(desc), {Context::Kind::pinned, device.index()});
    void* between = static_cast<std::byte*>(pinned.data()) - first_byte(desc);
    device.wait(stream);
    copy_now(desc, from.handle, between, from.device);
    copy_now(desc, between, to.handle, to.device);
  }
}

void zero_padding(const MemoryDesc& desc, void* handle, const Device& device, Handle stream) {
  if (handle == nullptr) return;
  const auto zero = [&](const OffsetBox& box) {
    launch_on_box(box, desc.type(), nullptr, handle, device, stream);
  };
  for_each_padding_box(desc, std::cref(zero));
}

}  // namespace primjit::detail::cuda
