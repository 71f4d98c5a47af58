#pragma once

#include <primjit/storage.hpp>

#include <cstddef>

namespace primjit::detail {

// Borrows the calling thread's scratch block, which grows to the largest size asked for, up to a limit. A
// host's executor may start another primitive on a thread that waits for this one, so the block is really
// taken away for as long as it is in use.
class ThreadScratch {
 public:
  explicit ThreadScratch(std::size_t bytes);
  ~ThreadScratch();
  ThreadScratch(const ThreadScratch&) = delete;
  ThreadScratch& operator=(const ThreadScratch&) = delete;

  // Gives the calling thread's block back to the storage pool.
  static void release();

  std::byte* data() const { return static_cast<std::byte*>(block_.data()); }

 private:
  Storage block_;
};

}  // namespace primjit::detail
