// What is missing, and what the driver refuses. A lost device stays lost, so those tests run in a new
// process.

#include <cstdlib>

#include "tests/gpu/stand_in.hpp"
#include "tests/support/shapes.hpp"

namespace primjit::test {
namespace {

constexpr int out_of_memory = 2;
constexpr int illegal_address = 700;
constexpr int unknown_error = 999;

// The child runs the test's program again, with this variable, up to `holds`.
void expect_in_new_process(const char* variable, const char* value,
                           const std::function<testing::AssertionResult()>& holds) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto run = [&] {
    setenv(variable, value, 1);
    const testing::AssertionResult result = holds();
    std::fputs(result.message(), stderr);
    std::exit(result ? 0 : 1);
  };
  EXPECT_EXIT(run(), testing::ExitedWithCode(0), "");
}

testing::AssertionResult lacks(const char* what) {
  const Engine cpu = Engine::cpu();
  float x = 3;
  const Memory half = reorder(Stream(cpu), {tensor({1}), cpu, &x}, {{1}, f16});
  if (*half.map<primjit::half>() != 3) return testing::AssertionFailure() << "the CPU does not work";
  if (has_backend("nvptx")) return testing::AssertionFailure() << "nvptx is listed as available";
  return refuses([] { Engine::gpu(); }, {what}, Status::unimplemented);
}

TEST(GpuFailureToStart, NamesTheMissingDevice) {
  expect_in_new_process("PRIMJIT_STAND_IN_DEVICES", "none", [] {
    setenv("CUDA_VISIBLE_DEVICES", "", 1);
    return lacks("there is no GPU");
  });
}

TEST(GpuFailureToStart, NamesTheMissingCompiler) {
  expect_in_new_process("PRIMJIT_NVRTC", "/nowhere/libnvrtc.so", [] { return lacks("there is no NVRTC"); });
}

class GpuFailure : public StandInTest {
 protected:
  // Each call makes a new kernel, which needs scratch memory.
  Problem fresh_problem() {
    return {
        Matmul{.src = tensor({2, ++length_}), .weights = tensor({length_, 2}, "ba"), .dst = tensor({2, 2})}};
  }

  static PrimitiveDesc with_scratch(const Problem& problem) {
    PrimitiveDesc desc = describe(problem);
    while (desc.memory_consumption() == 0 && desc.next_impl()) {
    }
    return desc;
  }

 private:
  std::int64_t length_ = 5000;
};

TEST_F(GpuFailure, AnyCallMayFailAndTheNextTryWorks) {
  for (const char* function :
       {"cuModuleLoadData", "cuModuleGetFunction", "cuMemAlloc", "cuMemAllocFromPoolAsync", "cuMemcpyAsync",
        "cuLaunchKernel", "cuStreamCreate", "cuStreamSynchronize", "cuCtxPushCurrent"}) {
    const Problem problem = fresh_problem();
    const Solved solved(problem);
    const long allocations = count("allocations");
    const long streams = count("streams");
    const auto run = [&] { return solved.faults(Primitive(with_scratch(problem))); };
    fail(function, unknown_error);
    EXPECT_TRUE(refuses(run, {function, "999"}, Status::runtime_error)) << function;
    EXPECT_EQ(run(), "") << function;
    EXPECT_TRUE(count("allocations") == allocations && count("streams") == streams) << function << " leaks";
  }
}

TEST_F(GpuFailure, LackOfMemoryEmptiesThePoolAndThenIsAnError) {
  const Context context{Context::Kind::gpu, engine.index()};
  {
    const Storage pooled(100, context);
  }
  fail("cuMemAlloc", out_of_memory);
  EXPECT_NE(Storage(12345, context).data(), nullptr);
  EXPECT_EQ(Storage::usage(context).pooled_bytes, 14336U);

  const Problem problem = fresh_problem();
  const Solved solved(problem);
  const Primitive primitive(with_scratch(problem));
  fail("cuMemAllocFromPoolAsync", out_of_memory);
  EXPECT_TRUE(
      refuses([&] { solved.faults(primitive); }, {"out of memory", "scratch"}, Status::out_of_memory));
  EXPECT_EQ(solved.faults(primitive), "");
}

TEST_F(GpuFailure, ALostDeviceSaysSoFromThenOnAndTheProcessEndsCleanly) {
  expect_in_new_process("PRIMJIT_TEST_CHILD", "1", [&] {
    static const Memory outlives_main(tensor({4}), engine);
    fail("cuStreamSynchronize", illegal_address);
    const testing::AssertionResult first =
        refuses([&] { stream.wait(); }, {"is lost", "700"}, Status::runtime_error);
    return !first ? first
                  : refuses([&] { Memory(tensor({400}), engine); }, {"is lost", "cuStreamSynchronize"},
                            Status::runtime_error);
  });
}

TEST_F(GpuFailure, EvictedKernelsAreUnloadedAfterTheirWork) {
  set_cache_capacity(0);
  const Memory memory(tensor({1}), engine);
  const long before = count("modules");
  for (int round = 0; round < 80; ++round)
    Primitive({Reorder{memory.desc(), memory.desc()}, engine})
        .execute(stream, {{Arg::src, memory}, {Arg::dst, memory}});
  stream.wait();
  EXPECT_LE(count("modules"), before + 64);
  EXPECT_EQ(last_fault(), "");
}

}  // namespace
}  // namespace primjit::test
