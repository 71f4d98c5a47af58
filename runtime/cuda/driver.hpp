#pragma once

#include <cstddef>
#include <cstdint>

// The CUDA driver, which is opened at run time. Its types are declared here, so that the build needs no
// toolkit: every handle and device address is a pointer, and every enum an int.
namespace primjit::detail::cuda {

using Handle = void*;

namespace result {
inline constexpr int success = 0;
inline constexpr int invalid_value = 1;
inline constexpr int out_of_memory = 2;
}  // namespace result

// Throws for any result but success. One that poisons a context marks the current device as lost.
void check(int status, const char* function);

// A function with the signature that it has in CUDA 12.0.
void* resolve(const char* name);

template <class... Args> class Call {
 public:
  explicit Call(const char* name)
      : name_(name), function_(reinterpret_cast<int (*)(Args...)>(resolve(name))) {}

  void operator()(Args... args) const { check(function_(args...), name_); }
  // Whether it succeeded. Throws for any failure but `expected`.
  bool unless(int expected, Args... args) const {
    const int status = function_(args...);
    if (status != expected) check(status, name_);
    return status != expected;
  }
  int unchecked(Args... args) const { return function_(args...); }

 private:
  const char* name_;
  int (*function_)(Args...);
};

struct alignas(8) PoolProperties {
  int allocation_type = 1;  // Pinned, which is the only one.
  int handle_types = 0;
  int location_type = 1;  // A device.
  int location = 0;
  std::byte rest[72] = {};
};

struct alignas(128) TensorMap {
  std::byte opaque[128];
};

struct Api {
  Call<unsigned> init{"cuInit"};
  Call<int*> driver_version{"cuDriverGetVersion"};
  Call<int*> device_count{"cuDeviceGetCount"};
  Call<int*, int> device_get{"cuDeviceGet"};
  Call<char*, int, int> device_name{"cuDeviceGetName"};
  Call<int*, int, int> device_attribute{"cuDeviceGetAttribute"};
  Call<std::size_t*, int> device_memory{"cuDeviceTotalMem"};
  Call<Handle*, int> retain_primary_context{"cuDevicePrimaryCtxRetain"};
  Call<Handle> push_context{"cuCtxPushCurrent"};
  Call<Handle*> pop_context{"cuCtxPopCurrent"};
  Call<> synchronize_context{"cuCtxSynchronize"};

  Call<Handle*, unsigned> create_stream{"cuStreamCreate"};
  Call<Handle> destroy_stream{"cuStreamDestroy"};
  Call<Handle> synchronize_stream{"cuStreamSynchronize"};
  Call<Handle, Handle*> stream_context{"cuStreamGetCtx"};
  Call<int*> exchange_capture_mode{"cuThreadExchangeStreamCaptureMode"};
  Call<Handle*, unsigned> create_event{"cuEventCreate"};
  Call<Handle, Handle> record_event{"cuEventRecord"};
  Call<Handle> synchronize_event{"cuEventSynchronize"};
  Call<float*, Handle, Handle> elapsed_time{"cuEventElapsedTime"};
  Call<Handle> destroy_event{"cuEventDestroy"};

  Call<void**, std::size_t> allocate{"cuMemAlloc"};
  Call<void*> free{"cuMemFree"};
  Call<void**, std::size_t, unsigned> allocate_pinned{"cuMemHostAlloc"};
  Call<void*> free_pinned{"cuMemFreeHost"};
  Call<Handle*, const PoolProperties*> create_pool{"cuMemPoolCreate"};
  Call<Handle, int, void*> set_pool_attribute{"cuMemPoolSetAttribute"};
  Call<Handle, std::size_t> trim_pool{"cuMemPoolTrimTo"};
  Call<void**, std::size_t, Handle, Handle> allocate_on_stream{"cuMemAllocFromPoolAsync"};
  Call<void*, Handle> free_on_stream{"cuMemFreeAsync"};
  Call<void*, const void*, std::size_t, Handle> copy{"cuMemcpyAsync"};
  Call<void*, Handle, const void*, Handle, std::size_t, Handle> copy_between_devices{"cuMemcpyPeerAsync"};
  Call<void*, int, const void*> pointer_attribute{"cuPointerGetAttribute"};

  Call<Handle*, const void*> load_module{"cuModuleLoadData"};
  Call<Handle> unload_module{"cuModuleUnload"};
  Call<Handle*, Handle, const char*> module_function{"cuModuleGetFunction"};
  Call<Handle, int, int> set_function_attribute{"cuFuncSetAttribute"};
  Call<Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Handle, void**, void**>
      launch{"cuLaunchKernel"};
  Call<TensorMap*, int, std::uint32_t, void*, const std::uint64_t*, const std::uint64_t*,
       const std::uint32_t*, const std::uint32_t*, int, int, int, int>
      encode_tensor_map{"cuTensorMapEncodeTiled"};
};

// The initialised driver. Throws an Error that says whether the driver or a GPU is missing.
const Api& api();

// 0 where api() throws.
int device_count();

// Whether the process has begun to exit, from when on nothing is released.
bool is_exiting();

}  // namespace primjit::detail::cuda
