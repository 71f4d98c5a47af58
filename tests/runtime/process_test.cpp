// Settings, the facts of the machine, and fork.

#include <gtest/gtest.h>
#include <sched.h>
#include <unistd.h>
#include <primjit/primjit.hpp>

#include <atomic>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <map>
#include <thread>

#include "runtime/cpu.hpp"
#include "runtime/environment.hpp"
#include "runtime/fork.hpp"
#include "tests/support/child.hpp"
#include "tests/support/fixtures.hpp"
#include "tests/support/folder.hpp"

namespace primjit::test {
namespace {

using Texts = std::map<std::string, std::string>;

// Runs `report` in a new process, where nothing has been read yet and only these variables are set. What
// it returns or throws must match `pattern`.
void expect_fresh(const Texts& variables, const std::function<std::string()>& report,
                  const std::string& pattern) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto run = [&] {
    for (const char* name :
         {"PRIMJIT_NUM_THREADS", "OMP_NUM_THREADS", "PRIMJIT_MAX_CPU_ISA", "PRIMJIT_CACHE_BYTES"})
      unsetenv(name);
    for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
    try {
      std::cerr << report();
    } catch (const Error& error) {
      std::cerr << error.what();
    }
    _exit(0);
  };
  EXPECT_EXIT(run(), testing::ExitedWithCode(0), pattern);
}

std::string threads() { return std::to_string(num_threads()); }
std::string isa() { return std::string(to_string(max_cpu_isa())); }
std::string capacity() { return std::to_string(cache_capacity()); }

TEST(Environment, GivesTheThreadCount) {
  expect_fresh({{"PRIMJIT_NUM_THREADS", "7"}, {"OMP_NUM_THREADS", "junk"}}, threads, "^7$");
  expect_fresh({{"PRIMJIT_NUM_THREADS", ""}, {"OMP_NUM_THREADS", " 5 ,2,1"}}, threads, "^5$");
  for (const std::string bad : {"0", "-2", "1025", "4x", "4,2", "99999999999999999999"}) {
    expect_fresh({{"PRIMJIT_NUM_THREADS", bad}}, threads, "PRIMJIT_NUM_THREADS is \"" + bad + "\", expected");
  }
  expect_fresh({{"OMP_NUM_THREADS", "many"}}, threads, "OMP_NUM_THREADS is \"many\"");
}

TEST(Environment, YieldsToTheFunctionsAndIsReadOnce) {
  const auto set_first = [] {
    set_num_threads(3);
    set_max_cpu_isa(Isa::baseline);
    set_cache_capacity(9);
    return threads() + isa() + capacity();
  };
  expect_fresh({{"PRIMJIT_NUM_THREADS", "?"}, {"PRIMJIT_MAX_CPU_ISA", "?"}, {"PRIMJIT_CACHE_BYTES", "?"}},
               set_first, "^3baseline9$");
  const auto change_later = [] {
    num_threads();
    setenv("PRIMJIT_NUM_THREADS", "6", 1);
    return threads();
  };
  expect_fresh({{"PRIMJIT_NUM_THREADS", "4"}}, change_later, "^4$");
}

TEST(Environment, WithoutVariablesTheAffinityMaskCounts) {
  const auto pinned = [] {
    cpu_set_t one{};
    CPU_SET(sched_getcpu(), &one);
    return sched_setaffinity(0, sizeof one, &one) == 0 ? threads() : "cannot pin";
  };
  expect_fresh({}, pinned, "^1$");
}

TEST(Environment, LimitsTheInstructionSetAndTheCache) {
  expect_fresh({{"PRIMJIT_MAX_CPU_ISA", "BaseLine"}}, isa, "^baseline$");
  expect_fresh({{"PRIMJIT_MAX_CPU_ISA", "AVX512"}}, isa, std::string(to_string(cpu_info().isa)));
  expect_fresh({{"PRIMJIT_MAX_CPU_ISA", "sse9"}}, isa, "PRIMJIT_MAX_CPU_ISA.*sse9.*avx2");
  expect_fresh({}, capacity, "^67108864$");
  expect_fresh({{"PRIMJIT_CACHE_BYTES", "0"}}, capacity, "^0$");
  expect_fresh({{"PRIMJIT_CACHE_BYTES", "-1"}}, capacity, "PRIMJIT_CACHE_BYTES is \"-1\"");
}

TEST(Settings, RefuseValuesOutOfRange) {
  EXPECT_TRUE(refuses([] { set_num_threads(0); }, {"thread count", "0", "1024"}));
  EXPECT_TRUE(refuses([] { set_num_threads(max_threads + 1); }, {"1025"}));
  EXPECT_TRUE(refuses([] { set_max_cpu_isa(static_cast<Isa>(7)); }, {"instruction set", "7"}));
}

TEST(Cpu, HasANameAndCachesEvenWhenSilent) {
  for (const CpuInfo& info : {cpu_info(), detail::with_safe_defaults({})}) {
    EXPECT_FALSE(info.name.empty());
    EXPECT_GE(info.l1_bytes, 16U * 1024);
    EXPECT_GT(info.l2_bytes, info.l1_bytes);
    EXPECT_GE(info.l3_bytes, info.l2_bytes);
  }
  EXPECT_EQ(detail::with_safe_defaults({.l1_bytes = 49152}).l1_bytes, 49152U);
}

std::optional<int> quota_with(const Texts& files) {
  const Folder root;
  for (const auto& [name, text] : files) root.write(name, std::string(text) + '\n');
  return detail::cgroup_cpu_quota(root.path("."));
}

TEST(Cpu, TakesTheTightestCgroupQuota) {
  const std::string groups = "proc/self/cgroup";
  EXPECT_EQ(quota_with({}), std::nullopt);
  EXPECT_EQ(quota_with({{groups, "0::/"}, {"sys/fs/cgroup/cpu.max", "max 100000"}}), std::nullopt);
  EXPECT_EQ(quota_with({{groups, "0::/a/b"},
                        {"sys/fs/cgroup/a/cpu.max", "250000 100000"},
                        {"sys/fs/cgroup/a/b/cpu.max", "800000 100000"}}),
            3);
  const auto version_1 = [&](const char* quota) {
    return quota_with({{groups, "5:cpuset:/other\n4:cpu,cpuacct:/not/mounted\n0::/"},
                       {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", quota},
                       {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000"}});
  };
  EXPECT_EQ(version_1("50000"), 1);
  EXPECT_EQ(version_1("-1"), std::nullopt);
}

TEST(ForkGuard, KeepsForksOutOfGuardedWorkWithoutStarvingThem) {
  std::atomic<int> inside = 0;
  const auto work = [&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      const detail::ForkGuard guard;
      ++inside;
      std::this_thread::sleep_for(std::chrono::microseconds(200));
      const Storage takes_a_nested_guard(100);
      --inside;
    }
  };
  const std::jthread a(work);
  const std::jthread b(work);
  for (int i = 0; i < 20; ++i) {
    while (inside == 0) std::this_thread::yield();
    ASSERT_TRUE(holds_in_child([&] { return inside == 0 && Storage(100).data() != nullptr; }));
  }
}

TEST(ForkGuard, LetsItsOwnThreadForkAndTheChildForkAgain) {
  const detail::ForkGuard guard;
  EXPECT_TRUE(holds_in_child([] { return holds_in_child([] { return Storage(1).data() != nullptr; }); }));
}

}  // namespace
}  // namespace primjit::test
