#include <unistd.h>

#include <atomic>
#include <random>
#include <thread>

#include "tests/support/allocations.hpp"
#include "tests/support/child.hpp"
#include "tests/support/fixtures.hpp"
#include "tests/support/mappings.hpp"
#include "tests/support/samples.hpp"
#include "tests/support/shapes.hpp"

namespace primjit::test {
namespace {

using PrimitiveProcess = SettingsTest;

const Problem layer{
    convolution({.src = {1, 32, 20, 20}, .outputs = 48, .kernel = {3, 3}, .padding = {1, 1}})};

bool solves(const Problem& problem) { return Solved(problem).faults(Primitive(describe(problem))).empty(); }

TEST_F(PrimitiveProcess, ForkedChildGoesOnWorking) {
  if (!threads_after_fork) GTEST_SKIP() << "ThreadSanitizer allows no new threads after fork";
  ASSERT_TRUE(solves(layer));
  const Solved solved(layer);
  for (const PrimitiveDesc& desc : candidates(describe(layer))) {
    if (!is_judged_by_reference(desc, layer)) continue;
    const Primitive primitive(desc);
    EXPECT_EQ(solved.faults(primitive), "");
    EXPECT_TRUE(holds_in_child([&] { return solved.faults(primitive).empty(); })) << desc.impl_info_str();
  }
  EXPECT_TRUE(holds_in_child([] { return solves(layer) && solves({matmul(91, 200, 93)}); }));
  EXPECT_TRUE(solves({matmul(92, 200, 94)}));
  EXPECT_TRUE(solves(layer));
}

TEST_F(PrimitiveProcess, ForkedChildGoesOnCompilingWithoutTheX64Generators) {
  if (!threads_after_fork) GTEST_SKIP() << "ThreadSanitizer allows no new threads after fork";
  set_max_cpu_isa(Isa::baseline);
  ASSERT_TRUE(solves({matmul(31, 200, 93)}));
  EXPECT_TRUE(holds_in_child([] { return solves({matmul(31, 200, 93)}) && solves({matmul(32, 90, 7)}); }));
}

TEST_F(PrimitiveProcess, ForkInheritsNoLockFromBusyThreads) {
  if (!allocation_count()) GTEST_SKIP() << "a sanitizer's allocator may be locked in the child";
  set_cache_capacity(0);
  const Primitive primitive(describe(layer));
  const Call call(primitive.desc(), make_inputs(layer));
  const std::jthread busy([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) Primitive(describe(layer)).execute(stream, call.args());
  });
  for (int round = 0; round < 20; ++round) {
    ASSERT_TRUE(holds_in_child([] { return solves({matmul(60, 200, 90)}); }));
  }
}

TEST_F(PrimitiveProcess, ManyThreadsCreateExecuteAndEvictWhileOneForks) {
  std::vector<Problem> problems = problems_on({2, 6, 4, 5}, tagged("axb"));
  problems.push_back(layer);
  const std::vector<Solved> solutions(problems.begin(), problems.end());
  std::atomic<int> runs = 0;
  std::atomic<int> wrong = 0;
  const auto run_some = [&](unsigned seed, auto goes_on) {
    for (std::minstd_rand random(seed); goes_on(); ++runs) {
      const std::size_t i = random() % problems.size();
      PrimitiveDesc desc = describe(problems[i]);
      if (random() % 8 == 0) desc.next_impl();
      const Primitive primitive(desc);
      if (random() % 4 == 0) set_cache_capacity(random() % 3 * (256 << 10));
      if (random() % 16 == 0) Storage::release_pool();
      wrong += solutions[i].faults(primitive).empty() ? 0 : 1;
    }
  };
  {
    std::vector<std::jthread> threads;
    for (unsigned seed = 1; seed <= 8; ++seed) {
      threads.emplace_back(
          [&, seed](const std::stop_token& stop) { run_some(seed, [&] { return !stop.stop_requested(); }); });
    }
    for (unsigned round = 0; round < 10 || runs < 1000; ++round) {
      const auto run_five = [&] {
        run_some(100 + round, [left = 5]() mutable { return --left >= 0; });
        return wrong == 0;
      };
      // A sanitizer's allocator may be locked in a child.
      ASSERT_TRUE(allocation_count() ? holds_in_child(run_five) : run_five());
    }
  }
  EXPECT_EQ(wrong, 0);
  EXPECT_GT(cache_stats().kernels.evictions, 0U);
}

// Exits with 0 if the interpreter takes over and the reason is given.
[[noreturn]] void run_without_executable_memory() {
  if (!forbid_executable_memory()) _exit(2);
  const Problem problem{matmul(5, 7, 19), {.post_ops = {relu()}}};
  const PrimitiveDesc desc = describe(problem);
  for (const Declined& declined : desc.declined())
    std::cerr << declined.name << ": " << declined.reason << '\n';
  const bool generates = has_backend("x64") || has_backend("llvm");
  _exit(desc.impl_info_str() == "ref:interpreter" && !generates && solves(problem) ? 0 : 1);
}

TEST_F(PrimitiveProcess, InterpreterRunsWhereMemoryMayNotBeExecutable) {
  if (max_cpu_isa() < Isa::avx2) GTEST_SKIP() << "avx2 is not available";
  // This style starts the program anew, so the library has not yet seen that it may generate code.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  if (!holds_in_child(forbid_executable_memory)) GTEST_SKIP() << "seccomp is not available";
  EXPECT_EXIT(run_without_executable_memory(), testing::ExitedWithCode(0), "x64:.*execut");
}

TEST_F(PrimitiveProcess, NoPageIsWritableAndExecutable) {
  set_cache_capacity(0);
  std::atomic<int> made = 0;
  const std::jthread generating([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); ++made) const Primitive primitive({matmul(9, 9, 1 + made % 90), cpu});
  });
  for (int looks = 0; looks < 200 || made < 200; ++looks) {
    const Mappings mappings = read_mappings();
    ASSERT_GT(mappings.executable_bytes, 0U);
    ASSERT_EQ(mappings.writable_and_executable, 0);
  }
}

// After the first tenth of so many distinct shapes, the rest take no more memory than the cache may hold.
void expect_bounded_memory(int shapes, std::size_t capacity) {
  set_cache_capacity(capacity);
  expect_memory_to_level_off(shapes, capacity, [&](int m, int k, int n) {
    const Primitive primitive({matmul(m, k, n), Engine::cpu()});
    const CacheStats stats = cache_stats();
    ASSERT_LE(stats.descriptors.bytes + stats.primitives.bytes + stats.kernels.bytes, capacity);
  });
}

TEST_F(PrimitiveProcess, LargeNumberOfShapesTakesBoundedMemory) { expect_bounded_memory(100'000, 2 << 20); }

TEST_F(PrimitiveProcess, LargeNumberOfShapesTakesBoundedMemoryWithoutTheX64Generators) {
  set_max_cpu_isa(Isa::baseline);
  expect_bounded_memory(500, 256 << 10);
}

}  // namespace
}  // namespace primjit::test
