#pragma once

#include <vector>

#include "machine/global_memory.hpp"
#include "machine/kernel.hpp"

namespace stand_in {

struct Launch {
  int device;
  Extent grid, block;
  std::uint32_t dynamic_shared_bytes;
  std::vector<std::uint8_t> parameters;
};

// Runs the whole grid, or throws at its first fault. Only one thread may call it at a time.
void run(const Kernel& kernel, const Launch& launch, GlobalMemory& memory);

}  // namespace stand_in
