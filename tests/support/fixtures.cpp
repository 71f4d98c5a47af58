#include "tests/support/fixtures.hpp"

#include <algorithm>
#include <set>

#include "tests/support/trace.hpp"

namespace primjit {

void PrintTo(const MemoryDesc& desc, std::ostream* out) { *out << to_string(desc); }
void PrintTo(Isa isa, std::ostream* out) { *out << to_string(isa); }

namespace test {
namespace {

constexpr std::int64_t most_interpreted_work = 40'000;
// One fault tends to fail every problem of a test.
constexpr int most_failures = 3;

bool is_interpreter(const PrimitiveDesc& desc) { return desc.impl_info_str() == "ref:interpreter"; }

bool has_failed_enough() {
  return testing::UnitTest::GetInstance()->current_test_info()->result()->total_part_count() >= most_failures;
}

void check_candidate_list(const Problem& problem) {
  const auto declared = declared_args(problem);
  const std::vector<PrimitiveDesc> list = candidates(describe(problem));
  std::set<std::string> names;
  for (const PrimitiveDesc& desc : list) {
    EXPECT_TRUE(names.insert(desc.impl_info_str()).second) << desc.impl_info_str() << " comes twice";
    for (const Arg arg : desc.args()) {
      const MemoryDesc& asked = declared.at(arg);
      const MemoryDesc& chosen = desc.arg_desc(arg);
      if (asked.format() != Format::any) {
        EXPECT_EQ(chosen, asked) << to_string(arg);
      } else {
        EXPECT_TRUE(chosen.dims() == asked.dims() && chosen.type() == asked.type() &&
                    (chosen.format() == Format::strided ||
                     (chosen.format() == Format::packed && arg == Arg::weights)))
            << to_string(arg) << " became " << to_string(chosen);
      }
    }
  }
  if (volume(declared.at(Arg::dst).dims()) == 0) return;
  EXPECT_TRUE(is_interpreter(list.back()));

  const auto is_f32 = [](const auto& entry) { return entry.second.type() == f32; };
  if (work_of(problem) > 0 && std::ranges::all_of(declared, is_f32)) {
    std::string reasons;
    for (const Declined& declined : list[0].declined())
      reasons += "\n  " + declined.name + ": " + declined.reason;
    EXPECT_TRUE(list[0].impl_info_str().starts_with("x64:")) << "the first is not generated code" << reasons;
  }
}

}  // namespace

std::vector<PrimitiveDesc> candidates(PrimitiveDesc desc) {
  std::vector<PrimitiveDesc> list{desc};
  while (desc.next_impl()) list.push_back(desc);
  return list;
}

PrimitiveDesc describe(const Problem& problem) {
  set_num_threads(problem.threads);
  return {problem.operation, problem.attributes, Engine::cpu()};
}

SettingsTest::~SettingsTest() {
  set_num_threads(threads_);
  set_max_cpu_isa(isa_);
  set_cache_capacity(capacity_);
}

void IsaTest::SetUp() {
  if (max_cpu_isa() < GetParam()) GTEST_SKIP() << to_string(GetParam()) << " is not available";
  set_max_cpu_isa(GetParam());
}

void IsaTest::for_each_impl(const Problem& problem, const std::function<void(const Primitive&)>& visit) {
  for (const PrimitiveDesc& desc : candidates(describe(problem))) {
    const bool names_avx512 = desc.impl_info_str().find("avx512") != std::string::npos;
    if (GetParam() == Isa::avx512 && !names_avx512) continue;
    if (is_interpreter(desc) && work_of(problem) > most_interpreted_work) continue;
    const Trace trace(desc.impl_info_str());
    visit(Primitive(desc));
  }
}

void IsaTest::check(const Problem& problem) {
  const Inputs inputs = make_inputs(problem);
  check(problem, inputs, reference(problem, inputs));
}

void IsaTest::check(const Problem& problem, const Values& expected) {
  std::vector<Range> ranges;
  for (const Real value : expected) ranges.push_back(Range::of(value));
  check(problem, make_inputs(problem), ranges);
}

void IsaTest::check(Problem problem, const Inputs& inputs, const std::vector<Range>& expected) {
  if (has_failed_enough()) return;
  const Trace trace(to_string(problem));
  const auto run = [&](const Primitive& primitive, Placement placement) {
    if (has_failed_enough()) return;
    const Trace where(to_string(placement));
    Call call(primitive.desc(), inputs, placement);
    std::string fault = mismatches(call.run(primitive), expected, call[Arg::dst].desc().dims());
    if (fault.empty()) fault = call.damage();
    if (!fault.empty()) ADD_FAILURE() << fault;
  };
  try {
    check_candidate_list(problem);
    problem.attributes.scratchpad = ScratchpadMode::library;
    for_each_impl(problem, [&](const Primitive& primitive) { run(primitive, Placement::misaligned); });
    problem.attributes.scratchpad = ScratchpadMode::user;
    for_each_impl(problem, [&](const Primitive& primitive) {
      run(primitive, Placement::back);
      if (!is_interpreter(primitive.desc())) run(primitive, Placement::front);
    });
  } catch (const std::exception& error) {
    ADD_FAILURE() << "threw: " << error.what();
  }
}

testing::AssertionResult refuses(const std::function<void()>& action,
                                 std::initializer_list<const char*> words, Status status) {
  try {
    action();
  } catch (const Error& error) {
    const std::string message = error.what();
    if (error.status() != status) return testing::AssertionFailure() << "another status: " << message;
    for (const char* word : words) {
      if (message.find(word) == std::string::npos) {
        return testing::AssertionFailure() << '"' << word << "\" is missing from: " << message;
      }
    }
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

}  // namespace test
}  // namespace primjit
