#pragma once

#include <deque>
#include <functional>
#include <vector>

#include "failure.hpp"
#include "machine/barriers.hpp"
#include "machine/global_memory.hpp"
#include "machine/launch.hpp"
#include "machine/warp.hpp"

namespace stand_in {

// The blocks of a launch, one after another.
class Block {
 public:
  Block(const Kernel& code, const Launch& arguments, GlobalMemory& memory);

  void run(const Extent& at);

  // Says that something happened which may end another warp's wait.
  void note_progress() { idle_rounds_ = 0; }

  // The storage of a range of device or pinned memory, which the kernel must be allowed to access.
  std::uint8_t* global(Word address, Word bytes) {
    if (recent_ == nullptr || !recent_->contains(address, bytes)) look_up(address, bytes);
    return recent_->bytes(address, bytes);
  }
  const std::uint8_t* parameter(Word offset, Word bytes) const;

  const Kernel& kernel;
  const Launch& launch;
  const Agents agents;
  Extent position{};
  SharedMemory shared;
  Barriers barriers;
  Mbarriers mbarriers;
  std::deque<Warp> warps;
  // Asynchronous operations. The oldest completes when no warp can go on without it.
  std::deque<std::function<void()>> in_flight;
  unsigned bulk_copies_in_flight = 0;
  // By warpgroup, the descriptors of each wgmma, as the first of its warps gave them.
  std::vector<std::vector<std::array<Word, 2>>> descriptors;
  int spare_registers = 0;  // What setmaxnreg has given back, per lane.
  std::uint64_t iterations = 0;

 private:
  void look_up(Word address, Word bytes);
  [[noreturn]] void report_deadlock() const;

  GlobalMemory& memory_;
  Allocation* recent_ = nullptr;
  unsigned idle_rounds_ = 0;
};

}  // namespace stand_in
