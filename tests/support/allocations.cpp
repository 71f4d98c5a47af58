#include "tests/support/allocations.hpp"

#include <atomic>
#include <cstddef>

#ifdef __has_feature
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define PRIMJIT_TEST_SANITIZED
#endif
#endif

#if defined(PRIMJIT_TEST_SANITIZED) || defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__) || \
    !defined(__GLIBC__)

std::optional<std::int64_t> primjit::test::allocation_count() { return std::nullopt; }

#else

namespace {
std::atomic<std::int64_t> calls;

void* counted(void* block) {
  calls.fetch_add(1, std::memory_order_relaxed);
  return block;
}
}  // namespace

std::optional<std::int64_t> primjit::test::allocation_count() { return calls.load(); }

// Every form of operator new ends in one of these.
extern "C" {
// NOLINTBEGIN(readability-identifier-naming)
void* __libc_malloc(std::size_t size);
void* __libc_calloc(std::size_t count, std::size_t size);
void* __libc_realloc(void* block, std::size_t size);
void* __libc_memalign(std::size_t alignment, std::size_t size);
// NOLINTEND(readability-identifier-naming)

void* malloc(std::size_t size) noexcept { return counted(__libc_malloc(size)); }
void* calloc(std::size_t count, std::size_t size) noexcept { return counted(__libc_calloc(count, size)); }
void* realloc(void* block, std::size_t size) noexcept { return counted(__libc_realloc(block, size)); }
void* aligned_alloc(std::size_t alignment, std::size_t size) noexcept {
  return counted(__libc_memalign(alignment, size));
}
}

#endif
