// A host that has loaded OpenMP.

#include <atomic>

#include "tests/dnnl/support.hpp"
#include "tests/support/child.hpp"

// What a compiler's -fopenmp would call.
extern "C" {
void omp_set_num_threads(int count);
// NOLINTNEXTLINE(readability-identifier-naming)
void GOMP_parallel(void (*body)(void*), void* context, unsigned threads, unsigned flags);
}

namespace drop_in {
namespace {

// In a process of its own, whose threads it can count.
void expect_in_new_process(bool (*holds)()) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(_exit(holds() ? 0 : 1), testing::ExitedWithCode(0), "");
}

void in_region(std::function<void()> body) {
  GOMP_parallel([](void* call) { (*static_cast<std::function<void()>*>(call))(); }, &body, 0, 0);
}

TEST(OpenMp, WorkRunsOnTheHostsThreadsAndTheirNumber) {
  expect_in_new_process([] {
    const int before = thread_count();
    omp_set_num_threads(1);
    bool holds = LargeProduct()() && thread_count() == before;
    omp_set_num_threads(6);
    holds = holds && LargeProduct()() && thread_count() == before + 5;
    in_region([] {});  // It would start five more, had those been the pool's.
    return holds && thread_count() == before + 5;
  });
}

TEST(OpenMp, CallsInsideARegionStayOnTheirThread) {
  expect_in_new_process([] {
    const int before = thread_count();
    omp_set_num_threads(4);
    const LargeProduct product;
    std::atomic<int> right = 0;
    in_region([&] { right += product() ? 1 : 0; });
    return right == 4 && thread_count() == before + 3;
  });
}

TEST(OpenMp, ForkedChildRunsOnThePool) {
  setenv("PRIMJIT_NUM_THREADS", "3", 1);
  omp_set_num_threads(4);
  const LargeProduct product;
  ASSERT_TRUE(product());
  EXPECT_TRUE(
      primjit::test::holds_in_child([&] { return product() && thread_count() > 1 && LargeProduct()(); }));
  EXPECT_TRUE(product());
}

TEST(OpenMp, ChildOfAHostThatForksBeforeItsFirstCallRunsToo) {
  expect_in_new_process([] {
    omp_set_num_threads(4);
    in_region([] {});
    return primjit::test::holds_in_child([] { return LargeProduct()(); });
  });
}

}  // namespace
}  // namespace drop_in
