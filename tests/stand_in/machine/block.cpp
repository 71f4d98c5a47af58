#include "machine/block.hpp"

#include <cfenv>

namespace stand_in {
namespace {

// A failed try_wait may be a look ahead rather than a wait, so one idle round proves nothing.
constexpr unsigned max_idle_rounds = 100;

// The caller may have changed the rounding mode, or have subnormals flushed.
class DefaultFloatingPoint {
 public:
  DefaultFloatingPoint() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultFloatingPoint() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_;
};

// Kept between launches, since fresh pages would cost more than most kernels.
Word* poisoned_registers(std::size_t words) {
  static auto& storage = *new std::vector<Word>;
  storage.assign(words, poison);
  return storage.data();
}

}  // namespace

Block::Block(const Kernel& code, const Launch& arguments, GlobalMemory& memory)
    : kernel(code),
      launch(arguments),
      agents{static_cast<unsigned>((volume(launch.block) + warp_size - 1) / warp_size)},
      shared(agents, kernel.static_shared_bytes + launch.dynamic_shared_bytes),
      memory_(memory) {
  const std::size_t words = std::size_t{kernel.rows} * warp_size;
  Word* registers = poisoned_registers(words * agents.warps);
  for (unsigned i = 0; i < agents.warps; ++i) warps.emplace_back(*this, i, registers + i * words);
}

void Block::run(const Extent& at) {
  position = at;
  shared.reset();
  barriers.reset(agents);
  mbarriers.reset();
  in_flight.clear();
  descriptors.assign(agents.warpgroups(), {});
  spare_registers = 0;
  iterations = 0;
  for (Warp& warp : warps) warp.reset();

  while (std::any_of(warps.begin(), warps.end(), [](const Warp& warp) { return warp.alive() != 0; })) {
    if (idle_rounds_ > 0 && !in_flight.empty()) {
      in_flight.front()();
      in_flight.pop_front();
      note_progress();
    }
    if (++idle_rounds_ > max_idle_rounds) report_deadlock();
    for (Warp& warp : warps) warp.run();
  }
  require(bulk_copies_in_flight == 0, "the block exits while a tensor copy to its shared memory is in flight",
          Status::launch_failed);
}

void Block::report_deadlock() const {
  std::string waits;
  for (const Warp& warp : warps) waits += warp.describe_wait();
  fail(Status::launch_timeout, "deadlock:{}{}", waits, mbarriers.describe());
}

void Block::look_up(Word address, Word bytes) {
  Allocation& found = memory_.at(address, bytes);
  if (found.kind != Allocation::pinned_memory && found.device != launch.device) {
    fail(Status::illegal_address, "device {} accesses the memory of device {}", launch.device, found.device);
  }
  recent_ = &found;
}

const std::uint8_t* Block::parameter(Word offset, Word bytes) const {
  const Word size = launch.parameters.size();
  require(offset < size && bytes <= size - offset, "out of bounds of the parameters",
          Status::illegal_address);
  return &launch.parameters[offset];
}

void run(const Kernel& kernel, const Launch& launch, GlobalMemory& memory) {
  const DefaultFloatingPoint environment;
  Block block(kernel, launch, memory);
  try {
    for (unsigned z = 0; z < launch.grid[2]; ++z) {
      for (unsigned y = 0; y < launch.grid[1]; ++y) {
        for (unsigned x = 0; x < launch.grid[0]; ++x) block.run({x, y, z});
      }
    }
  } catch (const Failure& failure) {
    const auto [x, y, z] = block.position;
    fail(failure.status, "kernel {}, block ({}, {}, {}), {}", kernel.name, x, y, z, failure.what());
  }
}

}  // namespace stand_in
