#include "cache/cache.hpp"

#include <gtest/gtest.h>

#include <atomic>
#include <random>
#include <stdexcept>
#include <thread>

#include "tests/support/allocations.hpp"

namespace primjit::test {
namespace {

using detail::Cache;

// So large that the cache's own bytes for a few entries do not add up to another.
constexpr std::size_t unit = 10'000;
constexpr std::size_t room_for(std::size_t entries) { return entries * unit + unit / 2; }

Cache::Built number(int value, std::size_t bytes = unit) { return {std::make_shared<int>(value), bytes}; }

// The value kept for `key`, or else `fresh`, which is then kept.
int get(Cache& cache, std::string_view key, int fresh, std::size_t level = 0) {
  return *cache.get<int>(level, key, [&] { return number(fresh); });
}

TEST(Cache, TellsKeysAndLevelsApartEvenWithAConstantHash) {
  using namespace std::string_view_literals;
  Cache cache(room_for(100));
  const std::array keys{""sv, "a"sv, "a\0"sv, "a\0b"sv, "a\0c"sv};
  for (const Cache::Hash hash :
       {Cache::Hash([](std::string_view) { return std::uint64_t{7}; }), Cache::Hash()}) {
    cache.set_hash(hash);
    EXPECT_EQ(cache.counters(0).entries, 0U);
    for (const bool again : {false, true}) {
      int value = 0;
      for (std::size_t level = 0; level < Cache::levels; ++level) {
        for (const std::string_view key : keys) {
          ++value;
          EXPECT_EQ(get(cache, key, again ? -1 : value, level), value);
        }
      }
    }
  }
  EXPECT_EQ(cache.counters(2).hits, 2 * keys.size());
  EXPECT_EQ(cache.counters(2).misses, 2 * keys.size());
}

TEST(Cache, EvictsTheLeastRecentlyUsedOfAnyLevel) {
  Cache cache(room_for(2));
  get(cache, "a", 1, 0);
  const auto held = cache.get<int>(1, "b", [] { return number(2); });
  get(cache, "a", -1, 0);
  get(cache, "c", 3, 2);
  EXPECT_EQ(cache.counters(1).evictions, 1U);
  EXPECT_EQ(cache.counters(1).bytes, 0U);
  EXPECT_EQ(*held, 2);
  EXPECT_EQ(held.use_count(), 1);
  EXPECT_EQ(get(cache, "a", -1, 0), 1);

  cache.set_capacity(room_for(1));
  EXPECT_EQ(cache.capacity(), room_for(1));
  EXPECT_EQ(cache.counters(2).entries, 0U);
  EXPECT_EQ(get(cache, "a", -1, 0), 1);
}

TEST(Cache, KeepsAFavouredLevelUpToAnEighthOfItsBudget) {
  Cache cache(room_for(20), 2);
  for (const char* key : {"a", "b", "c", "d"}) get(cache, key, 1, 2);
  for (int i = 0; i < 100; ++i) get(cache, std::to_string(i), i);
  EXPECT_EQ(cache.counters(2).entries, 2U);
  EXPECT_EQ(get(cache, "d", -1, 2), 1);
  cache.set_capacity(0);
  EXPECT_EQ(cache.counters(2).entries, 0U);
}

TEST(Cache, CountsKeysAndItsOwnBytes) {
  Cache cache(unit);
  for (int i = 0; i < 1000; ++i) cache.get<int>(0, std::to_string(i), [&] { return number(i, 0); });
  EXPECT_LT(cache.counters(0).entries, unit / 100);
  EXPECT_LE(cache.counters(0).bytes, unit);
  cache.get<int>(1, std::string(unit, 'k'), [] { return number(0, 0); });
  EXPECT_EQ(cache.counters(1).entries, 0U);
}

TEST(Cache, ReturnsWhatIsTooLargeWithoutKeepingItOrEvicting) {
  Cache cache(room_for(1));
  get(cache, "small", 1);
  for (const int value : {2, 3})
    EXPECT_EQ(*cache.get<int>(0, "large", [&] { return number(value, SIZE_MAX); }), value);
  EXPECT_EQ(get(cache, "small", -1), 1);
  cache.set_capacity(0);
  EXPECT_EQ(get(cache, "small", 4), 4);
  EXPECT_EQ(get(cache, "small", 5), 5);
}

TEST(Cache, LetsBuildsAndDestructorsUseIt) {
  Cache cache(room_for(2));
  int destroyed = 0;
  const auto build = [&] {
    const auto destroy = [&](const int* value) {
      destroyed += cache.capacity() > 0;
      delete value;
    };
    return Cache::Built{std::shared_ptr<const int>(new int(get(cache, "inner", 1, 1) + 1), destroy), unit};
  };
  EXPECT_EQ(*cache.get<int>(0, "outer", build), 2);
  get(cache, "a", 0);
  get(cache, "b", 0);
  EXPECT_EQ(destroyed, 1);
  cache.get<int>(0, "outer", build);
  cache.set_capacity(1);
  EXPECT_EQ(destroyed, 2);
}

TEST(Cache, AllocatesNothingOnAHit) {
  if (!allocation_count()) GTEST_SKIP() << "a sanitizer has the allocator";
  Cache cache(room_for(1));
  const std::string key(1000, 'k');
  get(cache, key, 1);
  const auto before = allocation_count();
  const int value = get(cache, key, -1);
  EXPECT_EQ(allocation_count(), before);
  EXPECT_EQ(value, 1);
}

template <class Body> void on_threads(int count, const Body& body) {
  std::vector<std::jthread> threads;
  for (int i = 0; i < count; ++i) threads.emplace_back(body, i);
}

TEST(Cache, BuildsOnceForAllWhoWaitAndForgetsAFailure) {
  constexpr int threads = 6;
  Cache cache(room_for(1));
  std::atomic<int> arrived = 0;
  std::atomic<int> builds = 0;
  std::atomic<int> failures = 0;
  const auto build = [&] {
    const int attempt = ++builds;
    while (arrived < threads) std::this_thread::yield();
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    if (attempt == 1) throw std::runtime_error("the first build fails");
    return number(attempt);
  };
  on_threads(threads, [&](int) {
    ++arrived;
    try {
      EXPECT_EQ(*cache.get<int>(0, "key", build), 2);
    } catch (const std::runtime_error&) {
      ++failures;
    }
  });
  EXPECT_EQ(builds, 2);
  EXPECT_EQ(failures, 1);
  EXPECT_EQ(cache.counters(0).hits, threads - 2U);
}

TEST(Cache, StaysConsistentUnderRandomUseFromThreads) {
  constexpr int threads = 4;
  constexpr int rounds = 5000;
  Cache cache(room_for(8));
  on_threads(threads, [&](int seed) {
    std::mt19937 random(seed);
    for (int i = 0; i < rounds; ++i) {
      const auto key = static_cast<int>(random() % 20);
      ASSERT_EQ(get(cache, std::to_string(key), key), key);
      if (i % 100 == 0) cache.set_capacity(room_for(random() % 9));
    }
  });
  const CacheCounters counters = cache.counters(0);
  EXPECT_EQ(counters.hits + counters.misses, std::uint64_t{threads} * rounds);
  EXPECT_LE(counters.bytes, cache.capacity());
  EXPECT_EQ(counters.bytes / unit, counters.entries);
}

}  // namespace
}  // namespace primjit::test
