// Builds cubins, which needs no device.

#include <primjit/unstable.hpp>

#include <set>
#include <span>

#include "tests/support/fixtures.hpp"
#include "tests/support/shapes.hpp"

namespace primjit::test {
namespace {

// Builds the candidates whose names hold `part`, and returns their algorithms.
std::set<std::string> build(const Problem& problem, std::string_view architecture,
                            std::string_view part = {}) {
  std::set<std::string> algorithms;
  for (const PrimitiveDesc& desc :
       candidates({problem.operation, problem.attributes, unstable::gpu_target(architecture)})) {
    const std::string& name = desc.impl_info_str();
    if (name.find(part) == std::string::npos) continue;
    algorithms.insert(name.substr(6, name.find(':', 6) - 6));
    for (const unstable::KernelDump& kernel : unstable::dump_kernels(desc)) {
      SCOPED_TRACE(name + "\n" + kernel.log);
      EXPECT_EQ(kernel.source.find("#include"), std::string::npos);
      EXPECT_TRUE(kernel.registers > 0 && kernel.registers * kernel.threads <= 65536);
      EXPECT_TRUE(kernel.spill_bytes == 0 && kernel.stack_bytes == 0);
      for (const char* complaint : {"warning", "C75", "Performance Loss"})
        EXPECT_EQ(kernel.log.find(complaint), std::string::npos);
      // With fewer, its consumers would wait for ever for the registers that they ask for.
      EXPECT_TRUE(kernel.ptx.find("setmaxnreg") == std::string::npos || kernel.registers == 168);
    }
  }
  return algorithms;
}

constexpr std::array architectures{"sm_75", "sm_80", "sm_86", "sm_89", "sm_90a", "sm_100", "sm_120"};

Problem product(DataType type, DataType result, std::int64_t rows = 4096, std::int64_t columns = 4096,
                const char* weights = "ba") {
  return {Matmul{.src = {{rows, 1024}, type},
                 .weights = {{1024, columns}, type, weights},
                 .bias = tensor({1, columns}),
                 .dst = {{rows, columns}, result}},
          {.post_ops = {eltwise(EltwiseAlgorithm::gelu_erf)}}};
}

Problem implicit_product(DataType type) {
  return {Convolution{.src = {{32, 256, 14, 14}, type, "axb"},
                      .weights = {{256, 256, 3, 3}, type, "any"},
                      .dst = {{32, 256, 14, 14}, type, "axb"},
                      .padding = {1, 1}},
          {.post_ops = {relu()}}};
}

Problem narrow_product(DataType weights, std::int64_t rows, std::int64_t depth, std::int64_t group) {
  const Quantization along_the_sum{Arg::weights, group > 0 ? 3 : 2, group > 0 ? Dims{group, 1} : Dims{}};
  return {Matmul{.src = {{rows, depth}, bf16},
                 .weights = {{depth, 4096}, weights, "any"},
                 .dst = {{rows, 4096}, bf16}},
          {.scales = {along_the_sum},
           .zero_points = {{Arg::weights, along_the_sum.mask, along_the_sum.groups, weights}}}};
}

Attention attending(std::int64_t queries, std::int64_t size, const Tags& tags = {}) {
  return attention({.heads = {4, 32},
                    .queries = queries,
                    .keys = 4096,
                    .key_size = size,
                    .shared_heads = {4, 8},
                    .causal = CausalMask::bottom_right,
                    .type = bf16},
                   tags);
}

TEST(Architectures, EachBuildsEveryFamilyThatItClaims) {
  for (const std::string_view architecture : architectures) {
    std::set<std::string> expected{"fma", "mma"};
    if (architecture == "sm_75") expected.erase("mma");
    if (architecture == "sm_90a") expected.insert("wgmma");
    EXPECT_EQ(build(product(bf16, bf16), architecture, ":128x128"), expected);
    const MemoryDesc rows({4096, 4096}, bf16);
    EXPECT_EQ(build({LayerNormalization{rows, rows}}, architecture), std::set<std::string>{"rows"});
    EXPECT_EQ(build({Reorder{rows, {rows.dims(), f16, "ba"}}}, architecture, "transpose"),
              std::set<std::string>{"transpose"});
  }
}

TEST(Architectures, TheLargestTilesFitTheirRegisters) {
  for (const Problem& problem : {product(f16, f16), product(s8, s8), implicit_product(bf16)})
    EXPECT_EQ(build(problem, "sm_90a", ":128x256"), (std::set<std::string>{"mma", "wgmma"}));
}

TEST(Architectures, DecodingKernelsFitTheirRegisters) {
  for (const Problem& problem : {narrow_product(u4, 4096, 4096, 32), narrow_product(s8, 4096, 28672, 0)})
    EXPECT_EQ(build(problem, "sm_90a", "mma:"), (std::set<std::string>{"mma", "wgmma"}));
  for (const int rows : {1, 16, 32})
    EXPECT_EQ(build(narrow_product(u4, rows, 4096, 128), "sm_90a", ":thin"), std::set<std::string>{"mma"});
}

TEST(Architectures, LargeSetOfTunedKernelsHasNoSpills) {
  Problem tf32 = product(f32, f32);
  tf32.attributes.math_mode = MathMode::tf32;
  for (const char* architecture : architectures) {
    for (const Problem& problem :
         {product(f16, f16), product(bf16, f32, 4096, 4096, "ab"), product(s8, s8),
          product(f32, f32, 4096, 4096, "ab"), product(f64, f64), tf32, product(bf16, bf16, 16),
          product(f16, f16, 4096, 24), implicit_product(f16), narrow_product(u4, 4096, 4096, 128),
          narrow_product(s8, 16, 4096, 0)})
      EXPECT_FALSE(build(problem, architecture, "ma:").empty());
  }
}

TEST(Architectures, AttentionIsFirstOfAllOneKernelOnTensorCores) {
  for (const char* architecture : std::span(architectures).subspan(1)) {
    for (const Attention& op : {attending(4096, 128), attending(1, 64)}) {
      const PrimitiveDesc desc(op, {}, unstable::gpu_target(architecture));
      SCOPED_TRACE(desc.impl_info_str());
      EXPECT_TRUE(desc.impl_info_str().starts_with("nvptx:fused:"));
      EXPECT_EQ(desc.memory_consumption(), 0);
      const std::vector<unstable::KernelDump> kernels = unstable::dump_kernels(desc);
      ASSERT_EQ(kernels.size(), 1);
      EXPECT_TRUE(kernels[0].spill_bytes == 0 && kernels[0].stack_bytes == 0) << kernels[0].log;
      for (const char* instruction : {"mma.sync", "cp.async"})
        EXPECT_NE(kernels[0].ptx.find(instruction), std::string::npos);
    }
  }
}

TEST(Architectures, AttentionIsSplitWhereOneKernelWouldLeaveTheDeviceIdle) {
  const Attention op = attention(
      {.heads = {1, 32}, .queries = 1, .keys = 32768, .key_size = 128, .shared_heads = {1, 8}, .type = bf16});
  EXPECT_EQ(PrimitiveDesc(op, {}, unstable::gpu_target("sm_90a")).impl_info_str(),
            "nvptx:fused:sm_90a:64x64:split");
}

TEST(Architectures, LargeSetOfAttentionKernelsHasNoSpills) {
  std::vector<Attention> all{attending(1, 128), attending(4096, 33), attending(4096, 96, {.weights = "abdc"}),
                             attending(4096, 128)};
  all.emplace_back(attending(4096, 128)).keys = {{4, 8, 4096, 128}, bf16, "abdc"};
  all.emplace_back(attending(4096, 64)).mask = {{4096, 4096}, bf16};
  all.emplace_back(attending(4096, 256)).mask = {{4096, 4096}, f32, "ba"};
  for (const char* architecture : std::span(architectures).subspan(1)) {
    for (const Attention& op : all) {
      SCOPED_TRACE(to_string(Problem{op}));
      EXPECT_EQ(build({op}, architecture, ":fused:"), std::set<std::string>{"fused"});
    }
  }
}

TEST(Architectures, ADeclineSaysWhatIsNeeded) {
  const auto reasons = [](const Problem& problem, const char* architecture) {
    const PrimitiveDesc desc(problem.operation, problem.attributes, unstable::gpu_target(architecture));
    std::string all;
    for (const auto& [name, reason] : desc.declined()) all += name + " " + reason + "\n";
    return all;
  };
  EXPECT_EQ(reasons(product(f16, f16), "sm_75"),
            "nvptx:wgmma:sm_75 needs sm_90a, got sm_75\nnvptx:mma:sm_75 needs sm_80 or later, got sm_75\n");
  EXPECT_NE(reasons(product(f32, f32), "sm_80").find("needs the math mode tf32"), std::string::npos);
  EXPECT_TRUE(reasons({attending(64, 64)}, "sm_75").starts_with("nvptx:fused:sm_75 needs sm_80 or later"));
  EXPECT_TRUE(reasons({attending(64, 512)}, "sm_86").starts_with("nvptx:fused:sm_86 heads of 512 and 512"));
  EXPECT_TRUE(reasons({attention({})}, "sm_80")
                  .starts_with("nvptx:fused:sm_80 would round src, keys or values of f32"));
  EXPECT_TRUE(refuses([] { unstable::gpu_target("sm_70"); }, {"sm_70", "sm_75", "sm_90a"}));
}

}  // namespace
}  // namespace primjit::test
