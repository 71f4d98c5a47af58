// Fails each call that reaches the disk, or kills the process at it.

#include <csignal>

#include "cache/disk_cache.hpp"
#include "primitives/tuning/file.hpp"
#include "tests/faults/sweep.hpp"
#include "tests/support/child.hpp"
#include "tests/support/folder.hpp"

namespace primjit::test {
namespace {

using namespace detail;

class StoredFile : public testing::Test {
 protected:
  static void expect_survival(const Job& job) {
    for (const Effect effect : {Effect::fails_once, Effect::keeps_failing}) {
      EXPECT_GT(sweep(job, Resource::disk, effect), 4);
      EXPECT_GT(sweep(job, Resource::allocation, effect), 4);
    }
    std::int64_t kills = 0;
    for (job.undo(); is_killed(job, kills); job.undo()) {
      ASSERT_TRUE(job.is_unharmed()) << "killed at call " << kills;
      job.act();
      ASSERT_TRUE(job.is_done()) << "killed at call " << kills;
      ++kills;
    }
    EXPECT_GT(counted(kills, "kills"), 4);
  }

  std::int64_t files_in(const std::string& name) const {
    return std::distance(std::filesystem::directory_iterator(folder.path(name)), {});
  }

  const Folder folder;

 private:
  static bool is_killed(const Job& job, std::int64_t number) {
    const int status = status_of_child([&] {
      const Fault fault(Resource::disk, number, Effect::kills);
      job.act();
      return true;
    });
    EXPECT_TRUE(status == 0 || status == SIGKILL) << status;
    return status == SIGKILL;
  }
};

TEST_F(StoredFile, ATuningFileKeepsAllThatItHad) {
  const std::string path = folder.path("tuned/file.json");
  const TuningEntry earlier{"--matmul 1x2:2x3", "a CPU", "avx2", 2, "x64:dot:avx2:1x3"};
  const TuningEntry later{"--softmax 4x5", "a CPU", "avx2", 2, "llvm:loops:x86-64"};
  merge_into_tuning_file(path, &earlier);
  const std::string before = folder.read("tuned/file.json");
  merge_into_tuning_file(path, &later);
  const std::string after = folder.read("tuned/file.json");
  ASSERT_EQ(read_tuning_file(path).size(), 2U);
  expect_survival({[&] { merge_into_tuning_file(path, &later); },
                   [&] { return folder.read("tuned/file.json") == after && files_in("tuned") == 1; },
                   [&] { folder.write("tuned/file.json", before); },
                   [&] { return folder.read("tuned/file.json") == before; }});
}

TEST_F(StoredFile, ATuningFileThatCannotBeLoadedChangesNothing) {
  const std::string path = folder.path("file.json");
  const TuningEntry entry{"--matmul 1x2:2x3", "a CPU", "avx2", 2, "x64:dot:avx2:1x3"};
  merge_into_tuning_file(path, &entry);
  const Job job{[&] { set_tuning_file(path); }, [&] { return tuning_file() == path; },
                [] { set_tuning_file(""); }, [] { return tuning_file().empty(); }};
  for (const Effect effect : {Effect::fails_once, Effect::keeps_failing}) {
    EXPECT_GT(sweep(job, Resource::disk, effect), 1);
    EXPECT_GT(sweep(job, Resource::allocation, effect), 10);
  }
}

TEST_F(StoredFile, TheDiskCacheKeepsItsEntriesAndGivesNoBrokenOne) {
  const std::string value(20'000, 'v');
  std::string got;
  const auto get = [&](const char* key, const std::string& fresh) {
    return DiskCache(folder.path("cache"), 1 << 20).get([&] { return key; }, [&] { return fresh; });
  };
  const auto restart = [&] {
    std::filesystem::remove_all(folder.path("cache"));
    get("earlier", "kept");
    got = std::string(100, ' ');
  };
  const auto is_whole = [&] { return get("earlier", "lost") == "kept" && get("later", value) == value; };
  restart();
  expect_survival(
      {[&] { got = get("later", value); }, [&] { return got == value && is_whole(); }, restart, is_whole});
}

}  // namespace
}  // namespace primjit::test
