// Choosing by name, explanations, the verbose log, and the kernels' code and names.

#include <fmt/format.h>
#include <primjit/unstable.hpp>

#include <regex>

#include "tests/support/child.hpp"
#include "tests/support/fixtures.hpp"
#include "tests/support/folder.hpp"
#include "tests/support/random_problems.hpp"

namespace primjit::test {
namespace {

Matmul product(std::int64_t m, std::int64_t k, std::int64_t n) {
  return {.src = {{m, k}, f32}, .weights = {{k, n}, f32}, .dst = {{m, n}, f32}};
}

class Inspection : public SettingsTest {
 protected:
  void SetUp() override {
    if (!has_backend("x64")) GTEST_SKIP() << "there is no x64 back end";
  }

  PrimitiveDesc desc = describe({product(24, 40, 56)});
};

TEST_F(Inspection, SelectsEachImplementationByItsNameFromAnyOther) {
  const std::vector<PrimitiveDesc> all = candidates(desc);
  for (PrimitiveDesc from : all) {
    for (std::size_t i = 0; i < all.size(); ++i) {
      from.select_impl(all[i].impl_info_str());
      EXPECT_EQ(from.impl_info_str(), all[i].impl_info_str());
      EXPECT_EQ(candidates(from).size(), all.size() - i);
    }
  }
}

TEST_F(Inspection, SelectsByWholeLeadingPartsAndListsTheNamesOtherwise) {
  const std::string first = desc.impl_info_str();
  desc.select_impl("ref");
  EXPECT_EQ(desc.impl_info_str(), "ref:interpreter");
  for (const char* name : {"x6", "", "interpreter", "X64", "fastest"}) {
    EXPECT_TRUE(refuses([&] { desc.select_impl(name); }, {first.c_str(), "ref:interpreter"})) << name;
    EXPECT_EQ(desc.impl_info_str(), "ref:interpreter");
  }
  desc.select_impl("x64");
  EXPECT_EQ(desc.impl_info_str(), first);
}

TEST_F(Inspection, ExplainsEveryCandidateOfEveryKindWithoutCompiling) {
  const std::uint64_t kernels = cache_stats().kernels.misses;
  for (int kind = 0; kind < kind_count; ++kind) {
    for (std::uint64_t seed = 0; seed < 8; ++seed) {
      const Problem problem = random_problem(static_cast<PrimitiveKind>(kind), seed);
      SCOPED_TRACE(to_string(problem));
      const std::vector<PrimitiveDesc> all = candidates(describe(problem));
      const unstable::Explanation parts = unstable::explanation(all.back());
      const std::string text = all.back().explain();
      ASSERT_EQ(parts.impls.size(), all.size());
      for (std::size_t i = 0; i < all.size(); ++i) {
        const unstable::Explanation::Impl& impl = parts.impls[i];
        EXPECT_EQ(impl.name, all[i].impl_info_str());
        EXPECT_EQ(impl.scratch_bytes, all[i].memory_consumption());
        EXPECT_EQ(impl.layouts.size(), all[i].args().size());
        double seconds = 0;
        for (const auto& share : impl.shares) seconds += share.seconds;
        EXPECT_NEAR(seconds, all[i].time_estimate(), 1e-9 * seconds);
        EXPECT_TRUE(contains(text, (i + 1 == all.size() ? "\n* " : "\n  ") + impl.name + '\n'));
        if (i > 0 && parts.impls[i - 1].estimate > impl.estimate) {
          EXPECT_NE(impl.place, "") << impl.name;
        }
      }
      for (const auto& [name, reason] : all[0].declined())
        EXPECT_TRUE(contains(text, fmt::format("{} declined: {}\n", name, reason)));
    }
  }
  EXPECT_EQ(cache_stats().kernels.misses, kernels);
}

TEST_F(Inspection, NamesTheLimitThatBoundsAProblem) {
  const auto bound = [&](const Operation& operation) {
    return unstable::explanation(describe({operation})).impls[0].shares[0].limit;
  };
  EXPECT_EQ(bound(product(1024, 1024, 1024)), "arithmetic");
  EXPECT_EQ(bound(product(1, 65536, 65536)), "memory");
  EXPECT_EQ(bound(product(1, 1, 1)), "overhead");
}

TEST_F(Inspection, EstimatesGrowWithTheWorkAndShrinkWithThreads) {
  const auto estimate = [](std::int64_t rows, int threads) {
    return describe({.operation = product(rows, 512, 512), .threads = threads}).time_estimate();
  };
  EXPECT_NEAR(estimate(4096, 1) / estimate(1024, 1), 4, 0.5);
  EXPECT_NEAR(estimate(4096, 1) / estimate(4096, 4), 4, 0.8);
}

TEST_F(Inspection, LogsCreationsAndExecutionsOnlyWhileVerbose) {
  const Problem problem{product(5, 77, 3)};
  const PrimitiveDesc small = describe(problem);
  Call call(small, make_inputs(problem));
  std::vector<std::string> lines;
  set_verbose_callback([&](std::string_view line) { lines.emplace_back(line); });
  set_cache_capacity(0);
  set_cache_capacity(64 << 20);

  set_verbose(true);
  const Primitive first(describe(problem));
  const Primitive second(describe(problem));
  call.run(second);
  set_verbose(false);
  call.run(Primitive(small));

  ASSERT_EQ(lines.size(), 3);
  for (std::size_t i = 0; const char* event : {"create:cache_miss", "create:cache_hit", "exec"}) {
    const std::string start = fmt::format("primjit_verbose,v1,{},cpu,{},{},", event, small.impl_info_str(),
                                          unstable::problem_text(small));
    const std::string& line = lines[i++];
    ASSERT_TRUE(line.starts_with(start)) << line;
    EXPECT_TRUE(std::regex_match(line.substr(start.size()), std::regex(R"(\d+\.\d{6})"))) << line;
  }
  EXPECT_TRUE(contains(lines[2], "--matmul "));
  EXPECT_TRUE(contains(lines[2], " 5x77:77x3,"));
}

TEST_F(Inspection, ProblemTextsNeedNoQuotingAndTellRequestsApart) {
  const std::regex plain("[-+=:._ A-Za-z0-9]+");
  for (int kind = 0; kind < kind_count; ++kind) {
    for (std::uint64_t seed = 0; seed < 20; ++seed) {
      const std::string text =
          unstable::problem_text(describe(random_problem(static_cast<PrimitiveKind>(kind), seed)));
      EXPECT_TRUE(std::regex_match(text, plain)) << text;
    }
  }
  Matmul transposed = product(24, 40, 56);
  transposed.weights = MemoryDesc({40, 56}, f32, "ba");
  EXPECT_NE(unstable::problem_text(describe({transposed})), unstable::problem_text(desc));
}

TEST_F(Inspection, DumpsThePlanAndTheCodeOfEachBackEnd) {
  for (const char* part : {"src", "weights", "dst", "24", "40", "56"})
    EXPECT_TRUE(contains(unstable::dump_plan(desc), part));
  for (const PrimitiveDesc& each : candidates(desc)) {
    const std::string& name = each.impl_info_str();
    const Primitive cached(each);
    const std::vector<unstable::CodeDump> kernels = unstable::dump_code(each);
    EXPECT_EQ(kernels.empty(), name == "ref:interpreter");
    std::string assembly;
    for (const unstable::CodeDump& kernel : kernels) {
      EXPECT_FALSE(kernel.instructions.empty());
      EXPECT_EQ(kernel.llvm_ir.find("define ") != std::string::npos, name.starts_with("llvm:")) << name;
      assembly += kernel.assembly;
    }
    if (kernels.empty() || !has_backend("llvm")) continue;
    EXPECT_TRUE(contains(assembly, "vfmadd")) << name;
    EXPECT_TRUE(contains(assembly, "ret")) << name;
  }
}

TEST_F(Inspection, NamesKernelsForPerfOnlyOnRequest) {
  EXPECT_TRUE(holds_in_child([&] {
    const std::string path = fmt::format("/tmp/perf-{}.map", getpid());
    std::filesystem::remove(path);
    set_cache_capacity(0);
    const Primitive unnamed(describe({product(7, 33, 19)}));
    if (std::filesystem::exists(path)) return false;

    set_perf_map(true);
    const Primitive named(describe({product(9, 35, 21)}));
    std::ifstream map(path);
    std::filesystem::remove(path);
    // Each line gives the place of the very bytes that the dump has under that name.
    const std::vector<unstable::CodeDump> kernels = unstable::dump_code(named.desc());
    std::size_t found = 0;
    void* start = nullptr;
    std::size_t size = 0;
    for (std::string name; map >> start >> std::hex >> size >> name; ++found) {
      const auto kernel = std::ranges::find(kernels, name, &unstable::CodeDump::name);
      if (kernel == kernels.end() ||
          kernel->instructions != std::string_view(static_cast<char*>(start), size))
        return false;
    }
    return found >= kernels.size() && found > 0;
  }));
}

}  // namespace
}  // namespace primjit::test
