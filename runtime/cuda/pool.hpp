#pragma once

#include <primjit/storage.hpp>

#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>

namespace primjit::detail::cuda {

class Device;

// Keeps freed blocks of a GPU's memory, or of pinned memory. Queued work may still use a block that is given
// back, so the device is waited for before its next use.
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
  std::multimap<std::size_t, void*> free_;
  bool may_be_in_use_ = false;  // Some block came back after the last wait.
  StorageUsage usage_;
};

}  // namespace primjit::detail::cuda
