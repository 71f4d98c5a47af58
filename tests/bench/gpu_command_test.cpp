// The command on GPUs that the stand-in driver provides, and for an architecture without any.

#include "tests/bench/command.hpp"

#include <sys/stat.h>
#include <primjit/error.hpp>
#include <primjit/unstable.hpp>

#include <set>

namespace primjit::bench {
namespace {

namespace fs = std::filesystem;

std::string with_gpus(const std::string& capabilities) {
  return "LD_LIBRARY_PATH='" PRIMJIT_STAND_IN "':$LD_LIBRARY_PATH PRIMJIT_STAND_IN_DEVICES=" + capabilities;
}

class GpuCommand : public Command {
 protected:
  void SetUp() override {
    try {
      const MemoryDesc one({1}, f32);
      unstable::dump_kernels(PrimitiveDesc(Reorder{one, one}, unstable::gpu_target("sm_80")));
    } catch (const Error& error) {
      if (error.status() != Status::unimplemented) throw;
      GTEST_SKIP() << error.what();
    }
  }

  std::set<std::string> files_in(const std::string& name) const {
    std::set<std::string> names;
    for (const auto& entry : fs::directory_iterator(folder.path(name))) names.insert(entry.path().filename());
    return names;
  }
};

TEST_F(GpuCommand, InfoListsTheDevicesOrSaysWhyThereAreNone) {
  EXPECT_EQ(run("info", with_gpus("90,80")), 0);
  for (const char* part : {"gpu 0", "sm_90, ", "gpu 1", "sm_80, ", " GiB"}) EXPECT_TRUE(contains(out, part));
  EXPECT_EQ(run("info", with_gpus("none")), 0);
  EXPECT_TRUE(contains(out, "none: there is no GPU"));
}

TEST_F(GpuCommand, DumpsEveryKernelOfEveryCandidateWithoutAGpu) {
  folder.write("batch", "--arch=sm_90a --impl=all --softmax 2x9000\n--matmul --dt=bf16 128x64:64x128");
  ASSERT_EQ(run("dump --engine=gpu --output=new/kernels --format=json --batch=batch", with_gpus("none")), 0)
      << err;
  for (const auto& row : rows()) {
    const std::string file = "new/kernels/" + row.at("file").get<std::string>();
    EXPECT_TRUE(contains(folder.read(file + ".cu"), "__global__"));
    EXPECT_TRUE(contains(folder.read(file + ".ptx"), ".target sm_90a"));
    EXPECT_TRUE(contains(folder.read(file + ".log"), "Used " + row.at("registers").dump() + " registers"));
    EXPECT_TRUE(contains(folder.read(file + ".log"), row.at("spill_bytes").dump() + " bytes spill stores"));
  }
  EXPECT_EQ(files_in("new/kernels").size(), 3 * rows().size() + 2);  // And a plan for each problem.
  EXPECT_TRUE(contains(out, "nvptx:wgmma:sm_90a"));
}

TEST_F(GpuCommand, DumpsForTheDeviceAndKeepsNamesInsideTheFolder) {
  folder.write("batch", "--reorder 4n\"../../a\" 4n\"../../a\" 4n\"/" + std::string(300, 'b') + "\"");
  ASSERT_EQ(run("dump --engine=gpu:1 --output=x/y/z --batch=batch", with_gpus("90,80")), 0) << err;
  for (const char* part : {"registers", "spill_bytes", ":sm_80"}) EXPECT_TRUE(contains(out, part));
  EXPECT_EQ(files_in("x/y/z").size(), 12);
  EXPECT_EQ(files_in("x/y"), std::set<std::string>{"z"});
  EXPECT_EQ(files_in("x"), std::set<std::string>{"y"});
}

TEST_F(GpuCommand, ChecksAndTimesOnTheDeviceOfThatNumber) {
  ASSERT_EQ(run("bench --engine=gpu:1 --check --format=json --matmul --attr-store-mode=mul 3x4:4x5 "
                "--reset --strides=0x1:: --attr-scratchpad=user 3x4:4x5 --reset --pool --dir=BWD_D ic3ih4kh2 "
                "--reorder --reset --dtag=aBx8b 2x5x3",
                with_gpus("90,80")),
            0)
      << err;
  ASSERT_EQ(rows().size(), 4);
  for (const auto& row : rows()) {
    EXPECT_TRUE(contains(row.at("impl").get<std::string>(), ":sm_80"));
    EXPECT_EQ(row.at("ok"), true);
    EXPECT_GT(row.at("time_us"), 0);
  }
}

TEST_F(GpuCommand, TunesForOneModelOfGpuAndExplainsWithoutAny) {
  const std::string problem = " --format=json --matmul 8x16:16x8";
  ASSERT_EQ(run("tune --engine=gpu --output=tuning.json" + problem, with_gpus("90,80")), 0) << err;
  const auto notes = [&](const std::string& flags, const char* gpus) {
    EXPECT_EQ(run("explain " + flags + problem, with_gpus(gpus) + " PRIMJIT_TUNING_FILE=tuning.json"), 0)
        << err;
    return rows().at(0).at("tuning").dump();
  };
  EXPECT_TRUE(contains(notes("--engine=gpu", "90,80"), " first"));
  EXPECT_TRUE(contains(notes("--engine=gpu:1", "90,80"), "passed over"));
  EXPECT_TRUE(contains(notes("--arch=sm_90a", "none"), "passed over"));
  EXPECT_TRUE(contains(rows().at(0).at("impl").get<std::string>(), ":sm_90a"));
}

TEST_F(GpuCommand, SaysWhatIsWrongWithAFlagOrMissingFromTheMachine) {
  const std::tuple<std::string, const char*, int, const char*> cases[] = {
      {"bench --engine=gpu", "none", 1, "there is no GPU"},
      {"bench --engine=gpu:2", "90,80", 1, "GPU index is 2, expected 0 to 1"},
      {"bench --engine=gpu:-1", "90", 2, "expected cpu, gpu or gpu:N"},
      {"bench --engine=gpu --arch=sm_80", "90", 2, "'primjit bench' does not take it"},
      {"dump --output=new --engine=gpu", "none", 1, "--arch"},
      {"dump --output=new --arch=sm_9", "none", 2, "expected one of sm_75"},
      {"dump --output=new --engine=cpu --arch=sm_80", "90", 2, "--arch"},
      {"dump --output=new --check", "90", 2, "'primjit dump' does not take it"},
      {"dump --output=out/new --arch=sm_80", "none", 2, "cannot create out/new"},
      {"dump --arch=sm_80 --format=json", "none", 2, "--output=DIR"}};
  for (const auto& [arguments, gpus, status, part] : cases) {
    EXPECT_EQ(run(arguments + " --reorder 4", with_gpus(gpus)), status) << arguments;
    EXPECT_TRUE(contains(err, part));
    EXPECT_FALSE(fs::exists(folder.path("new")));
  }
}

TEST_F(GpuCommand, ProcessesShareCubinsOfTheSameTargetThroughTheDisk) {
  const auto inodes_after = [&](const char* gpu) {
    EXPECT_EQ(run("bench --engine=gpu --check --eltwise --alg=tanh 40",
                  with_gpus(gpu) + " PRIMJIT_CACHE_DIR=cache"),
              0)
        << err;
    std::set<ino_t> inodes;
    for (const std::string& name : files_in("cache")) {
      struct stat status{};
      if (stat(folder.path("cache/" + name).c_str(), &status) == 0) inodes.insert(status.st_ino);
    }
    return inodes;
  };
  const std::set<ino_t> first = inodes_after("90");
  ASSERT_FALSE(first.empty());
  EXPECT_TRUE(std::ranges::includes(inodes_after("90"), first));
  EXPECT_GT(inodes_after("80").size(), first.size());
}

TEST_F(GpuCommand, VersusChecksEachCandidateAndGoesOnAfterAFailure) {
  folder.write("batch",
               "--rnn --skip-nonlinear=true sic1\n--softmax 4x300\n--conv --dir=FWD_I --attr-post-ops=sum "
               "mb1ic3ih4oc2kh1");
  EXPECT_EQ(run("--batch=batch", with_gpus("90"), PRIMJIT_VERSUS_GPU), 1);
  for (const char* part : {"stand-in", "FAILED: primjit does not have", "device copy", "cuDNN is left out",
                           "nvptx:fma", "memory-bound", "1 of 3 problems failed"})
    EXPECT_TRUE(contains(out, part));
  EXPECT_EQ(run("--batch=batch", with_gpus("none"), PRIMJIT_VERSUS_GPU), 1);
  EXPECT_TRUE(contains(err, "there is no GPU"));
}

}  // namespace
}  // namespace primjit::bench
