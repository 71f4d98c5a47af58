#include "tests/bench/command.hpp"

#include <set>

namespace primjit::bench {
namespace {

TEST_F(Command, InfoShowsTheSettingsInForce) {
  EXPECT_EQ(run("info", "PRIMJIT_NUM_THREADS=37 PRIMJIT_MAX_CPU_ISA=baseline"), 0);
  for (const char* part : {"cpu", " 37\n", "using baseline", "back end x64"})
    EXPECT_TRUE(contains(out, part));
}

TEST_F(Command, ABadVariableIsBadInput) {
  for (const std::string name : {"NUM_THREADS", "MAX_CPU_ISA", "CACHE_BYTES", "VERBOSE", "PERF_MAP"}) {
    for (const char* arguments : {"info", "bench --softmax 2x3 4x5"}) {
      EXPECT_EQ(run(arguments, "PRIMJIT_" + name + "=many"), 2) << name;
      EXPECT_TRUE(contains(err, name));
      EXPECT_EQ(err.find(name), err.rfind(name));
    }
  }
}

TEST_F(Command, InfoSaysWhyTheCacheDirectoryIsNotUsed) {
  EXPECT_EQ(run("info", "PRIMJIT_CACHE_DIR=cache"), 0);
  EXPECT_TRUE(contains(out, "/cache\n"));
  std::filesystem::permissions(folder.path("cache"), std::filesystem::perms::all);
  EXPECT_EQ(run("info", "PRIMJIT_CACHE_DIR=cache"), 0);
  EXPECT_TRUE(contains(out, "/cache is not used: others can write it"));
}

TEST_F(Command, HelpShowsFlagsAndProblemSyntax) {
  EXPECT_EQ(run("bench --help"), 0);
  for (const char* part : {"--impl", "--batch=FILE", "--attr-post-ops"}) EXPECT_TRUE(contains(out, part));
}

TEST_F(Command, ChecksEachDriverAndPrintsProblemsThatReadBack) {
  ASSERT_EQ(
      run("bench --conv --attr-post-ops=sum+add:f32:per_oc --attr-scratchpad=user 'ic3ih6oc5kh3n\"a b*3\"' "
          "--check --reset --ip ic7oc9 --threads 2 --matmul --attr-store-mode=mul 3x4:4x5 "
          "--reorder --reset --dtag=aBx8b 2x5x3 --format=json"),
      0)
      << err;
  EXPECT_EQ(err, "");
  const nlohmann::json first = rows();
  ASSERT_EQ(first.size(), 4);
  for (const auto& row : first) {
    EXPECT_EQ(row.at("ok"), true);
    for (const char* key : {"time_us", "estimate_us", "create_us"})
      EXPECT_TRUE(row.at(key).is_number()) << key;
  }
  EXPECT_EQ(first[0].at("count"), 3);
  EXPECT_EQ(first[0].at("name"), "a b");

  ASSERT_EQ(run("bench --format=json " + first[0].at("problem").get<std::string>()), 0) << err;
  EXPECT_EQ(rows().at(0).at("problem"), first[0].at("problem"));
  EXPECT_FALSE(rows().at(0).contains("ok"));
}

TEST_F(Command, ChecksSequencesWhoseOutputsAreEmpty) {
  ASSERT_EQ(run("bench --check --format=json --rnn l1t2mb0sic8 --sdpa 1x2x0x8:1x2x8x4:1x2x4x8"), 0) << err;
  ASSERT_EQ(rows().size(), 2);
  for (const auto& row : rows()) EXPECT_EQ(row.at("ok"), true);
}

TEST_F(Command, ChecksEveryDriverInEveryDirection) {
  ASSERT_EQ(run("bench --check --format=json --batch='" PRIMJIT_EVERY_DRIVER "'"), 0) << err;
  std::set<std::string> drivers;
  for (const auto& row : rows()) {
    const std::string problem = row.at("problem");
    drivers.insert(problem.substr(0, problem.find(' ')));
    EXPECT_EQ(row.at("ok"), true) << problem;
    EXPECT_TRUE(row.at("gb_per_s").is_number()) << problem;
  }
  EXPECT_EQ(drivers.size(), 21);
}

TEST_F(Command, WalksTheCandidatesOrTakesOneByName) {
  ASSERT_EQ(run("bench --format=json --impl=all --matmul 8x8:8x8"), 0) << err;
  const nlohmann::json all = rows();
  std::set<std::string> names;
  for (const auto& row : all) names.insert(row.at("impl").get<std::string>());
  ASSERT_EQ(names.size(), all.size());
  EXPECT_TRUE(names.size() == 1 || !names.contains("ref:interpreter"));

  const std::string last = all.back().at("impl");
  ASSERT_EQ(run("bench --format=json --impl=" + last + " --matmul 8x8:8x8"), 0) << err;
  EXPECT_EQ(rows().size(), 1);
  EXPECT_EQ(rows().at(0).at("impl"), last);
  ASSERT_EQ(run("bench --format=json --impl=ref --matmul 8x8:8x8"), 0) << err;
  EXPECT_EQ(rows().at(0).at("impl"), "ref:interpreter");
  EXPECT_EQ(run("bench --impl=fastest --matmul 8x8:8x8"), 1);
  EXPECT_TRUE(contains(err, last));
}

TEST_F(Command, TableShowsACacheHitAndTotals) {
  ASSERT_EQ(run("bench --matmul '4x4:4x4nfirst*2' '4x4:4x4nsecond*5'"), 0) << err;
  const std::size_t second = out.find("second");
  const std::size_t total = out.find("total");
  ASSERT_LT(second, total);
  EXPECT_TRUE(contains(out.substr(0, second), "miss"));
  EXPECT_TRUE(contains(out.substr(second, total - second), "hit"));
  EXPECT_TRUE(contains(out.substr(total), " 7 "));
}

TEST_F(Command, WritesCsvInWhichNamesStayText) {
  folder.write("batch", "--format=csv --reorder 4n\"=SUM(1,2)\"");
  ASSERT_EQ(run("bench --batch=batch --output=new/folder/rows.csv"), 0) << err;
  EXPECT_EQ(out, "");
  const std::string csv = folder.read("new/folder/rows.csv");
  EXPECT_TRUE(csv.starts_with("problem,count,impl,time_us,estimate_us,create_us,name,")) << csv;
  EXPECT_TRUE(contains(csv, "\n\" --reorder --reset 4n\"\"=SUM(1,2)\"\"\",1,"));
  EXPECT_TRUE(contains(csv, ",\" =SUM(1,2)\","));
}

TEST_F(Command, GoesOnAfterAProblemThatCannotRun) {
  folder.write("batch",
               "--rnn --skip-nonlinear=true sic1\n--matmul 9000000x9000000:9000000x9000000\n2x2:2x2\n");
  EXPECT_EQ(run("bench --format=json --batch=batch"), 1);
  EXPECT_EQ(rows().size(), 1);
  for (const char* part : {"batch:1", "--skip-nonlinear", "batch:2", "GiB of memory", "2 of 3"}) {
    EXPECT_TRUE(contains(err, part));
  }
}

TEST_F(Command, RunsNothingWhenInputIsBad) {
  folder.write("shape", "--matmul 2x2:2x2\n2x3:4x5\n");
  folder.write("option", "--pool ic1iw2kw2\n--alg=median\nic1iw2kw2\n");
  folder.write("flag", "--matmul 2x2:2x2\n\n--threads=0\n");
  const std::pair<const char*, const char*> cases[] = {
      {"bench --batch=shape", "shape:2: '2x3:4x5': src has 3 columns"},
      {"bench --batch=option", "option:2: '--alg=median': expected one of max"},
      {"bench --batch=flag", "flag:3: --threads"},
      {"bench --format=xml --reorder 4", "--format"},
      {"bench --output=shape/rows --reorder 4", "--output"},
      {"bench --reorder", "no problem"},
      {"benchmark", "benchmark"},
      {"", "Usage"}};
  for (const auto& [arguments, part] : cases) {
    EXPECT_EQ(run(arguments), 2) << arguments;
    EXPECT_EQ(out, "");
    EXPECT_TRUE(contains(err, part));
  }
}

TEST_F(Command, FailsWhenTheResultsCannotBeWritten) {
  EXPECT_EQ(run("bench --reorder 4 >/dev/full"), 1);
  EXPECT_TRUE(contains(err, "cannot write"));
}

}  // namespace
}  // namespace primjit::bench
