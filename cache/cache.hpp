#pragma once

#include <primjit/settings.hpp>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <string_view>
#include <unordered_map>

namespace primjit::detail {

// A map from bytes to values that are built once. Its levels have separate keys and counters, and
// share one budget, from which the least recently used entry goes first. Any threads may use it at
// once; keeping fork away from its lock is the caller's job.
class Cache {
 public:
  using Hash = std::uint64_t (*)(std::string_view);
  static constexpr std::size_t levels = 4;

  struct Built {
    std::shared_ptr<const void> value;
    std::size_t bytes = 0;
  };

  // The entries of a `favoured` level are passed over for as long as they take at most an eighth of the
  // budget.
  explicit Cache(std::size_t capacity, std::size_t favoured = levels);
  ~Cache();
  Cache(const Cache&) = delete;
  Cache& operator=(const Cache&) = delete;

  // The value of `key`, from build() if it is not kept. That runs outside the lock and may get other
  // keys. Threads that want the same key meanwhile share its result; if it throws, one of them builds
  // next. A value that exceeds the budget is returned but not kept. A hit allocates nothing.
  template <class T, class Build>
  std::shared_ptr<const T> get(std::size_t level, std::string_view key, const Build& build) {
    const auto call = [&build]() -> Built { return build(); };
    const auto erased = [](const void* context) { return (*static_cast<decltype(&call)>(context))(); };
    return std::static_pointer_cast<const T>(find_or_build(level, key, erased, &call));
  }

  std::size_t capacity() const;
  void set_capacity(std::size_t capacity);
  CacheCounters counters(std::size_t level) const;
  // Empties the cache. XXH3 is the default, and null brings it back; tests force collisions with another.
  void set_hash(Hash hash);

 private:
  using Value = std::shared_ptr<const void>;
  struct Entry;
  using Entries = std::list<Entry>;

  struct Key {
    std::uint64_t hash = 0;
    std::size_t level = 0;
    std::string_view bytes;

    bool operator==(const Key&) const = default;
  };
  struct HashOfKey {
    std::size_t operator()(const Key& key) const noexcept { return key.hash; }
  };

  Value find_or_build(std::size_t level, std::string_view key, Built (*build)(const void*),
                      const void* context);
  void settle(Entries::iterator entry, const Built* built);
  void shrink_to(std::size_t bytes, Entries& evicted);

  std::atomic<Hash> hash_;
  mutable std::mutex mutex_;
  std::size_t capacity_;
  std::size_t favoured_;
  std::size_t bytes_ = 0;
  Entries building_;
  Entries kept_;  // The most recently used first.
  std::unordered_map<Key, Entries::iterator, HashOfKey> index_;
  std::array<CacheCounters, levels> counters_{};
};

}  // namespace primjit::detail
