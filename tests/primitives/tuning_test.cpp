#include <fmt/format.h>
#include <nlohmann/json.hpp>
#include <primjit/unstable.hpp>

#include <sys/resource.h>

#include <thread>

#include "primitives/tuning/file.hpp"
#include "runtime/cpu.hpp"
#include "tests/support/child.hpp"
#include "tests/support/fixtures.hpp"
#include "tests/support/folder.hpp"

namespace primjit::test {
namespace {

using Json = nlohmann::json;

Problem product(std::int64_t rows, int threads = 1) {
  return {.operation = Matmul{.src = {{rows, 16}, f32}, .weights = {{16, 32}, f32}, .dst = {{rows, 32}, f32}},
          .threads = threads};
}

class Tuning : public SettingsTest {
 protected:
  void SetUp() override {
    if (!has_backend("x64")) GTEST_SKIP() << "there is no x64 back end";
  }

  // A file of version 1 that makes the interpreter first, which no estimate would.
  static Json for_interpreter() {
    Json entry = {{"problem", "--matmul --reset --stag=abx --wtag=abx --dtag=abx 8x16:16x32"},
                  {"device", device()},
                  {"threads", 1},
                  {"isa", to_string(max_cpu_isa())},
                  {"impl", "ref:interpreter"},
                  {"time_us", 1.5}};
    return {{"format", "primjit-tuning"}, {"version", 1}, {"entries", Json::array({entry})}};
  }

  static std::string device() { return detail::cpu_model(); }
  static std::string first_of(const Problem& problem) { return describe(problem).impl_info_str(); }
  void load(const std::string& text) const { set_tuning_file(folder.write(name, text)); }
  Json stored() const { return Json::parse(folder.read(name)); }

