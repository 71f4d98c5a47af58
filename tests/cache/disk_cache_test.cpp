#include "cache/disk_cache.hpp"

#include <fmt/format.h>
#include <gtest/gtest.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <chrono>
#include <filesystem>
#include <fstream>
#include <map>
#include <random>
#include <sstream>
#include <thread>

#include "tests/support/child.hpp"
#include "tests/support/fixtures.hpp"
#include "tests/support/folder.hpp"

namespace primjit::test {
namespace {

namespace fs = std::filesystem;
using detail::DiskCache;

constexpr std::size_t capacity = 1 << 20;
constexpr uid_t nobody = 65534;

// The value kept for `key`, or else `fresh`, which is then kept.
std::string get(DiskCache& cache, const std::string& key, const std::string& fresh) {
  return cache.get([&] { return key; }, [&] { return fresh; });
}

std::string read(const fs::path& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

void write(const fs::path& path, const std::string& text) {
  std::ofstream(path) << text;
  fs::permissions(path, fs::perms::owner_read | fs::perms::owner_write);
}

class Disk : public testing::Test {
 protected:
  std::vector<fs::path> files() const { return {fs::directory_iterator(folder), {}}; }

  std::size_t bytes() const {
    std::size_t sum = 0;
    for (const fs::path& file : files()) sum += fs::file_size(file);
    return sum;
  }

  const Folder temporary;
  const fs::path root = temporary.path("root");
  const fs::path folder = root / "nested" / "cache";
  DiskCache cache{folder, capacity};
};

TEST_F(Disk, KeepsAnyBytesForALaterProcessInAPrivateFolder) {
  using namespace std::string_literals;
  const std::map<std::string, std::string> entries = {
      {"", "a"}, {"a", ""}, {"a\0"s, "\0\r\n\xff"s}, {"../../a", "b"}};
  EXPECT_TRUE(holds_in_child([&] {
    umask(0);
    return std::ranges::all_of(entries,
                               [&](const auto& e) { return get(cache, e.first, e.second) == e.second; });
  }));
  for (const auto& [key, value] : entries) EXPECT_EQ(get(cache, key, "rebuilt"), value);
  EXPECT_EQ(cache.counters().hits, 4U);
  EXPECT_EQ(cache.counters().misses, 0U);
  EXPECT_EQ(cache.obstacle(), "");
  EXPECT_EQ(fs::status(folder).permissions(), fs::perms(0700));
  EXPECT_EQ(fs::status(root).permissions(), fs::perms(0700));
  ASSERT_EQ(files().size(), 4U);
  EXPECT_EQ(fs::status(files()[0]).permissions(), fs::perms(0600));
}

TEST_F(Disk, WithoutADirectoryOnlyBuilds) {
  cache.set_directory("");
  EXPECT_EQ(
      cache.get([]() -> std::string { throw std::logic_error("no key is needed"); }, [] { return "a"; }),
      "a");
  EXPECT_EQ(cache.directory() + cache.obstacle(), "");
  cache.set_directory("relative");
  EXPECT_EQ(cache.directory(), fs::current_path() / "relative");
  EXPECT_TRUE(refuses([&] { cache.set_directory(std::string("a\0b", 3)); }, {"null character"}));
}

TEST_F(Disk, RebuildsAndRepairsADamagedEntry) {
  get(cache, "other key", "other value");
  const std::string other = read(files()[0]);
  fs::remove(files()[0]);
  get(cache, "the key", "line\nof code");
  const fs::path file = files()[0];
  const std::string good = read(file);

  std::vector<std::string> damaged = {other,
                                      good + '\n',
                                      good + good,
                                      "\xef\xbb\xbf" + good,
                                      std::string(good.size(), '\0'),
                                      std::string(2 * capacity, 'x'),
                                      std::string(good).insert(good.find('\n'), "\r")};
  for (std::size_t i = 0; i < good.size(); ++i) {
    damaged.push_back(good.substr(0, i));
    damaged.emplace_back(good)[i] ^= 1;
  }
  for (const std::string& bytes : damaged) {
    write(file, bytes);
    ASSERT_EQ(get(cache, "the key", "rebuilt"), "rebuilt") << bytes.substr(0, 200);
    ASSERT_EQ(get(cache, "the key", "again"), "rebuilt");
  }
}

TEST_F(Disk, TrustsOnlyARegularFileThatOthersCannotWrite) {
  get(cache, "key", "value");
  const fs::path file = files()[0];
  const fs::path outside = root / "outside";
  fs::copy_file(file, outside);
  const std::string good = read(outside);

  fs::permissions(file, fs::perms(0666));
  EXPECT_EQ(get(cache, "key", "open"), "open");
  fs::remove(file);
  fs::create_symlink(outside, file);
  EXPECT_EQ(get(cache, "key", "link"), "link");
  EXPECT_EQ(read(outside), good);
  fs::remove(file);
  ASSERT_EQ(mkfifo(file.c_str(), 0600), 0);
  EXPECT_EQ(get(cache, "key", "pipe"), "pipe");
  fs::remove(file);
  fs::create_directory(file);
  EXPECT_EQ(get(cache, "key", "folder"), "folder");
  EXPECT_EQ(files().size(), 1U);
}

TEST_F(Disk, NeitherReadsNorWritesAFolderThatOthersCanWrite) {
  get(cache, "key", "value");
  for (const int mode : {0770, 0702, 01777}) {
    fs::permissions(folder, fs::perms(mode));
    EXPECT_EQ(get(cache, "key", "rebuilt"), "rebuilt");
    EXPECT_EQ(get(cache, "new", "built"), "built");
    EXPECT_EQ(cache.obstacle(), fmt::format("others can write it (mode {:o}, expected 700)", mode));
    EXPECT_EQ(files().size(), 1U);
  }
  fs::permissions(folder, fs::perms(0755));
  EXPECT_EQ(get(cache, "key", "rebuilt"), "value");
}

TEST_F(Disk, LeavesAnotherUsersFolderAlone) {
  get(cache, "key", "value");
  if (geteuid() != 0 || chown(folder.c_str(), nobody, nobody) != 0) GTEST_SKIP() << "needs root";
  EXPECT_EQ(get(cache, "key", "rebuilt"), "rebuilt");
  EXPECT_EQ(cache.obstacle(), "it belongs to another user (65534)");
}

TEST_F(Disk, OnlyBuildsWhereTheFolderCannotBeMade) {
  fs::create_directories(root);
  write(root / "nested", "a file");
  EXPECT_EQ(get(cache, "key", "value"), "value");
  EXPECT_EQ(cache.obstacle(), "it cannot be opened or created: Not a directory");
}

TEST_F(Disk, StillReadsWhenItCannotWrite) {
  get(cache, "kept", "value");
  const auto reads_only = [&] {
    return get(cache, "kept", "rebuilt") == "value" && get(cache, "new", "first") == "first" &&
           get(cache, "new", "second") == "second" && files().size() == 1;
  };
  EXPECT_TRUE(holds_in_child([&] {
    const rlimit full{10, 10};
    return setrlimit(RLIMIT_FSIZE, &full) == 0 && reads_only();
  }));

  // Root can write any folder.
  const bool is_root = geteuid() == 0;
  for (const fs::path& path : {files()[0], folder, folder.parent_path(), root, root.parent_path()}) {
    if (is_root && chown(path.c_str(), nobody, nobody) != 0) GTEST_SKIP() << "there is no other user";
  }
  fs::permissions(folder, fs::perms(0500));
  EXPECT_TRUE(holds_in_child([&] { return (!is_root || seteuid(nobody) == 0) && reads_only(); }));
  fs::permissions(folder, fs::perms(0700));
}

TEST_F(Disk, EvictsItsOwnLeastRecentlyUsedFilesAndNoOthers) {
  const std::string value(30'000, 'v');
  get(cache, "used", value);
  const std::string own = files()[0].filename();
  const std::string abandoned = fs::path(own).replace_extension(".draft");
  const std::vector<std::string> foreign = {"notes.txt", "primjit-", "primjit-notes.code", own + ".bak",
                                            "a" + own};
  for (const std::string& name : foreign) write(folder / name, "");
  write(folder / abandoned, value);

  for (int i = 0; i < 100; ++i) {
    for (const fs::path& file : files())
      fs::last_write_time(file, fs::last_write_time(file) - std::chrono::hours(1));
    ASSERT_EQ(get(cache, "used", "rebuilt"), value) << i;
    get(cache, std::to_string(i), value);
    ASSERT_LE(bytes(), capacity);
  }
  EXPECT_GT(bytes(), capacity * 3 / 4);
  EXPECT_EQ(get(cache, "98", "rebuilt"), value);
  EXPECT_EQ(get(cache, "0", "rebuilt"), "rebuilt");
  EXPECT_EQ(cache.counters().entries + 1 - cache.counters().evictions, files().size() - foreign.size());
  EXPECT_FALSE(fs::exists(folder / abandoned));
  for (const std::string& name : foreign) EXPECT_TRUE(fs::exists(folder / name)) << name;

  EXPECT_EQ(get(cache, "huge", std::string(capacity, 'v')).size(), capacity);
  EXPECT_LE(bytes(), capacity);
}

TEST_F(Disk, ServesProcessesAndThreadsThatWriteAndEvictAtOnce) {
  constexpr int processes = 4;
  const auto churn = [&](int seed, std::atomic<int>& wrong) {
    std::minstd_rand random(seed);
    for (int i = 0; i < 300; ++i) {
      const int number = static_cast<int>(random() % 60);
      const std::string value(20'000 + 300 * number, static_cast<char>(number));
      if (get(cache, std::to_string(number), value) != value) ++wrong;
    }
  };
  std::vector<pid_t> children;
  for (int seed = 1; seed <= processes; ++seed) {
    if (children.emplace_back(fork()) != 0) continue;
    std::atomic<int> wrong = 0;
    std::thread other([&] { churn(seed + processes, wrong); });
    churn(seed, wrong);
    other.join();
    _exit(wrong == 0 && cache.counters().hits > 0 ? 0 : 1);
  }
  for (const pid_t child : children) {
    int status = -1;
    EXPECT_TRUE(child > 0 && waitpid(child, &status, 0) == child && status == 0);
  }
  EXPECT_LE(bytes(), capacity + processes * capacity / 16);
  for (const fs::path& file : files()) EXPECT_EQ(file.extension(), ".code");
}

class DiskOfTheProcess : public SettingsTest {
 protected:
  ~DiskOfTheProcess() override { set_cache_directory(before_); }

  const Folder temporary;
  const fs::path folder = temporary.path("kernels");

 private:
  std::string before_ = cache_directory();
};

TEST_F(DiskOfTheProcess, KeepsLlvmsKernelsByTheirCodeAndTarget) {
  if (!has_backend("llvm")) GTEST_SKIP() << "there is no LLVM";
  set_cache_directory(folder);
  set_cache_capacity(0);
  const auto times = [&](float factor) {
    const MemoryDesc desc({1}, f64);
    double value = 3;
    const Memory memory(desc, cpu, &value);
    const PrimitiveDesc linear(
        Eltwise{.src = desc, .dst = desc, .algorithm = EltwiseAlgorithm::linear, .alpha = factor}, cpu);
    Primitive(linear).execute(stream, {{Arg::src, memory}, {Arg::dst, memory}});
    return value;
  };
  const CacheCounters before = cache_stats().disk;
  EXPECT_EQ(times(2), 6);
  EXPECT_EQ(times(5), 15);
  EXPECT_EQ(cache_stats().disk.entries, before.entries + 2);
  EXPECT_EQ(times(2), 6);
  EXPECT_EQ(cache_stats().disk.hits, before.hits + 1);
  if (max_cpu_isa() == Isa::baseline) return;
  set_max_cpu_isa(Isa::baseline);
  EXPECT_EQ(times(2), 6);
  EXPECT_EQ(cache_stats().disk.misses, before.misses + 3);
}

}  // namespace
}  // namespace primjit::test
