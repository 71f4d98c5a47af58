#pragma once

#include <array>
#include <bit>
#include <deque>
#include <string>
#include <vector>

#include "machine/kernel.hpp"
#include "machine/shared_memory.hpp"

namespace stand_in {

class Block;

// One thread's cp.async operations that have not landed.
struct CopyQueue {
  struct Copy {
    std::array<std::uint8_t, 16> data;
    std::uint32_t address, bytes;
    std::uint32_t group;
    int line;
  };
  std::vector<Copy> copies;
  std::size_t landed = 0;  // How many have left the front.
  std::uint32_t open_group = 0;
  std::uint32_t last_wait = 0;  // The warp's time.
  Stamp last_delivery;          // The latest that landed through an mbarrier.
};

// One warp's wgmma operations, numbered from 1.
struct ProductQueue {
  std::uint32_t issued = 0, retired = 0;
  std::deque<std::uint32_t> groups;   // The last operation of each committed group.
  std::vector<std::uint32_t> writer;  // By row: the operation whose result it holds.
  bool fenced = false;
};

// Runs each instruction on all the lanes that have reached it. Lanes that diverge become separate
// paths; the one furthest behind runs first, and paths merge when they meet.
class Warp {
 public:
  Warp(Block& owner, unsigned position, Word* registers);

  // Prepares for a new block.
  void reset();
  // Runs until every lane has exited or waits.
  void run();
  std::string describe_wait() const;

  Word* operator[](Row row) const { return registers_ + std::size_t{row} * warp_size; }
  Mask where(Predicate predicate) const;
  Mask alive() const { return alive_; }
  unsigned thread(unsigned lane) const { return index * warp_size + lane; }
  int line() const { return current_->line; }

  // Visits the lanes in order, so that a fault can name its thread.
  template <class Visit> void each(Mask lanes, const Visit& visit) {
    for (; lanes != 0; lanes &= lanes - 1) visit(lane_ = std::countr_zero(lanes));
  }
  // The 32 or 64 bits that all these lanes must agree on.
  Word uniform(Row row, Mask lanes, Type type) const;

  // Control flow, for the instruction being run.
  void branch(Mask lanes, unsigned target);
  void exit(Mask lanes);
  void retry_later(Mask lanes) { park(lanes, pc_, true); }
  void continue_later(Mask lanes) { park(lanes, pc_ + 1, true); }
  // Whether all living `members` are here; if not, `lanes` wait for them.
  bool converge(Mask lanes, Mask members = all_lanes);
  // The same for an instruction that needs all 32 lanes.
  bool converge_whole(Mask lanes);

  // Ordering of shared memory.
  Access access(unsigned lane) const { return {{thread(lane), time, line()}, known}; }
  Access access_as_whole() const { return {{agent_, time, line()}, known}; }
  // Adds to `clock` what these lanes have done and seen.
  void release(Mask lanes, Clock& clock);

  Block& block;
  const unsigned index;
  Clock known;
  std::uint32_t time = 1;
  std::vector<std::uint8_t> local;
  std::array<CopyQueue, warp_size> copies;
  ProductQueue products;
  enum { running, at_barrier, past_barrier } barrier_state = running;
  unsigned barrier_votes = 0, barrier_voters = 0;
  unsigned hardware_registers = 0;

 private:
  struct Path {
    Mask lanes;
    unsigned pc;
    bool waiting;
  };

  void park(Mask lanes, unsigned pc, bool waiting);
  bool resume();
  void step();
  void track_accumulators(const Instruction& instruction);

  Word* registers_;
  const Instruction* code_;
  const Instruction* current_ = nullptr;
  unsigned agent_;
  std::vector<Path> paths_;
  Mask alive_ = 0, active_ = 0;
  unsigned pc_ = 0, next_pc_ = 0, lane_ = 0;
};

}  // namespace stand_in
