#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "runtime/cuda/device.hpp"

namespace primjit::detail::cuda {

inline constexpr std::int64_t max_blocks = INT32_MAX;

// Loaded code with one entry, which is called `kernel`.
class Module {
 public:
  // `image` is a cubin or PTX, and `shared_bytes` the dynamic shared memory of each block.
  Module(const Device& device, const std::string& image, int shared_bytes);
  ~Module();
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;

  // The device must be current. `parameters` points at each of the kernel's.
  void launch(std::int64_t blocks, int threads, Handle stream, void** parameters) const;

 private:
  const Device& device_;
  int shared_bytes_;
  Handle module_ = nullptr;
  Handle function_ = nullptr;
};

// A strided array from which TMA copies boxes into lines of 128 swizzled bytes. What lies outside it is 0.
struct TiledArray {
  int element_bytes = 1;
  std::int64_t offset_bytes = 0;            // From the data handle.
  std::vector<std::uint64_t> sizes = {};    // Innermost first,
  std::vector<std::uint64_t> strides = {};  // and in bytes for all but that.
  std::vector<std::uint32_t> box = {};

  TensorMap map(void* handle) const;
};

}  // namespace primjit::detail::cuda
