#include "machine/global_memory.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "failure.hpp"
#include "machine/kernel.hpp"

namespace stand_in {
namespace {

// Free addresses around each allocation, so that an overrun does not land in the next.
constexpr std::uint64_t gap = 1 << 24;
constexpr int host = -1;

int account_of(Allocation::Kind kind, int device) {
  return kind == Allocation::pinned_memory ? host : device;
}

}  // namespace

Allocation::Allocation(Kind what, int owner, std::uint64_t address, std::uint64_t length)
    : kind(what),
      device(owner),
      size(length),
      base(address),
      fills_((length + page_size - 1) / page_size, 0xff) {
  void* data =
      mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  require(data != MAP_FAILED, "the host is out of memory", Status::out_of_memory);
  data_ = static_cast<std::uint8_t*>(data);
  if (kind == pinned_memory) {
    base = reinterpret_cast<std::uint64_t>(data);
    std::fill(fills_.begin(), fills_.end(), stored);
  }
}

Allocation::~Allocation() { munmap(data_, size); }

void Allocation::store(std::uint64_t page) {
  std::memset(data_ + page * page_size, fills_[page], std::min(page_size, size - page * page_size));
  fills_[page] = stored;
}

void Allocation::fill(std::uint64_t address, std::uint64_t length, std::uint8_t value) {
  while (length > 0) {
    const std::uint64_t offset = address - base;
    const std::uint64_t part = std::min(length, page_size - offset % page_size);
    if (part == page_size && kind != pinned_memory) {
      fills_[offset / page_size] = value;
    } else {
      std::memset(bytes(address, part), value, part);
    }
    address += part;
    length -= part;
  }
}

Allocation& GlobalMemory::allocate(Allocation::Kind kind, int device, std::uint64_t size) {
  std::uint64_t& used = used_[account_of(kind, device)];
  if (size > capacity - used)
    fail(Status::out_of_memory, "{} bytes asked for, {} free", size, capacity - used);
  // The driver promises 256-byte alignment, so give no more.
  auto allocation = std::make_unique<Allocation>(kind, device, next_address_ + gap + 256, size);
  next_address_ += round_up(size, gap) + gap;
  used += size;
  const std::uint64_t base = allocation->base;
  return *(allocations_[base] = std::move(allocation));
}

void GlobalMemory::free(std::uint64_t base) {
  if (const auto node = allocations_.extract(base)) {
    used_[account_of(node.mapped()->kind, node.mapped()->device)] -= node.mapped()->size;
  }
}

long GlobalMemory::count() const {
  return std::count_if(allocations_.begin(), allocations_.end(), [](const auto& entry) {
    return entry.second->kind != Allocation::module_variable && !entry.second->released;
  });
}

Allocation* GlobalMemory::find(std::uint64_t address) const {
  const auto after = allocations_.upper_bound(address);
  if (after == allocations_.begin()) return nullptr;
  Allocation* allocation = std::prev(after)->second.get();
  return allocation->contains(address, 1) ? allocation : nullptr;
}

Allocation& GlobalMemory::at(std::uint64_t address, std::uint64_t length) const {
  if (Allocation* found = find(address); found && found->contains(address, length)) {
    require(found->usable, "pool memory is used outside its lifetime in stream order",
            Status::illegal_address);
    return *found;
  }
  if (const auto after = allocations_.upper_bound(address + gap / 2); after != allocations_.begin()) {
    const Allocation& nearest = *std::prev(after)->second;
    const auto offset = static_cast<std::int64_t>(address - nearest.base);
    if (offset < static_cast<std::int64_t>(nearest.size + gap / 2) && is_device_address(address)) {
      fail(Status::illegal_address, "out of bounds: {} bytes at offset {} of an allocation of {}", length,
           offset, nearest.size);
    }
  }
  fail(Status::illegal_address, "out of bounds: {} bytes at {:#x}, {}", length, address,
       is_device_address(address) ? "which is freed or was never allocated"
                                  : "which is not pinned host memory");
}

}  // namespace stand_in