  const Folder folder;
  const std::string name = "new/tuning.json";
  const std::string path = folder.path(name);
};

TEST_F(Tuning, StoresTheFastestAndLaterDescriptorsFollow) {
  const std::vector<PrimitiveDesc> all = candidates(describe(product(8)));
  const TuneResult result = tune(all.back(), stream, path);
  ASSERT_EQ(result.timings.size(), all.size() - 1);
  const auto& winner =
      *std::ranges::find(result.timings, result.winner.impl_info_str(), &TuneResult::Timing::impl);
  for (std::size_t i = 0; const auto& timing : result.timings) {
    EXPECT_EQ(timing.impl, all[i++].impl_info_str());
    EXPECT_EQ(timing.wrong, "");
    EXPECT_LE(winner.seconds, 1.01 * timing.seconds);
  }
  Json expected = for_interpreter();
  expected["entries"][0]["impl"] = winner.impl;
  expected["entries"][0]["time_us"] = stored()["entries"][0].at("time_us");
  expected["entries"][0]["tensors"] = "07d1b814";  // As files of version 1 have it.
  EXPECT_EQ(stored(), expected);

  set_tuning_file(path);
  EXPECT_EQ(tuning_file(), path);
  EXPECT_EQ(first_of(product(8)), winner.impl);
}

TEST_F(Tuning, AnEntryPutsItsImplementationFirstAndKeepsTheOthersInOrder) {
  const std::vector<PrimitiveDesc> before = candidates(describe(product(8)));
  load(for_interpreter().dump());
  const std::vector<PrimitiveDesc> after = candidates(describe(product(8)));
  ASSERT_EQ(after.size(), before.size());
  for (std::size_t i = 0; i < before.size(); ++i)
    EXPECT_EQ(after[(i + 1) % after.size()].impl_info_str(), before[i].impl_info_str());
  EXPECT_TRUE(contains(after[0].explain(), path + " puts ref:interpreter first"));
  EXPECT_EQ(Solved(product(8)).faults(Primitive(after[0])), "");

  Problem with_scratchpad = product(8);
  with_scratchpad.attributes.scratchpad = ScratchpadMode::user;
  EXPECT_EQ(first_of(with_scratchpad), "ref:interpreter");
  EXPECT_TRUE(contains(describe(product(9)).explain(), "has no entry for this problem"));
  set_tuning_file("");
  EXPECT_EQ(first_of(product(8)), before[0].impl_info_str());
}

TEST_F(Tuning, AnEntryThatDoesNotApplyIsPassedOverWithTheReason) {
  const std::string untuned = first_of(product(8));
  const std::tuple<const char*, Json, const char*> cases[] = {{"device", "Z80", "it is for Z80"},
                                                              {"isa", "mmx", "it is for mmx"},
                                                              {"threads", 7, "a thread count of 7"},
                                                              {"impl", "x64:gone", "no such implementation"}};
  for (const auto& [key, value, reason] : cases) {
    Json file = for_interpreter();
    file["entries"][0][key] = value;
    load(file.dump());
    EXPECT_EQ(first_of(product(8)), untuned);
    for (const char* part : {"is passed over", reason})
      EXPECT_TRUE(contains(describe(product(8)).explain(), part));
  }
}

TEST_F(Tuning, RequestsWithOneTextHaveEntriesOfTheirOwn) {
  const auto into = [&](std::int64_t rows) {
    return describe({Binary{.left = {{1, 8}, f32}, .right = {{1, 8}, f32}, .dst = {{rows, 8}, f32}}});
  };
  ASSERT_EQ(unstable::problem_text(into(1)), unstable::problem_text(into(64)));
  tune(into(1), stream, path);
  set_tuning_file(path);
  EXPECT_TRUE(contains(into(64).explain(), "passed over: it is for tensors that differ"));
  tune(into(64), stream, path);
  EXPECT_EQ(stored()["entries"].size(), 2);
  for (const int rows : {1, 64}) EXPECT_TRUE(contains(into(rows).explain(), path + " puts "));
}

TEST_F(Tuning, AnEntryHoldsForOperandsThatTheTextGivesMoreDimensions) {
  const auto layer = [&](const Dims& weights, int mask) {
    return describe(
        {Matmul{.src = {{3, 4, 64}, bf16}, .weights = {weights, s4, "any"}, .dst = {{3, 4, 16}, bf16}},
         {.scales = {{Arg::weights, mask, {32, 1}}}}});
  };
  EXPECT_TRUE(contains(unstable::problem_text(layer({64, 16}, 3)), "wei:6:f32:32x1 3x4x64:1x64x16"));
  tune(layer({1, 64, 16}, 6), stream, path);
  set_tuning_file(path);
  EXPECT_TRUE(contains(layer({64, 16}, 3).explain(), path + " puts "));
}

TEST_F(Tuning, LeavesNothingInTheVerboseLog) {
  int lines = 0;
  set_verbose_callback([&](std::string_view) { ++lines; });
  set_verbose(true);
  const TuneResult result = tune(describe(product(8)), stream, "");
  EXPECT_EQ(lines, 0);
  const Primitive winner(result.winner);
  EXPECT_EQ(lines, 1);
}

TEST_F(Tuning, DeterministicRequestsNeitherFollowNorMakeEntries) {
  load(for_interpreter().dump());
  Problem problem = product(8);
  problem.attributes.deterministic = true;
  EXPECT_NE(first_of(problem), "ref:interpreter");
  EXPECT_TRUE(contains(describe(problem).explain(), "the request is deterministic"));
  EXPECT_TRUE(refuses([&] { tune(describe(problem), stream, path); }, {"deterministic"}));
  EXPECT_EQ(stored(), for_interpreter());
}

TEST_F(Tuning, MergingReplacesOneEntryAndKeepsAllElse) {
  Json file = for_interpreter();
  Json other = file["entries"][0];
  other["threads"] = 2;
  other["note"] = "of a later release";
  file["entries"].push_back(other);
  file["owner"] = {{"team", "inference"}};
  load(file.dump());
  std::filesystem::permissions(path, std::filesystem::perms(0640));
  std::filesystem::create_symlink(path, folder.path("link"));

  const std::string winner = tune(describe(product(8)), stream, folder.path("link")).winner.impl_info_str();
  EXPECT_EQ(stored()["owner"], file["owner"]);
  ASSERT_EQ(stored()["entries"].size(), 2);
  EXPECT_EQ(stored()["entries"][0], other);
  EXPECT_EQ(stored()["entries"][1]["impl"], winner);
  EXPECT_EQ(first_of(product(8)), winner);
  EXPECT_EQ(first_of(product(8, 2)), "ref:interpreter");
  EXPECT_EQ(std::filesystem::status(path).permissions(), std::filesystem::perms(0640));
  EXPECT_TRUE(std::filesystem::is_symlink(folder.path("link")));
}

TEST_F(Tuning, ProcessesThatMergeAtOnceLoseNothing) {
  std::vector<std::jthread> writers;
  for (int writer = 0; writer < 4; ++writer) {
    writers.emplace_back([&, writer] {
      EXPECT_TRUE(holds_in_child([&] {
        for (int i = 0; i < 10; ++i) {
          const detail::TuningEntry entry{fmt::format("--reorder {}x{}", writer, i), "Z80", "none", 1, "ref"};
          detail::merge_into_tuning_file(path, &entry);
          if (std::ranges::count(detail::read_tuning_file(path), entry.problem,
                                 &detail::TuningEntry::problem) != 1)
            return false;
        }
        return true;
      }));
    });
  }
  writers.clear();
  EXPECT_EQ(stored()["entries"].size(), 40);
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path("new")), {}), 1);
}

