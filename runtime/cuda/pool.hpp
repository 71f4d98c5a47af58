#pragma once

#include <primjit/storage.hpp>

#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>

namespace primjit::detail::cuda {

class Device;

// Keeps freed blocks of a GPU's memory, or of pinned memory. Queued work may still use a block that is given
// back, so it is reused only after a wait for the device.
class Pool {
 public:
  Pool(const Device& device, bool pinned) : device_(device), pinned_(pinned) {}

  // Null for lack of memory.
  void* take(std::size_t block);
  void give_back(void* data, std::size_t block) noexcept;
  void release();
  StorageUsage usage();

 private:
  void* allocate(std::size_t block) const;
  void shrink_to(std::size_t bytes);

  const Device& device_;
  bool pinned_;
  std::mutex mutex_;
  struct FreeBlock {
    void* data;
    std::uint64_t epoch;
  };
  std::multimap<std::size_t, FreeBlock> free_;  // By size, the oldest first.
  StorageUsage usage_;
};

}  // namespace primjit::detail::cuda
