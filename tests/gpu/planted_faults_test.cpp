// Shows that the stand-in driver catches faults, by planting them in the kernels that ship.

#include "jit/nvptx/kernel.hpp"
#include "primitives/choices.hpp"
#include "runtime/cuda/nvrtc.hpp"
#include "tests/gpu/stand_in.hpp"
#include "tests/support/shapes.hpp"

namespace primjit::test {
namespace {

namespace cuda = detail::cuda;

class PlantedFault : public StandInTest {
 protected:
  // The fault must give a complaint that matches `expected`. It may lose the device, so it runs in a new
  // process.
  void expect_caught(const Problem& problem, const char* name, std::string_view right, std::string_view wrong,
                     const char* expected) {
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    const auto run = [&] {
      std::fputs(outcome(problem, name, right, wrong).c_str(), stderr);
      std::exit(0);
    };
    EXPECT_EXIT(run(), testing::ExitedWithCode(0), expected);
  }

  // Why the candidate's kernel fails with a piece of its source replaced, or "right".
  std::string outcome(const Problem& problem, const char* name, std::string_view right,
                      std::string_view wrong) const {
    PrimitiveDesc desc = describe(problem);
    while (desc.impl_info_str() != name) {
      if (!desc.next_impl()) return "no such candidate";
    }
    const detail::Choices& choices = detail::Internals::choices(desc);
    const auto driver = detail::Internals::candidate(desc).step.build();
    std::vector<const detail::nvptx::Kernel*> kernels;
    driver->list(kernels);
    detail::nvptx::Kernel kernel = *kernels.at(0);
    const std::size_t place = kernel.source.rfind(right);
    if (place == std::string::npos) return "no such text";
    kernel.source.replace(place, right.size(), wrong);

    const Solved solved(problem);
    Call call(desc, solved.inputs);
    const auto handle = [&](int slot) {
      return call[*choices.definition.plan.tensors[slot].arg].memory().data_handle();
    };
    std::vector<void*> handles;
    std::vector<cuda::TensorMap> maps;
    std::vector<void*> parameters;
    const cuda::Device& device = cuda::Device::of(engine);
    const cuda::Current current(device);
    for (const int slot : kernel.slots) handles.push_back(handle(slot));
    for (const auto& [slot, shape] : kernel.arrays) maps.push_back(shape.map(handle(slot)));
    for (void*& each : handles) parameters.push_back(static_cast<void*>(&each));
    for (cuda::TensorMap& map : maps) parameters.push_back(&map);
    if (!kernel.numbers.empty()) parameters.push_back(kernel.numbers.data());
    const cuda::Module module(device, cuda::compile(kernel.source, device.architecture()).image,
                              kernel.shared_bytes);
    try {
      module.launch(kernel.blocks, kernel.threads, nullptr, parameters.data());
      device.wait();
    } catch (const Error&) {
      return "fault: " + last_fault();
    }
    const std::string mismatches = call.mismatches(solved.expected);
    return mismatches.empty() ? "right" : "wrong result: " + mismatches;
  }

  const Problem product{
      Matmul{.src = {{70, 600}, bf16}, .weights = {{600, 72}, bf16, "ab"}, .dst = {{70, 72}, f32}}};
  const Problem normalization{LayerNormalization{tensor({9, 1000}), tensor({9, 1000})}};
  const Problem attending{attention({.queries = 20, .keys = 330, .type = bf16})};
  const char* const fused = "nvptx:fused:sm_90a:64x64";
  const char* const mma = "nvptx:mma:sm_90a:64x64";
  const char* const wgmma = "nvptx:wgmma:sm_90a:128x64";
  const char* const rows = "nvptx:rows:sm_90a";
};

TEST_F(PlantedFault, NoneIsReportedWhereThereIsNone) {
  for (const char* name : {mma, wgmma}) EXPECT_EQ(outcome(product, name, "", ""), "right") << name;
  EXPECT_EQ(outcome(normalization, rows, "", ""), "right");
  EXPECT_EQ(outcome(attending, fused, "", ""), "right");
}

TEST_F(PlantedFault, MissingBarrierInTheMainLoop) {
  expect_caught(product, mma, "__syncthreads();  // This step's", "//", "^fault: .*race");
}
TEST_F(PlantedFault, MissingBarrierBetweenFolds) {
  expect_caught(normalization, rows, "__syncthreads();\n    }\n    return total;", "}\n    return total;",
                "^fault: .*race");
}
TEST_F(PlantedFault, CopyThatIsNotWaitedFor) {
  expect_caught(product, mma, "\"n\"(P::stages - 2)", "\"n\"(P::stages - 1)", "^fault: .*race");
}
TEST_F(PlantedFault, StageReleasedWhileWgmmaReadsIt) {
  expect_caught(product, wgmma, "wait_group.sync.aligned 1;", "wait_group.sync.aligned 2;",
                "^fault: .*wgmma");
}
TEST_F(PlantedFault, BarrierThatWaitsForOneTooMany) {
  expect_caught(product, wgmma, "init(P::warps_down)", "init(P::warps_down + 1)", "^fault: .*deadlock");
}
TEST_F(PlantedFault, TotalsReadBeforeAllWarpsHaveWrittenThem) {
  const Problem thin{
      Matmul{.src = {{7, 1024}, bf16}, .weights = {{1024, 40}, bf16, "ba"}, .dst = {{7, 40}, f32}}};
  expect_caught(thin, "nvptx:mma:sm_90a:8x32:thin", "__syncthreads();", "", "^fault: .*race");
}
TEST_F(PlantedFault, WrongTailOfTheRows) {
  expect_caught(product, mma, "(row < 70)", "(row <= 70)", "^fault: .*bounds");
}
TEST_F(PlantedFault, WrongTailOfARow) {
  expect_caught(normalization, rows, "|| point < Points", "|| point <= Points", "^fault: .*bounds");
}
TEST_F(PlantedFault, WrongFragmentIndex) {
  expect_caught(product, mma, "a[down], b[0], b[1]", "a[down], b[0], b[2]", "^wrong result");
}
TEST_F(PlantedFault, KeysReplacedWhileAWarpReadsThem) {
  expect_caught(attending, fused, "__syncthreads();  // These values", "//", "^fault: .*race");
}
TEST_F(PlantedFault, SumsThatDoNotFollowTheMaximum) {
  expect_caught(attending, fused, "*= fading;", "*= 1;", "^wrong result");
}
TEST_F(PlantedFault, WrongStepInADescriptor) {
  expect_caught(product, wgmma, "u64{1024} / 16", "u64{0} / 16", "^wrong result");
}

}  // namespace
}  // namespace primjit::test
