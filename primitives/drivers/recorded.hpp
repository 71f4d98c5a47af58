#pragma once

#include <memory>
#include <vector>

#include "primitives/drivers/driver.hpp"
#include "primitives/drivers/nest.hpp"

namespace primjit::detail {

using Addresses = std::array<std::uintptr_t, x64::max_operands>;

// For a small problem the loops cost as much as the kernels, so they run once, ahead of time, on
// tensors at address 0.
class Recording {
 public:
  explicit Recording(const Nest& nest);

  static void* const* null_slots();
  void add(x64::Kernel kernel, const x64::Run& run, const Addresses& bases);
  // A driver that makes the same calls on any tensors. `loops` owns the kernels.
  std::unique_ptr<const Driver> driver(std::unique_ptr<const Driver> loops) &&;

  void find_bases(void* const* slots, Addresses& bases) const;
  void play(const Addresses& bases) const;
  std::size_t bytes() const { return calls_.capacity() * sizeof(Call); }

 private:
  struct Call {
    x64::Kernel kernel;
    x64::Run run;
  };

  std::vector<int> slots_;
  std::vector<Call> calls_;
};

}  // namespace primjit::detail
