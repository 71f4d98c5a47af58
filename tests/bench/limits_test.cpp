// Input past a limit, given to the real program under a cap on its address space.

#include <fmt/format.h>

#include "tests/bench/command.hpp"

namespace primjit::bench {
namespace {

// The cap on CPU time, in seconds, stops one that is refused only after the work. A sanitizer reserves
// terabytes.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
constexpr const char* cap = "";
#else
constexpr const char* cap = "ulimit -v 4194304; ulimit -t 10;";
#endif

class Limits : public Command {
 protected:
  void expect_refusal(const std::string& arguments, int status, const std::string& cause) {
    EXPECT_EQ(run(arguments, cap), status) << arguments.substr(0, 80);
    EXPECT_TRUE(contains(out + err, cause)) << arguments.substr(0, 80);
    EXPECT_FALSE(contains(out + err, "std::"));
  }
};

TEST_F(Limits, AProblemMayNotExceedTheMemory) {
  for (const char* problem : {"--matmul 1000000x1000000:1000000x1000000", "--conv mb100000ic512ih512oc512kh3",
                              "--rnn l200t100000mb1000sic1000", "--softmax --dir=BWD_D 1000000x1000000",
                              "--sdpa 1x1x90000000x64:1x1x64x90000000:1x1x90000000x64"}) {
    for (const char* subcommand : {"bench ", "tune --output=tuned.json "})
      expect_refusal(subcommand + std::string(problem), 1, "GiB of memory");
  }
  if (*cap != '\0') expect_refusal("bench --reorder 1000x600000", 1, "GiB of memory");
}

TEST_F(Limits, NumbersMayNotOverflow) {
  expect_refusal("bench --softmax 4294967296x4294967296", 2, "4294967296x4294967296");
  expect_refusal("bench --softmax 99999999999999999999x2", 2, "99999999999999999999");
  expect_refusal("bench --conv ic1ih4294967297oc1kh1", 2, "4294967297");
  expect_refusal("bench --conv mb2147483647ic2147483647ih2147483647oc1kh1", 2, "2147483647");
  expect_refusal("bench --eltwise --alpha=1e999 2x3", 2, "1e999");
  expect_refusal("bench --threads=4294967297 --softmax 2x3", 2, "4294967297");
}

TEST_F(Limits, PostOpsAreCounted) {
  for (const auto& [count, cause] : {std::pair(500, "limit of 32"), {5000, "limit of 4096 bytes"}}) {
    const std::string chain = fmt::format("{}", fmt::join(std::vector<std::string>(count, "relu"), "+"));
    expect_refusal("bench --matmul --attr-post-ops=" + chain + " 2x3:3x4", 2, cause);
  }
}

TEST_F(Limits, EachFileMustBeWhatItIsGivenAs) {
  folder.write("self.txt", "--softmax 2x3 --batch=self.txt");
  folder.write("inner/empty", "");
  folder.write("binary", std::string(1000, '\0'));
  expect_refusal("bench --batch=self.txt", 2, "includes itself");
  for (const std::string reader : {"bench --batch=", "replay ", "tune --softmax 2x3 --output="}) {
    expect_refusal(reader + "inner", 2, "folder");
    expect_refusal(reader + "binary", 2, "binary");
  }
}

}  // namespace
}  // namespace primjit::bench
