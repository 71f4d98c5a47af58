#include "jit/executable_memory.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstring>
#include <mutex>
#include <system_error>
#include <utility>
#include <vector>

#include "runtime/arithmetic.hpp"
#include "runtime/fail.hpp"
#include "runtime/fork.hpp"

namespace primjit::detail {
namespace {

constexpr std::size_t page_size = 4096;
constexpr std::size_t arena_pages = 256;
constexpr std::size_t batch_pages = 16;

constexpr int untried = -1;
std::atomic<int> sealing_error = untried;  // 0 once a page has been sealed, or the errno that forbade it.

std::string describe(int error) { return std::generic_category().message(error); }

// Private mappings, handed out in runs of writable pages. A dead page stays sealed until it is needed
// again, so that an arena remains a few mappings for the kernel however its pages come and go.
class Arenas {
 public:
  std::uint8_t* write(std::span<const std::uint8_t> bytes, std::size_t pages) {
    const ForkGuard guard;
    const std::scoped_lock lock(mutex_);
    if (open_pages_ < pages) open(pages);
    unsealed_.emplace_back(open_, pages * page_size);
    std::memcpy(open_, bytes.data(), bytes.size());
    open_pages_ -= pages;
    return std::exchange(open_, open_ + pages * page_size);
  }

  // All that any thread has written. Returns 0, or the errno.
  int seal() {
    const ForkGuard guard;
    const std::scoped_lock lock(mutex_);
    while (!unsealed_.empty()) {
      auto first = unsealed_.end() - 1;
      std::size_t bytes = first->size();
      for (; first != unsealed_.begin() && first[-1].data() + first[-1].size() == first->data(); --first)
        bytes += first[-1].size();
      if (mprotect(first->data(), bytes, PROT_READ | PROT_EXEC) != 0) return errno;
      unsealed_.erase(first, unsealed_.end());
      sealing_error = 0;
    }
    return 0;
  }

  void give_back(std::uint8_t* run, std::size_t pages) {
    madvise(run, pages * page_size, MADV_DONTNEED);
    const ForkGuard guard;
    const std::scoped_lock lock(mutex_);
    std::erase_if(unsealed_, [&](std::span<std::uint8_t> each) { return each.data() == run; });
    mark_free(run, pages);
  }

 private:
  struct Arena {
    std::uint8_t* base = nullptr;
    std::vector<bool> used;
    std::size_t free_pages = 0;
  };

  void mark_free(const std::uint8_t* run, std::size_t pages) {
    for (Arena& arena : arenas_) {
      if (run < arena.base || run >= arena.base + arena.used.size() * page_size) continue;
      std::fill_n(arena.used.begin() + (run - arena.base) / std::ptrdiff_t{page_size}, pages, false);
      arena.free_pages += pages;
    }
  }

  // System calls and page faults cost as much as generating a kernel, so a batch of pages shares them.
  void open(std::size_t pages) {
    mark_free(open_, std::exchange(open_pages_, 0));
    if (!std::ranges::any_of(arenas_, [&](Arena& arena) { return reserve(arena, pages); }))
      reserve(add_arena(pages), pages);
    if (mprotect(open_, open_pages_ * page_size, PROT_READ | PROT_WRITE) != 0) {
      const int error = errno;
      mark_free(open_, std::exchange(open_pages_, 0));
      fail(Status::out_of_memory, "cannot open pages for generated code: {}", describe(error));
    }
    madvise(open_, open_pages_ * page_size, MADV_POPULATE_WRITE);
  }

  bool reserve(Arena& arena, std::size_t pages) {
    if (arena.free_pages < pages) return false;
    const auto run = std::search_n(arena.used.begin(), arena.used.end(), pages, false);
    if (run == arena.used.end()) return false;
    open_ = arena.base + (run - arena.used.begin()) * page_size;
    open_pages_ =
        std::min<std::size_t>(std::find(run, arena.used.end(), true) - run, std::max(pages, batch_pages));
    std::fill_n(run, open_pages_, true);
    arena.free_pages -= open_pages_;
    return true;
  }

  Arena& add_arena(std::size_t pages) {
    const std::size_t size = std::max(pages, arena_pages);
    Arena& arena = arenas_.emplace_back(Arena{.used = std::vector<bool>(size), .free_pages = size});
    void* base = mmap(nullptr, size * page_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (base == MAP_FAILED) {
      const int error = errno;
      arenas_.pop_back();
      fail(Status::out_of_memory, "cannot map {} bytes for generated code: {}", size * page_size,
           describe(error));
    }
    arena.base = static_cast<std::uint8_t*>(base);
    return arena;
  }

  std::mutex mutex_;
  std::vector<Arena> arenas_;
  std::uint8_t* open_ = nullptr;  // Writable pages that have not been handed out.
  std::size_t open_pages_ = 0;
  std::vector<std::span<std::uint8_t>> unsealed_;
};

// Never destroyed, since a static primitive may outlive any other static object.
Arenas& arenas() {
  const ForkGuard guard;
  static auto* const instance = new Arenas;
  return *instance;
}

void seal() {
  const int error = arenas().seal();
  if (error == 0) return;
  if (error == ENOMEM) fail(Status::out_of_memory, "cannot seal generated code: {}", describe(error));
  sealing_error = error;
  fail(Status::runtime_error, "{}; a new primitive descriptor will avoid generated code",
       executable_memory_denial());
}

// Inside seal_together, whether this thread has asked for an entry.
thread_local bool* owes_seal = nullptr;

}  // namespace

Code::Code(std::span<const std::uint8_t> bytes, std::size_t entry)
    : size_(round_up(std::ssize(bytes), page_size)),
      entry_(entry),
      end_(bytes.size()),
      pages_(arenas().write(bytes, size_ / page_size)) {}

void require_sealed_code() {
  if (owes_seal != nullptr) {
    *owes_seal = true;
  } else {
    seal();
  }
}

std::uint8_t* Code::sealed_pages() const {
  require_sealed_code();
  return pages_;
}

void seal_together(const std::function<void()>& make) {
  bool owes = false;
  bool* const outer = std::exchange(owes_seal, &owes);
  try {
    make();
  } catch (...) {
    owes_seal = outer;
    throw;
  }
  owes_seal = outer;
  if (owes) seal();
}

Code::~Code() { arenas().give_back(pages_, size_ / page_size); }

std::string executable_memory_denial() {
  if (sealing_error == untried) {
    try {
      const Code trial(std::array<std::uint8_t, 1>{}, 0);
      seal();
    } catch (const Error&) {
      if (sealing_error == untried) throw;
    }
  }
  const int error = sealing_error;
  return error == 0 ? "" : fmt::format("this process may not make memory executable ({})", describe(error));
}

bool executable_memory_denied() { return sealing_error > 0; }

}  // namespace primjit::detail
