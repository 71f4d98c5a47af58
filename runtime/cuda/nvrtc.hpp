#pragma once

#include <string>

#include "runtime/cuda/architecture.hpp"

// NVRTC, which is opened at run time and needs no GPU. Each function throws an Error if it is not found.
namespace primjit::detail::cuda {

struct Compiled {
  std::string image;  // A cubin, or PTX for a device that is newer than NVRTC.
  std::string ptx;
  std::string log;  // With ptxas's count of registers and spills.
};

Compiled compile(const std::string& source, const Architecture& architecture);

// All that decides a result besides the source: NVRTC's version and its options, the target among them.
std::string compiler_identity(const Architecture& architecture);

}  // namespace primjit::detail::cuda
