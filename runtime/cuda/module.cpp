#include "runtime/cuda/module.hpp"

#include <array>
#include <bit>

namespace primjit::detail::cuda {

Module::Module(const Device& device, const std::string& image, int shared_bytes)
    : device_(device), shared_bytes_(shared_bytes) {
  constexpr int max_dynamic_shared_bytes = 8;
  device.unload_retired();
  const Current current(device, Capture::relaxed);
  api().load_module(&module_, image.c_str());
  try {
    api().module_function(&function_, module_, "kernel");
    if (shared_bytes > 0) api().set_function_attribute(function_, max_dynamic_shared_bytes, shared_bytes);
  } catch (...) {
    api().unload_module.unchecked(module_);
    throw;
  }
}

Module::~Module() {
  release_quietly([this] { device_.retire(module_); });
}

void Module::launch(std::int64_t blocks, int threads, Handle stream, void** parameters) const {
  api().launch(function_, blocks, 1, 1, threads, 1, 1, shared_bytes_, stream, parameters, nullptr);
}

TensorMap TiledArray::map(void* handle) const {
  constexpr int no_interleave = 0;
  constexpr int swizzle_128_bytes = 3;
  constexpr int promote_256_bytes = 3;
  constexpr int fill_with_zeros = 0;
  constexpr std::array<std::uint32_t, 5> every_element{1, 1, 1, 1, 1};
  const int unsigned_type = std::countr_zero(static_cast<unsigned>(element_bytes));
  TensorMap encoded;
  api().encode_tensor_map(&encoded, unsigned_type, sizes.size(),
                          static_cast<std::byte*>(handle) + offset_bytes, sizes.data(), strides.data(),
                          box.data(), every_element.data(), no_interleave, swizzle_128_bytes,
                          promote_256_bytes, fill_with_zeros);
  return encoded;
}

}  // namespace primjit::detail::cuda
