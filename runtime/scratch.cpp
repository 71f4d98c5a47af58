#include "runtime/scratch.hpp"

#include <utility>

namespace primjit::detail {
namespace {

constexpr std::size_t most_kept = 64 << 20;

// A primitive may run in a destructor, after this thread's block has been destroyed.
thread_local bool thread_is_ending = false;

struct Kept {
  Storage block;
  ~Kept() { thread_is_ending = true; }
};
thread_local Kept kept;

}  // namespace

ThreadScratch::ThreadScratch(std::size_t bytes) {
  if (!thread_is_ending && bytes <= most_kept) block_ = std::move(kept.block);
  if (block_.size() < bytes) {
    block_ = {};
    block_ = Storage(bytes);
  }
}

ThreadScratch::~ThreadScratch() {
  if (thread_is_ending || block_.size() > most_kept) return;
  if (block_.size() > kept.block.size()) kept.block = std::move(block_);
}

void ThreadScratch::release() {
  if (!thread_is_ending) kept.block = {};
}

}  // namespace primjit::detail
