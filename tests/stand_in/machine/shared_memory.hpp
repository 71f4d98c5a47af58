// Shared memory, and the detection of races in it by vector clocks. Two accesses race when no chain
// of barriers and waits orders them, whichever way round the interpreter happened to run them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "machine/kernel.hpp"

namespace stand_in {

// Numbers everything that accesses shared memory: threads, whole warps (ldmatrix), warpgroups
// (wgmma) and mbarriers (the copies that complete on them).
struct Agents {
  static constexpr unsigned max_mbarriers = 128;
  unsigned warps;

  unsigned warpgroups() const { return (warps + 3) / 4; }
  bool is_thread(unsigned agent) const { return agent < warp(0); }
  unsigned warp(unsigned index) const { return warps * warp_size + index; }
  unsigned warpgroup(unsigned index) const { return warp(warps) + index; }
  unsigned mbarrier(unsigned index) const { return warpgroup(warpgroups()) + index; }
  unsigned count() const { return mbarrier(max_mbarriers); }
  std::string describe(unsigned agent) const;
};

// For each agent, the time up to which its accesses are known to be over.
using Clock = std::vector<std::uint32_t>;

inline void join(Clock& clock, const Clock& other) {
  std::transform(clock.begin(), clock.end(), other.begin(), clock.begin(),
                 [](std::uint32_t a, std::uint32_t b) { return std::max(a, b); });
}

struct Stamp {
  unsigned agent = 0;
  std::uint32_t time = 0;
  int line = 0;
};

struct Access : Stamp {
  const Clock& known;
};

// Every access is aligned to its size or, if that is larger, to 16 bytes.
class SharedMemory {
 public:
  SharedMemory(Agents agents, std::uint32_t bytes);

  // Poisons the bytes and forgets all accesses, for a new block.
  void reset();

  const std::uint8_t* read(const Access& access, Word address, unsigned bytes);
  void write(const Access& access, Word address, const void* data, unsigned bytes);
  std::uint8_t* update_atomically(const Access& access, Word address, unsigned bytes);

  // Nothing may touch the destination of an asynchronous copy between these two.
  void begin_copy(const Access& access, Word address, unsigned bytes);
  void end_copy(const Stamp& stamp, Word address, const void* data, unsigned bytes);

  // What threads wrote up to this clock, wgmma may read: a proxy fence has followed it.
  Clock fenced;

 private:
  static constexpr unsigned chunk_bytes = 16;
  static constexpr std::uint32_t in_flight = ~std::uint32_t{0};

  // The latest write of some bytes, and which warps and warpgroups have read them since.
  struct Cell {
    Stamp write;
    bool atomic;
    std::uint64_t readers;
  };
  struct Read {
    std::uint32_t time;
    Mask lanes;  // None when the warp or warpgroup read as a whole.
    int line;
  };

  template <class Visit> void for_each_cell(Word address, unsigned bytes, const Visit& visit);
  void check_range(Word address, unsigned bytes) const;
  void split(unsigned chunk, unsigned bytes);
  bool follows(const Access& access, unsigned agent, std::uint32_t time) const;
  void check_write(const Access& access, const Cell& cell, Word address) const;
  void check_reads(const Access& access, std::size_t cell, Word address) const;
  void record_write(const Stamp& stamp, Word address, unsigned bytes, bool atomic);

  Agents agents_;
  unsigned chunks_;
  unsigned reader_slots_;
  std::vector<std::uint8_t> data_;
  // A chunk has one cell until a narrower access splits it. The cell for byte i of chunk c is at
  // i * chunks_ + c, so that the pages of cells that are never needed are never touched.
  std::vector<std::uint8_t> cell_bytes_;
  std::unique_ptr<void, void (*)(void*)> storage_;
  Cell* cells_;
  Read* reads_;
};

}  // namespace stand_in
