// Where RandomTest tries a problem in every way, this draws one way for each of many more. The variables
// PRIMJIT_TEST_PROBLEMS and PRIMJIT_TEST_SEED give their number and the first one's seed.

#include <fmt/format.h>

#include "tests/support/draw.hpp"
#include "tests/support/fixtures.hpp"
#include "tests/support/random_problems.hpp"
#include "tests/support/trace.hpp"

namespace primjit::test {
namespace {

using Soak = SettingsTest;

// The first candidate and the tuned ones always run. The others take far longer, so they take turns.
int check_one(std::uint64_t seed, Isa best) {
  Draw draw(seed);
  const Isa isa = std::min(best, draw.one_in(32) ? Isa::baseline : draw.pick({Isa::avx2, Isa::avx512}));
  set_max_cpu_isa(isa);
  Problem problem = random_problem(static_cast<PrimitiveKind>(seed % kind_count), seed);
  problem.attributes.scratchpad = draw.one_in(4) ? ScratchpadMode::library : ScratchpadMode::user;
  if (draw.one_in(8)) problem.threads = static_cast<int>(draw.between(4, 64));
  const Placement placement =
      draw.pick({Placement::back, Placement::back, Placement::front, Placement::misaligned});
  const bool runs_all = draw.one_in(16);
  const Trace trace(fmt::format("{}, {}\n{}", to_string(isa), to_string(placement), to_string(problem)));
  const Solved solved(problem);
  int runs = 0;
  for (const PrimitiveDesc& desc : candidates(describe(problem))) {
    const bool is_wanted = runs == 0 || runs_all || desc.impl_info_str().starts_with("x64:");
    const int tile = inexact_winograd_tile(desc);
    if (!is_wanted || (tile == 0 && !is_judged_by_reference(desc, problem))) continue;
    const Trace impl(desc.impl_info_str());
    const auto faults = [&](const Solved& judge) {
      return judge.faults(Primitive(desc), placement, problem.in_place);
    };
    EXPECT_EQ(tile == 0 ? faults(solved) : faults({solved.inputs, reference(problem, solved.inputs, tile)}),
              "");
    ++runs;
  }
  return runs;
}

TEST_F(Soak, RandomRequestsGiveRightResults) {
  const Isa best = max_cpu_isa();
  const std::uint64_t count = setting("PRIMJIT_TEST_PROBLEMS", 500);
  const std::uint64_t first = setting("PRIMJIT_TEST_SEED", 10'000);
  std::uint64_t runs = 0;
  for (std::uint64_t seed = first; seed < first + count; ++seed) {
    const Trace trace(fmt::format("PRIMJIT_TEST_SEED={} PRIMJIT_TEST_PROBLEMS=1", seed));
    try {
      runs += check_one(seed, best);
    } catch (const std::exception& error) {
      ADD_FAILURE() << "threw: " << error.what();
    }
  }
  fmt::print("{} requests, {} executions\n", count, runs);
}

}  // namespace
}  // namespace primjit::test
