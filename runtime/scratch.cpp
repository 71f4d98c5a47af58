#include "runtime/scratch.hpp"

#include <utility>

namespace primjit::detail {
namespace {

// A primitive may run in a destructor, after this thread's block has been destroyed.
thread_local bool thread_is_ending = false;

struct Kept {
  Storage block;
  ~Kept() { thread_is_ending = true; }
};
thread_local Kept kept;

}  // namespace

ThreadScratch::ThreadScratch(std::size_t bytes) {
  if (!thread_is_ending) block_ = std::move(kept.block);
  if (block_.size() < bytes) {
    block_ = {};
    block_ = Storage(bytes);
  }
}

ThreadScratch::~ThreadScratch() {
  if (!thread_is_ending && block_.size() > kept.block.size()) kept.block = std::move(block_);
}

}  // namespace primjit::detail
