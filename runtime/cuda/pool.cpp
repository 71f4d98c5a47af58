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
  // A wait stalls every stream, so it is put off until it frees several blocks, or large ones.
  const auto [oldest, end] = free_.equal_range(block);
  const bool is_free = oldest != end && device_.has_finished(oldest->second.epoch);
  const auto count = static_cast<std::size_t>(std::distance(oldest, end));
  if (is_free || count >= 16 || count * block > max_pooled_bytes / 4) {
    if (!is_free) device_.wait();
    data = free_.extract(oldest).mapped().data;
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
    free_.emplace(block, FreeBlock{data, device_.epoch()});
    usage_.pooled_bytes += block;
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
  const Current current(device_, Capture::relaxed);
  while (usage_.pooled_bytes > bytes) {
    const auto largest = free_.extract(std::prev(free_.end()));
    usage_.pooled_bytes -= largest.key();
    (pinned_ ? api().free_pinned : api().free)(largest.mapped().data);
  }
}

}  // namespace primjit::detail::cuda