TEST_F(Tuning, ALimitOnTheSizeOfFilesIsAnErrorAndNoSignal) {
  const std::string text = for_interpreter().dump();
  folder.write(name, text);
  EXPECT_TRUE(holds_in_child([&] {
    const rlimit limit{100, 100};
    return setrlimit(RLIMIT_FSIZE, &limit) == 0 && refuses([&] { unstable::prepare_tuning_file(path); },
                                                           {"limited to 100 bytes"}, Status::runtime_error);
  }));
  EXPECT_EQ(folder.read(name), text);
}

TEST_F(Tuning, ReadsAFileAsEditorsSaveIt) {
  std::string windows = "\xEF\xBB\xBF\r\n";
  for (const char c : for_interpreter().dump(1, '\t')) windows += c == '\n' ? "\r\n\r\n" : std::string(1, c);
  load(windows);
  EXPECT_EQ(first_of(product(8)), "ref:interpreter");
  for (const char* blank : {"", "\r\n", "\xEF\xBB\xBF"}) {
    load(blank);
    EXPECT_NE(first_of(product(8)), "ref:interpreter");
  }
}

TEST_F(Tuning, ADamagedFileIsAnErrorAndStaysAsItIs) {
  const auto with = [](const char* pointer, const Json& value) {
    Json file = for_interpreter();
    file[Json::json_pointer(pointer)] = value;
    return file.dump();
  };
  const std::string whole = for_interpreter().dump();
  const std::pair<std::string, const char*> cases[] = {
      {whole.substr(0, whole.size() / 2), "damaged"},
      {whole + whole, "damaged"},
      {whole + '\0', "binary"},
      {"{}", "no tuning file"},
      {"[1]", "no tuning file"},
      {std::string(100'000, '[') + std::string(100'000, ']'), "nests deeper"},
      {std::string(31 << 20, '['), "nests deeper"},
      {fmt::format("[{}]", fmt::join(std::vector<int>(2'000'001), ",")), "limit of 2000000 values"},
      {R"(["\"[[[[[[[[[[[[[[[[[[[["])", "no tuning file"},
      {std::string((32 << 20) + 1, ' '), "limit of 32 MiB"},
      {with("/version", 2), "its version is 2"},
      {with("/entries", 3), "\"entries\" of the file is 3"},
      {with("/entries/0", 3), "entry 1 has no \"problem\""},
      {with("/entries/0/threads", -1), "expected a whole number"},
      {with("/entries/0/impl", nullptr), "\"impl\" of entry 1 is null"}};
  const std::string good = folder.write("good.json", whole);
  set_tuning_file(good);
  for (const auto& [text, words] : cases) {
    EXPECT_TRUE(refuses([&] { load(text); }, {path.c_str(), words}));
    EXPECT_TRUE(refuses([&] { tune(describe(product(8)), stream, path); }, {path.c_str(), words}));
    EXPECT_TRUE(folder.read(name) == text) << words;
    EXPECT_EQ(tuning_file(), good);
  }
  EXPECT_TRUE(refuses([&] { set_tuning_file(folder.path("new")); }, {"a folder"}));
  EXPECT_TRUE(refuses([&] { set_tuning_file(folder.path("absent")); }, {"absent", "No such file"},
                      Status::runtime_error));
}

}  // namespace
}  // namespace primjit::test
