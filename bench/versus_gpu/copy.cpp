// The driver's own copy and fill. It is opened at run time, so that the program builds without a toolkit.

#include "bench/versus_gpu/peers.hpp"
#include "measure/arguments.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <memory>
#include <stdexcept>

namespace primjit::bench {
namespace {

/// The types of the arguments must be exactly those that the function has in CUDA 12.0.
template <class... Args> void call_driver(const char* name, Args... args) {
  using Lookup = int (*)(const char* name, void** function, int version, std::uint64_t flags, int* status);
  static const auto lookup =
      reinterpret_cast<Lookup>(dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuGetProcAddress_v2"));
  void* function = nullptr;
  if (lookup == nullptr || lookup(name, &function, 12000, 0, nullptr) != 0 || function == nullptr)
    throw std::runtime_error(fmt::format("the driver has no {}", name));
  if (const int status = reinterpret_cast<int (*)(Args...)>(function)(args...); status != 0)
    throw std::runtime_error(fmt::format("{} failed with error {}", name, status));
}

}  // namespace

void make_first_gpu_current() {
  int device = 0;
  void* context = nullptr;
  call_driver("cuDeviceGet", &device, 0);
  call_driver("cuDevicePrimaryCtxRetain", &context, device);
  call_driver("cuCtxPushCurrent", context);
}

std::vector<Rival> copy_rivals(const Setup& setup) {
  const auto bytes = static_cast<std::size_t>(bytes_of(setup.desc) / 2);
  const auto from = std::make_shared<Storage>(bytes, Context{Context::Kind::gpu});
  const auto to = std::make_shared<Storage>(bytes, Context{Context::Kind::gpu});
  void* stream = setup.stream.native_handle();
  return {{"cuMemcpyAsync", [=] { call_driver("cuMemcpyAsync", to->data(), from->data(), bytes, stream); }}};
}

void spoil(const Stream& stream, const Memory& memory) {
  call_driver("cuMemsetD8Async", memory.data_handle(), std::uint8_t{0xff}, memory.desc().size_bytes(),
              stream.native_handle());
}

}  // namespace primjit::bench
