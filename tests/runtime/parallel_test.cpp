#include "runtime/parallel.hpp"

#include <gtest/gtest.h>

#include <atomic>
#include <chrono>
#include <thread>
#include <vector>

namespace primjit::detail {
namespace {

TEST(ParallelFor, RunsEachTaskOnceAndGivesNoWorkerTwoAtATime) {
  for (const int threads : {1, 2, 3, 8, 130}) {
    for (const int tasks : {0, 1, 2, 7, 1000}) {
      std::vector<std::atomic<int>> runs(tasks);
      std::vector<std::atomic<int>> inside(threads);
      std::atomic<int> clashes = 0;
      parallel_for(nullptr, threads, tasks, [&](std::int64_t task, int worker) {
        clashes += inside.at(worker)++;
        ++runs.at(task);
        --inside[worker];
      });
      EXPECT_EQ(clashes, 0);
      for (const std::atomic<int>& count : runs)
        ASSERT_EQ(count, 1) << threads << " threads, " << tasks << " tasks";
    }
  }
}

TEST(ParallelFor, WakesAWorkerThatHasGoneToSleep) {
  for (int round = 0; round < 3; ++round) {
    std::atomic<int> arrived = 0;
    std::atomic<int> met = 0;
    parallel_for(nullptr, 2, 2, [&](std::int64_t, int) {
      ++arrived;
      const auto give_up = std::chrono::steady_clock::now() + std::chrono::seconds(60);
      while (arrived < 2 && std::chrono::steady_clock::now() < give_up) std::this_thread::yield();
      met += arrived == 2 ? 1 : 0;
    });
    ASSERT_EQ(met, 2);
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

TEST(ParallelFor, RunsInlineWhileThePoolIsBusy) {
  std::atomic<int> runs = 0;
  parallel_for(nullptr, 2, 4, [&](std::int64_t, int) {
    const auto outer = std::this_thread::get_id();
    parallel_for(nullptr, 2, 5,
                 [&](std::int64_t, int) { runs += std::this_thread::get_id() == outer ? 1 : 0; });
  });
  EXPECT_EQ(runs, 20);
}

}  // namespace
}  // namespace primjit::detail
