#include "runtime/cuda/driver.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>

#include "runtime/cuda/device.hpp"
#include "runtime/fail.hpp"
#include "runtime/fork.hpp"

namespace primjit::detail::cuda {
namespace {

// Signatures change between versions, so all functions are asked for at one.
constexpr int abi_version = 12000;

constexpr int stub_library = 34;
constexpr int no_device = 100;

// After these, every call in the context fails.
constexpr std::array poisonous{214, 220, 226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911};

constinit std::atomic<bool> exiting = false;

using Lookup = int (*)(const char* name, void** function, int version, std::uint64_t flags, int* status);

Lookup open_driver() {
  void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) fail(Status::unimplemented, "there is no NVIDIA driver: {}", dlerror());
  void* lookup = dlsym(library, "cuGetProcAddress_v2");
  if (lookup == nullptr)
    fail(Status::unimplemented, "the NVIDIA driver is too old: CUDA 12.0 or later is needed");
  return reinterpret_cast<Lookup>(lookup);
}

std::string describe(int status) {
  const auto text = [status](const char* function) {
    const char* answer = nullptr;
    Call<int, const char**>(function).unchecked(status, &answer);
    return answer != nullptr ? answer : "unknown";
  };
  return fmt::format("{} ({}, {})", text("cuGetErrorString"), text("cuGetErrorName"), status);
}

}  // namespace

void* resolve(const char* name) {
  static const Lookup lookup = open_driver();
  void* function = nullptr;
  const int status = lookup(name, &function, abi_version, 0, nullptr);
  if (status == stub_library)
    fail(Status::unimplemented, "there is no NVIDIA driver: libcuda.so.1 is only a stub");
  if (status != result::success || function == nullptr)
    fail(Status::unimplemented, "the NVIDIA driver has no {}: CUDA 12.0 or later is needed", name);
  return function;
}

void check(int status, const char* function) {
  if (status == result::success) return;
  const std::string cause = fmt::format("{} failed: {}", function, describe(status));
  if (std::ranges::count(poisonous, status) > 0) Current::lose(cause);
  fail(status == result::out_of_memory ? Status::out_of_memory : Status::runtime_error, "CUDA: {}", cause);
}

const Api& api() {
  static const Api functions = [] {
    const Api resolved;
    if (!resolved.init.unless(no_device, 0))
      fail(Status::unimplemented, "there is no GPU: the NVIDIA driver finds no device");
    // Handlers run in reverse, so this one comes before the driver's own. The library drops what atexit is
    // given.
    on_exit([](int /*status*/, void* /*context*/) { exiting = true; }, nullptr);
    return resolved;
  }();
  return functions;
}

int device_count() {
  const ForkGuard guard;
  try {
    int count = 0;
    api().device_count(&count);
    return count;
  } catch (const Error&) {
    return 0;
  }
}

bool is_exiting() { return exiting; }

}  // namespace primjit::detail::cuda
