#include <primjit/storage.hpp>

#include "runtime/arithmetic.hpp"
#include "runtime/cuda/device.hpp"
#include "runtime/fork.hpp"
#include "runtime/names.hpp"
#include "runtime/scratch.hpp"

#include <sys/mman.h>

#include <array>
#include <bit>
#include <cstdlib>
#include <mutex>
#include <utility>

namespace primjit {
namespace {

constexpr std::size_t alignment = detail::cache_line;
constexpr std::size_t huge_page = std::size_t{2} << 20;
constexpr std::size_t max_pooled_bytes = std::size_t{256} << 20;
constexpr std::size_t max_block_bytes = std::size_t{1} << 62;

// Four sizes to each doubling, so at most a fifth of a block is waste. One too large for the pool
// only fills its last huge page.
constexpr std::size_t block_size(std::size_t size) {
  const std::size_t step =
      size > max_pooled_bytes ? huge_page : std::max(alignment, std::bit_floor(size) / 4);
  return (size + step - 1) / step * step;
}

constexpr std::size_t size_class(std::size_t block) {
  const std::size_t doubling = std::bit_width(block) - 1;
  return 4 * doubling + ((block >> (doubling - 2)) & 3);
}

void* system_allocate(std::size_t block) {
  if (block < huge_page) return std::aligned_alloc(alignment, block);
  void* mapped = mmap(nullptr, block + huge_page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  const std::size_t before = -reinterpret_cast<std::uintptr_t>(mapped) % huge_page;
  char* data = static_cast<char*>(mapped) + before;
  if (before > 0) munmap(mapped, before);
  munmap(data + block, huge_page - before);
  madvise(data, block, MADV_HUGEPAGE);
  return data;
}

void system_free(void* data, std::size_t block) {
  if (block < huge_page) {
    std::free(data);
  } else {
    munmap(data, block);
  }
}

// It needs no construction or destruction and allocates nothing itself, so it works while statics and
// thread-locals are being destroyed.
class Pool {
 public:
  void* take(std::size_t block) {
    const detail::ForkGuard guard;
    const std::lock_guard lock(mutex_);
    void* data = block <= max_pooled_bytes ? pop(size_class(block)) : nullptr;
    if (data == nullptr) data = system_allocate(block);
    if (data == nullptr) {
      shrink_to(0);
      data = system_allocate(block);
    }
    if (data != nullptr) usage_.used_bytes += block;
    return data;
  }

  void give_back(void* data, std::size_t block) {
    const detail::ForkGuard guard;
    const std::lock_guard lock(mutex_);
    usage_.used_bytes -= block;
    if (block > max_pooled_bytes) return system_free(data, block);
    shrink_to(max_pooled_bytes - block);
    FreeBlock*& first = free_[size_class(block)];
    first = new (data) FreeBlock{first, block};
    usage_.pooled_bytes += block;
  }

  void release() {
    const detail::ForkGuard guard;
    const std::lock_guard lock(mutex_);
    shrink_to(0);
  }

  StorageUsage usage() {
    const detail::ForkGuard guard;
    const std::lock_guard lock(mutex_);
    return usage_;
  }

 private:
  struct FreeBlock {
    FreeBlock* next;
    std::size_t size;
  };

  FreeBlock* pop(std::size_t index) {
    FreeBlock* block = free_[index];
    if (block == nullptr) return nullptr;
    free_[index] = block->next;
    usage_.pooled_bytes -= block->size;
    return block;
  }

  // The largest go first.
  void shrink_to(std::size_t bytes) {
    for (std::size_t index = free_.size() - 1; usage_.pooled_bytes > bytes;) {
      if (FreeBlock* block = pop(index)) {
        system_free(block, block->size);
      } else {
        --index;
      }
    }
  }

  std::mutex mutex_;
  std::array<FreeBlock*, size_class(max_pooled_bytes) + 1> free_{};
  StorageUsage usage_;
};
static_assert(std::is_trivially_destructible_v<Pool>);

constinit Pool cpu_pool;

// Returns use(the context's pool).
template <class Use> auto with_pool(Context context, const Use& use) {
  static constexpr auto kinds = std::to_array<std::string_view>({"cpu", "pinned", "gpu"});
  detail::name_of(context.kind, kinds, "storage context kind");
  if (context.kind != Context::Kind::cpu)
    return use(detail::cuda::Device::open(context.device).pool(context.kind));
  if (context.device != 0)
    detail::invalid("storage context device is {}, expected 0 for the CPU", context.device);
  return use(cpu_pool);
}

}  // namespace

Storage::Storage(std::size_t size, Context context) : size_(size), context_(context) {
  with_pool(context, [&](auto& pool) {
    if (size > 0 && size <= max_block_bytes) data_ = pool.take(block_size(size));
  });
  if (data_ != nullptr || size == 0) return;
  detail::fail(Status::out_of_memory, "out of memory: cannot allocate {} bytes {}", size,
               context.kind == Context::Kind::gpu      ? fmt::format("on GPU {}", context.device)
               : context.kind == Context::Kind::pinned ? "of pinned memory"
                                                       : "on the CPU");
}

Storage::Storage(Storage&& other) noexcept
    : data_(std::exchange(other.data_, nullptr)),
      size_(std::exchange(other.size_, 0)),
      context_(other.context_) {}

Storage& Storage::operator=(Storage&& other) noexcept {
  Storage taken(std::move(other));
  std::swap(data_, taken.data_);
  std::swap(size_, taken.size_);
  std::swap(context_, taken.context_);
  return *this;
}

Storage::~Storage() {
  if (data_ != nullptr) with_pool(context_, [&](auto& pool) { pool.give_back(data_, block_size(size_)); });
}

StorageUsage Storage::usage(Context context) {
  return with_pool(context, [](auto& pool) { return pool.usage(); });
}

void Storage::release_pool(Context context) {
  if (context == Context{}) detail::ThreadScratch::release();
  if (context.kind == Context::Kind::gpu) detail::cuda::Device::open(context.device).release_scratch();
  with_pool(context, [](auto& pool) { pool.release(); });
}

}  // namespace primjit
