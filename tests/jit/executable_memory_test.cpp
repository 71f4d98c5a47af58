#include "jit/executable_memory.hpp"

#include <gtest/gtest.h>

#include <cstring>
#include <memory>
#include <set>
#include <thread>
#include <vector>

#include "primitives/drivers/driver.hpp"
#include "primitives/process_cache.hpp"

namespace primjit::detail {
namespace {

using Function = int (*)();

// mov eax, value; ret, after `padding` bytes.
std::unique_ptr<Code> returning(int value, std::size_t padding = 0) {
  std::vector<std::uint8_t> bytes(padding);
  bytes.insert(bytes.end(), {0xb8, 0, 0, 0, 0, 0xc3});
  std::memcpy(&bytes[padding + 1], &value, sizeof value);
  return std::make_unique<Code>(bytes, padding);
}

TEST(ExecutableMemory, ReusesOnlyThePagesOfDeadCode) {
  const auto kept = returning(-1);
  std::set<Function> places;
  for (int i = 0; i < 1000; ++i) {
    const auto code = returning(i);
    ASSERT_EQ(code->entry<Function>()(), i);
    places.insert(code->entry<Function>());
  }
  EXPECT_LE(places.size(), 32U);  // Pages are opened in batches of 16.
  EXPECT_EQ(kept->entry<Function>()(), -1);
}

TEST(ExecutableMemory, AnotherThreadMayRunCodeThatAwaitsItsSeal) {
  std::vector<std::unique_ptr<Code>> codes;
  std::vector<Function> entries;
  seal_together([&] {
    for (int i = 0; i < 40; ++i) {
      entries.push_back(codes.emplace_back(returning(i))->entry<Function>());
      if (i % 7 == 0) returning(-1);
      if (i == 9) std::thread([&] { EXPECT_EQ(codes[9]->entry<Function>()(), 9); }).join();
    }
  });
  for (int i = 0; i < 40; ++i) EXPECT_EQ(entries[i](), i);
}

TEST(ExecutableMemory, ACachedDriverRunsWhileItsBuilderHasYetToSeal) {
  struct Caller : Driver {
    void run(const Frame& frame) const override { *static_cast<int*>(frame.slots[0]) = entry(); }
    std::size_t bytes() const override { return code->size(); }

    std::unique_ptr<Code> code = returning(42);
    Function entry = code->entry<Function>();
  };
  int builds = 0;
  const auto driver = [&] {
    return cached<Driver>(CacheLevel::kernels, "a driver that returns 42", [&] {
      ++builds;
      return Cache::Built{std::shared_ptr<const Driver>(std::make_shared<Caller>()), 1};
    });
  };
  int result = 0;
  void* slot = &result;
  seal_together([&] {
    driver();
    std::thread([&] { driver()->run({.slots = &slot}); }).join();
  });
  EXPECT_EQ(builds, 1);
  EXPECT_EQ(result, 42);
}

TEST(ExecutableMemory, HoldsCodeLargerThanAnArena) {
  EXPECT_EQ(returning(7, 3 << 20)->entry<Function>()(), 7);
}

}  // namespace
}  // namespace primjit::detail
