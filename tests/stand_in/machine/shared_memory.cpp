#include "machine/shared_memory.hpp"

#include <bit>
#include <cstdlib>
#include <cstring>

#include "failure.hpp"

namespace stand_in {

std::string Agents::describe(unsigned agent) const {
  if (is_thread(agent)) return fmt::format("thread {}", agent);
  if (agent < warpgroup(0)) return fmt::format("warp {}", agent - warp(0));
  if (agent < mbarrier(0)) return fmt::format("a wgmma of warpgroup {}", agent - warpgroup(0));
  return "an asynchronous copy";
}

SharedMemory::SharedMemory(Agents agents, std::uint32_t bytes)
    : agents_(agents),
      chunks_((bytes + chunk_bytes - 1) / chunk_bytes),
      reader_slots_(agents.warps + agents.warpgroups()),
      data_(bytes),
      cell_bytes_(chunks_),
      storage_(std::malloc(1 + chunks_ * chunk_bytes * (sizeof(Cell) + reader_slots_ * sizeof(Read))),
               std::free) {
  require(storage_ != nullptr, "the host is out of memory", Status::out_of_memory);
  cells_ = static_cast<Cell*>(storage_.get());
  reads_ = reinterpret_cast<Read*>(cells_ + chunks_ * chunk_bytes);
}

void SharedMemory::reset() {
  std::fill(data_.begin(), data_.end(), 0xff);
  std::fill(cell_bytes_.begin(), cell_bytes_.end(), chunk_bytes);
  std::fill_n(cells_, chunks_, Cell{});
  fenced.assign(agents_.count(), 0);
}

inline void SharedMemory::check_range(Word address, unsigned bytes) const {
  if (address < shared_base || address - shared_base + bytes > data_.size()) {
    fail(Status::illegal_address, "out of bounds: {} bytes at offset {} of {} bytes of shared memory", +bytes,
         static_cast<std::int64_t>(address - shared_base), data_.size());
  }
  if (address & (std::min(bytes, chunk_bytes) - 1)) {
    fail(Status::misaligned_address, "misaligned: {} bytes at shared offset {}", +bytes,
         address - shared_base);
  }
}

void SharedMemory::split(unsigned chunk, unsigned bytes) {
  for (unsigned byte = 0; byte < chunk_bytes; byte += bytes) {
    const std::size_t to = byte * chunks_ + chunk, from = (byte & -cell_bytes_[chunk]) * chunks_ + chunk;
    if (to == from) continue;
    cells_[to] = cells_[from];
    if (cells_[to].readers == 0) continue;
    std::memcpy(reads_ + to * reader_slots_, reads_ + from * reader_slots_, reader_slots_ * sizeof(Read));
  }
  cell_bytes_[chunk] = bytes;
}

template <class Visit> void SharedMemory::for_each_cell(Word address, unsigned bytes, const Visit& visit) {
  for (unsigned offset = address - shared_base, end = offset + bytes; offset < end;) {
    const unsigned chunk = offset / chunk_bytes;
    if (bytes < cell_bytes_[chunk]) split(chunk, bytes);
    visit(std::size_t{offset % chunk_bytes} * chunks_ + chunk);
    offset += cell_bytes_[chunk];
  }
}

inline bool SharedMemory::follows(const Access& access, unsigned agent, std::uint32_t time) const {
  return access.known[agent] >= time ||
         (agent == access.agent && agents_.is_thread(agent) && time != in_flight);
}

inline void SharedMemory::check_write(const Access& access, const Cell& cell, Word address) const {
  if (follows(access, cell.write.agent, cell.write.time)) return;
  if (cell.write.time == in_flight) {
    fail(Status::launch_failed,
         "race at shared offset {}: the asynchronous copy from line {} was not waited for",
         address - shared_base, cell.write.line);
  }
  fail(Status::launch_failed,
       "race at shared offset {}: nothing orders this after the write by {} at line {}",
       address - shared_base, agents_.describe(cell.write.agent), cell.write.line);
}

void SharedMemory::check_reads(const Access& access, std::size_t cell, Word address) const {
  for (std::uint64_t slots = cells_[cell].readers; slots != 0; slots &= slots - 1) {
    const unsigned slot = std::countr_zero(slots);
    const Read& read = reads_[cell * reader_slots_ + slot];
    const auto check = [&](unsigned agent) {
      if (follows(access, agent, read.time)) return;
      fail(Status::launch_failed,
           "race at shared offset {}: nothing orders this after the read by {} at line {}",
           address - shared_base, agents_.describe(agent), read.line);
    };
    if (read.lanes == 0) check(agents_.warp(slot));  // Warpgroups follow warps, as slots and as agents.
    for (Mask lanes = read.lanes; lanes != 0; lanes &= lanes - 1)
      check(slot * warp_size + std::countr_zero(lanes));
  }
}

void SharedMemory::record_write(const Stamp& stamp, Word address, unsigned bytes, bool atomic) {
  if (bytes >= chunk_bytes) {
    std::fill_n(&cell_bytes_[(address - shared_base) / chunk_bytes], bytes / chunk_bytes, chunk_bytes);
  }
  for_each_cell(address, bytes, [&](std::size_t cell) { cells_[cell] = {stamp, atomic, 0}; });
}

const std::uint8_t* SharedMemory::read(const Access& access, Word address, unsigned bytes) {
  check_range(address, bytes);
  const bool by_thread = agents_.is_thread(access.agent);
  const unsigned slot = by_thread ? access.agent / warp_size : access.agent - agents_.warp(0);
  const Mask lane = by_thread ? Mask{1} << access.agent % warp_size : 0;
  for_each_cell(address, bytes, [&](std::size_t index) {
    Cell& cell = cells_[index];
    check_write(access, cell, address);
    if (slot >= agents_.warps && cell.write.agent < agents_.warpgroup(0) &&
        fenced[cell.write.agent] < cell.write.time) {
      fail(Status::launch_failed,
           "no fence.proxy.async follows the write of shared offset {} by {} at line {}",
           address - shared_base, agents_.describe(cell.write.agent), cell.write.line);
    }
    Read& read = reads_[index * reader_slots_ + slot];
    if (!(cell.readers >> slot & 1) || read.time < access.time) read = {access.time, 0, access.line};
    read.lanes |= lane;
    cell.readers |= std::uint64_t{1} << slot;
  });
  return &data_[address - shared_base];
}

void SharedMemory::write(const Access& access, Word address, const void* data, unsigned bytes) {
  check_range(address, bytes);
  std::uint8_t* target = &data_[address - shared_base];
  // Threads that store the same value need no order among themselves.
  const bool same = std::memcmp(target, data, bytes) == 0;
  for_each_cell(address, bytes, [&](std::size_t index) {
    const Cell& cell = cells_[index];
    if (!same || cell.write.time == in_flight) check_write(access, cell, address);
    check_reads(access, index, address);
  });
  record_write(access, address, bytes, false);
  std::memcpy(target, data, bytes);
}

std::uint8_t* SharedMemory::update_atomically(const Access& access, Word address, unsigned bytes) {
  check_range(address, bytes);
  for_each_cell(address, bytes, [&](std::size_t cell) {
    if (!cells_[cell].atomic) check_write(access, cells_[cell], address);
    check_reads(access, cell, address);
  });
  record_write(access, address, bytes, true);
  return &data_[address - shared_base];
}

void SharedMemory::begin_copy(const Access& access, Word address, unsigned bytes) {
  check_range(address, bytes);
  for_each_cell(address, bytes, [&](std::size_t cell) {
    check_write(access, cells_[cell], address);
    check_reads(access, cell, address);
  });
  record_write({access.agent, in_flight, access.line}, address, bytes, false);
}

void SharedMemory::end_copy(const Stamp& stamp, Word address, const void* data, unsigned bytes) {
  record_write(stamp, address, bytes, false);
  std::memcpy(&data_[address - shared_base], data, bytes);
}

}  // namespace stand_in
