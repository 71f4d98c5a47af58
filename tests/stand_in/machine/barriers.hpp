// The two kinds of barrier in a block.
#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "machine/shared_memory.hpp"

namespace stand_in {

class Warp;

// The sixteen barriers of bar.sync, which count warps.
class Barriers {
 public:
  struct Arrival {
    unsigned id;
    unsigned threads;  // 0 for all that have not exited.
    bool waits;
    Mask votes;
  };

  void reset(Agents agents);
  // A warp that waits is `at_barrier` until the last has arrived, and then `past_barrier`.
  void arrive(Warp& warp, const Arrival& arrival);
  void leave(Warp& warp);

 private:
  struct Barrier {
    unsigned threads = 0, arrived = 0, votes = 0, voters = 0;
    std::vector<Warp*> waiting;
    Clock clock;
  };

  void open_if_complete(Barrier& barrier);

  std::array<Barrier, 16> barriers_;
  unsigned living_warps_ = 0;
  Clock exited_;
};

class Mbarrier {
 public:
  Mbarrier(unsigned agent, int count, std::uint32_t first_time, unsigned agents);

  void expect_arrivals(int count) { pending_ += count; }
  void arrive(int count);
  // Positive for bytes to expect, negative for bytes that have come.
  void add_bytes(int bytes);

  std::uint32_t phase() const { return phase_; }
  // For a copy that lands in the current phase.
  Stamp stamp(int line) const { return {agent_, first_time_ + phase_, line}; }
  std::string describe() const;

  Clock arrivals;   // What has been released to it so far,
  Clock completed;  // and what had been when the latest phase completed.

 private:
  void complete_if_ready();

  unsigned agent_;
  std::uint32_t first_time_;
  int count_, pending_, bytes_ = 0;
  std::uint32_t phase_ = 0;
};

class Mbarriers {
 public:
  void reset() { barriers_.clear(); }
  void initialize(Warp& warp, unsigned lane, Word address, Word count);
  // Faults unless it is initialized, visibly to this thread, and has not been overwritten since.
  Mbarrier& at(Warp& warp, unsigned lane, Word address);
  std::string describe() const;

 private:
  std::map<Word, Mbarrier> barriers_;
};

}  // namespace stand_in
