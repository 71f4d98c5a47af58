#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <vector>

namespace stand_in {

// Device memory, or pinned host memory. A device address is not a host address: using it as one
// crashes. Addresses of device memory are never reused, so a stale pointer always shows.
class Allocation {
 public:
  enum Kind { device_memory, pool_memory, pinned_memory, module_variable };

  Allocation(Kind what, int owner, std::uint64_t address, std::uint64_t length);
  ~Allocation();
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;

  bool contains(std::uint64_t address, std::uint64_t length) const {
    return address - base < size && length <= size - (address - base);
  }

  // The storage of a range that it contains.
  std::uint8_t* bytes(std::uint64_t address, std::uint64_t length) {
    const std::uint64_t offset = address - base;
    for (auto page = offset / page_size; page * page_size < offset + length; ++page) {
      if (fills_[page] != stored) store(page);
    }
    return data_ + offset;
  }

  void fill(std::uint64_t address, std::uint64_t length, std::uint8_t value);

  const Kind kind;
  const int device;
  const std::uint64_t size;
  std::uint64_t base;
  bool usable = true;  // A pool's memory is usable from its allocation to its release in stream order.
  bool released = false;
  bool in_graph = false;

 private:
  static constexpr std::uint64_t page_size = 1 << 16;
  static constexpr std::int16_t stored = -1;

  void store(std::uint64_t page);

  std::uint8_t* data_ = nullptr;
  std::vector<std::int16_t> fills_;  // A page costs nothing while it only repeats one byte.
};

class GlobalMemory {
 public:
  static constexpr std::uint64_t capacity = std::uint64_t{80} << 30;  // Of each device.

  static bool is_device_address(std::uint64_t address) { return address >= first_address; }

  Allocation& allocate(Allocation::Kind kind, int device, std::uint64_t size);
  void free(std::uint64_t base);
  long count() const;

  // The allocation that holds this byte, or null.
  Allocation* find(std::uint64_t address) const;
  // The allocation that holds the whole range and is usable now; otherwise throws illegal_address.
  Allocation& at(std::uint64_t address, std::uint64_t length) const;

 private:
  static constexpr std::uint64_t first_address = std::uint64_t{1} << 48;

  std::map<std::uint64_t, std::unique_ptr<Allocation>> allocations_;
  std::map<int, std::uint64_t> used_;
  std::uint64_t next_address_ = first_address;
};

}  // namespace stand_in
