// explain, tune, replay, dump for the CPU, and reports.

#include "tests/bench/command.hpp"

#include <primjit/settings.hpp>

#include <csignal>
#include <regex>

namespace primjit::bench {
namespace {

class InspectCommand : public Command {
 protected:
  void SetUp() override {
    if (!backends()[0].unavailable.empty()) GTEST_SKIP() << backends()[0].unavailable;
  }

  nlohmann::json entries() const { return nlohmann::json::parse(folder.read("tuning.json")).at("entries"); }

  const std::string product = " --matmul 8x16:16x32";
};

TEST_F(InspectCommand, ExplainsCandidatesAndThenThoseThatDeclined) {
  const std::string limit = "PRIMJIT_MAX_CPU_ISA=avx2";
  ASSERT_EQ(run("explain --format=json" + product, limit), 0) << err;
  const nlohmann::json all = rows();
  EXPECT_TRUE(std::ranges::is_partitioned(all, [](const auto& row) { return row.at("declined").is_null(); }));
  EXPECT_GT(all[0].at("estimate_us"), 0);
  EXPECT_FALSE(all[0].at("tiling").empty());

  ASSERT_EQ(run("explain" + product, limit), 0) << err;
  EXPECT_TRUE(contains(out, "* " + all[0].at("impl").get<std::string>()));
  for (const char* part : {"bound by", "tiling", "scratch", "layouts", "x64:all:avx512 declined: "})
    EXPECT_TRUE(contains(out, part));
  ASSERT_EQ(run("explain --impl=ref" + product), 0) << err;
  EXPECT_TRUE(contains(out, "* ref:interpreter"));
}

TEST_F(InspectCommand, TunesMergesAndIsFollowedByLaterRuns) {
  ASSERT_EQ(run("tune --threads=1 --format=json --output=tuning.json" + product), 0) << err;
  const nlohmann::json timed = rows();
  ASSERT_EQ(entries().size(), 1);
  for (const auto& row : timed) EXPECT_EQ(row.at("winner"), row.at("impl") == entries()[0].at("impl"));

  const std::string tuning = "PRIMJIT_TUNING_FILE=tuning.json";
  folder.write("tuning.json", std::regex_replace(folder.read("tuning.json"), std::regex(R"("impl":"[^"]*")"),
                                                 R"("impl":"ref:interpreter")"));
  ASSERT_EQ(run("tune --threads=1 --reorder 5x7", tuning), 0) << err;
  EXPECT_EQ(entries().size(), 2);
  ASSERT_EQ(run("bench --threads=1 --format=json" + product, tuning), 0) << err;
  EXPECT_EQ(rows().at(0).at("impl"), "ref:interpreter");
  ASSERT_EQ(run("explain --threads=2" + product, tuning), 0) << err;
  EXPECT_TRUE(contains(out, "is passed over: it is for a thread count of 1"));
}

TEST_F(InspectCommand, AKilledTuneKeepsWhatItHadFinished) {
  std::string batch = "--reorder";
  for (int size = 1; size <= 60; ++size) batch += ' ' + std::to_string(size);
  folder.write("batch", batch);
  // The first command ends the shell's cd, so that only the program goes into the background.
  ASSERT_EQ(run("tune --output=tuning.json --batch=batch & "
                "while kill -0 $! && ! grep -qs ' 2\"' tuning.json; do sleep 0.05; done; kill -KILL "
                "$!; wait $!",
                "true;"),
            128 + SIGKILL);
  EXPECT_GE(entries().size(), 2);
  EXPECT_EQ(run("tune --output=tuning.json" + product), 0) << err;
  EXPECT_TRUE(entries().at(0).at("problem").get<std::string>().ends_with(" 1"));
}

TEST_F(InspectCommand, ReplaysItsOwnLog) {
  ASSERT_EQ(run("bench --check --softmax --axis=1 300x700", "PRIMJIT_VERBOSE=1"), 0) << err;
  folder.write("log", out + err);
  const std::regex call("primjit_verbose,v1,exec,cpu,[^,]*,--softmax");
  const auto calls = std::distance(std::sregex_iterator(err.begin(), err.end(), call), {});
  EXPECT_EQ(calls, 2);  // The checked one, and one that is not timed.

  ASSERT_EQ(run("replay - --check --format=json --emit-batch=new/batch <log"), 0) << err;
  const nlohmann::json heaviest = rows().at(0);
  EXPECT_TRUE(contains(heaviest.at("problem").get<std::string>(), "300x700"));
  EXPECT_EQ(heaviest.at("count"), calls);
  EXPECT_GT(heaviest.at("logged_us"), 0);
  EXPECT_EQ(heaviest.at("ok"), true);
  EXPECT_TRUE(contains(err, "another run"));
  ASSERT_EQ(run("bench --format=json --batch=new/batch"), 0) << err;
  EXPECT_EQ(rows().at(0).at("count"), calls);
}

TEST_F(InspectCommand, ReplayReportsWhatItCannotRunInEveryOutput) {
  folder.write(
      "log",
      "primjit_verbose,v1,exec,cpu,any,--reorder 4,2\nprimjit_verbose,v1,exec,cpu,any,--reorder <i>4,1\n");
  EXPECT_EQ(run("replay log --report=page.html"), 1);
  for (const char* part : {"total", "1 of 2 logged calls ran", "another run"})
    EXPECT_TRUE(contains(out, part));
  EXPECT_TRUE(contains(err, "log:2: 1 call not supported"));
  EXPECT_TRUE(contains(folder.read("page.html"), "--reorder &lt;i&gt;4"));
  EXPECT_FALSE(contains(folder.read("page.html"), "<i>4"));
}

TEST_F(InspectCommand, WritesOnePageInWhichNamesStayText) {
  folder.write("batch", "--reorder 4n\"</script><img/src=x>&amp;\" --matmul 0x4:4x4");
  ASSERT_EQ(run("bench --impl=all --format=json --batch=batch --report=new/page.html"), 0) << err;
  const std::string page = folder.read("new/page.html");
  for (const auto& row : rows()) EXPECT_TRUE(contains(page, row.at("impl").get<std::string>()));
  for (const char* part : {"&lt;/script&gt;&lt;img/src=x&gt;&amp;amp;", "<svg", "<table"})
    EXPECT_TRUE(contains(page, part));
  EXPECT_FALSE(std::regex_search(page, std::regex(R"(<img|<link|https?:|url\(|\b(nan|inf)\b)")));
}

TEST_F(InspectCommand, DumpsThePlanAndEachKernelForTheCpu) {
  if (!backends()[1].unavailable.empty()) GTEST_SKIP() << backends()[1].unavailable;
  ASSERT_EQ(run("dump --impl=all --output=code --format=json" + product), 0) << err;
  for (const auto& row : rows()) {
    const std::string file = "code/" + row.at("file").get<std::string>();
    EXPECT_TRUE(contains(folder.read(file + ".s"), "ret"));
    EXPECT_EQ(folder.read(file + ".ll").empty(), row.at("impl").get<std::string>().starts_with("x64:"));
  }
  ASSERT_EQ(run("dump --impl=llvm" + product), 0) << err;
  for (const char* part : {"weights", "define ", "vfmadd"}) EXPECT_TRUE(contains(out, part));
}

TEST_F(InspectCommand, BadInputOverwritesNothing) {
  const std::string log = "primjit_verbose,v1,exec,cpu,any,--reorder 4,2\n";
  folder.write("log", log);
  folder.write("quiet", "epoch 1\n");
  folder.write("wide", std::string("o\0n\0e\0", 6));
  const std::tuple<std::string, const char*, const char*> cases[] = {
      {"tune --output=log" + product, "", "tuning file log: it is damaged"},
      {"tune --output=new.json --report=log" + product, "PRIMJIT_TUNING_FILE=log", "--report"},
      {"tune" + product, "", "--output=FILE"},
      {"bench" + product, "PRIMJIT_TUNING_FILE=log", "PRIMJIT_TUNING_FILE: tuning file log"},
      {"explain" + product, "PRIMJIT_TUNING_FILE=absent", "absent"},
      {"replay log --report=./log", "", "--report"},
      {"replay log --emit-batch=log", "", "--emit-batch"},
      {"replay absent", "", "absent: cannot read it"},
      {"replay quiet", "", "ONEDNN_VERBOSE=1"},
      {"replay wide", "", "UTF-16"}};
  for (const auto& [arguments, environment, part] : cases) {
    EXPECT_EQ(run(arguments, environment), 2) << arguments;
    EXPECT_TRUE(contains(err, part));
    EXPECT_EQ(folder.read("log"), log);
  }
}

}  // namespace
}  // namespace primjit::bench
