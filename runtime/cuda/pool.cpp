#include "runtime/cuda/pool.hpp"

#include "runtime/cuda/device.hpp"
#include "runtime/fork.hpp"

namespace primjit::detail::cuda {
namespace {

constexpr std::size_t max_pooled_bytes = std::size_t{1} << 30;

}  // namespace

void* Pool::allocate(std::size_t block) const {
  constexpr unsigned for_every_context = 1;
  const Current current(device_, Capture::relaxed);
  void* data = nullptr;
  const bool has = pinned_
                       ? api().allocate_pinned.unless(result::out_of_memory, &data, block, for_every_context)
                       : api().allocate.unless(result::out_of_memory, &data, block);
  return has ? data : nullptr;
}

void* Pool::take(std::size_t block) {
  const ForkGuard guard;
  const std::lock_guard lock(mutex_);
  void* data = nullptr;
  if (const auto found = free_.find(block); found != free_.end()) {
    if (may_be_in_use_) device_.wait();
    may_be_in_use_ = false;
    data = free_.extract(found).mapped();
    usage_.pooled_bytes -= block;
  } else if (data = allocate(block); data == nullptr) {
    shrink_to(0);
    device_.release_scratch();
    data = allocate(block);
  }
  if (data != nullptr) usage_.used_bytes += block;
  return data;
}

void Pool::give_back(void* data, std::size_t block) noexcept {
  const ForkGuard guard;
  const std::lock_guard lock(mutex_);
  usage_.used_bytes -= block;
  release_quietly([&] {
    free_.emplace(block, data);
    usage_.pooled_bytes += block;
    may_be_in_use_ = true;
    shrink_to(max_pooled_bytes);
  });
}

void Pool::release() {
  const ForkGuard guard;
  const std::lock_guard lock(mutex_);
  shrink_to(0);
}

StorageUsage Pool::usage() {
  const ForkGuard guard;
  const std::lock_guard lock(mutex_);
  return usage_;
}

// The largest go first.
void Pool::shrink_to(std::size_t bytes) {
  if (usage_.pooled_bytes <= bytes) return;
  device_.wait();
  may_be_in_use_ = false;
  const Current current(device_, Capture::relaxed);
  while (usage_.pooled_bytes > bytes) {
    const auto largest = free_.extract(std::prev(free_.end()));
    usage_.pooled_bytes -= largest.key();
    (pinned_ ? api().free_pinned : api().free)(largest.mapped());
  }
}

}  // namespace primjit::detail::cuda
