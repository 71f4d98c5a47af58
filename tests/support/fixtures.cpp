#include "tests/support/fixtures.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <set>
#include <utility>

#include "tests/support/samples.hpp"
#include "tests/support/trace.hpp"

namespace primjit {

void PrintTo(const MemoryDesc& desc, std::ostream* out) { *out << to_string(desc); }
void PrintTo(Isa isa, std::ostream* out) { *out << to_string(isa); }

namespace test {
namespace {

constexpr std::int64_t most_interpreted_work = 40'000;

// One fault tends to fail every problem of a test.
bool has_failed_enough() {
  const testing::TestResult& result = *testing::UnitTest::GetInstance()->current_test_info()->result();
  return std::cmp_greater_equal(result.total_part_count(), setting("PRIMJIT_TEST_FAILURES", 3));
}

void check_arguments(const Problem& problem, const PrimitiveDesc& desc) {
  const Descs declared = declared_args(problem);
  const bool trains = direction_of(problem.operation) == Direction::forward_training;
  const bool workspace = has_workspace(problem.operation);
  EXPECT_EQ(static_cast<bool>(desc.workspace_desc()), workspace);
  EXPECT_EQ(desc.num_outputs(), std::ssize(operands_of(problem).outputs) + (workspace && trains));
  for (const Arg arg : desc.args()) {
    if (arg == Arg::workspace) continue;
    ASSERT_TRUE(declared.contains(arg)) << to_string(arg) << " is asked for";
    const MemoryDesc& asked = declared.at(arg);
    const MemoryDesc& chosen = desc.arg_desc(arg);
    if (arg >= scales_arg(Arg::src)) {
      EXPECT_TRUE(chosen.element_count() == asked.element_count() && chosen.type() == asked.type())
          << to_string(arg) << " became " << to_string(chosen);
    } else if (asked.format() != Format::any) {
      EXPECT_EQ(chosen, asked) << to_string(arg);
    } else {
      EXPECT_TRUE(chosen.dims() == asked.dims() && chosen.type() == asked.type() &&
                  (chosen.format() == Format::strided ||
                   (chosen.format() == Format::packed &&
                    (arg == Arg::weights || arg == Arg::state_weights || arg == Arg::projection_weights))))
          << to_string(arg) << " became " << to_string(chosen);
    }
  }
}

// Whether the tuned generators, and not only the general one, must take it.
bool is_tuned(const Problem& problem) {
  const auto is_f32 = [](const auto& entry) { return entry.second.type() == f32; };
  return work_of(problem) > 0 && max_cpu_isa() >= Isa::avx2 &&
         std::ranges::all_of(declared_args(problem), is_f32) && problem.attributes.scales.empty() &&
         kind_of(problem) <= PrimitiveKind::reorder && !is_backward(direction_of(problem.operation));
}

void check_candidate_list(const Problem& problem) {
  const std::vector<PrimitiveDesc> list = candidates(describe(problem));
  std::set<std::string> names;
  for (const PrimitiveDesc& desc : list) {
    EXPECT_TRUE(names.insert(desc.impl_info_str()).second) << desc.impl_info_str() << " comes twice";
    EXPECT_EQ(desc.workspace_desc(), list[0].workspace_desc());
    check_arguments(problem, desc);
  }
  if (volume(operands_of(problem).outputs.begin()->second.dims()) == 0) return;
  if (list[0].engine().kind() == Engine::Kind::gpu) return;
  EXPECT_TRUE(is_interpreter(list.back()));

  // LLVM may go before the tuned generators, but only where it is expected to take half their time.
  const std::string& first = list[0].impl_info_str();
  const auto tuned = std::ranges::find_if(
      list, [](const PrimitiveDesc& desc) { return desc.impl_info_str().starts_with("x64:"); });
  const bool has_its_place =
      tuned != list.end() && (tuned == list.begin() || problem.attributes.deterministic ||
                              2 * list[0].time_estimate() < tuned->time_estimate());
  if (is_tuned(problem) ? has_its_place : !is_interpreter(list[0]) || !has_backend("llvm")) return;
  std::string reasons;
  for (const Declined& declined : list[0].declined())
    reasons += "\n  " + declined.name + ": " + declined.reason;
  ADD_FAILURE() << "the first candidate is " << first << reasons;
}

// What the stand-in driver found, if that is the one in use.
std::string stand_in_fault() {
  void* driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
  void* hook = driver != nullptr ? dlsym(driver, "stand_in_last_fault") : nullptr;
  return hook != nullptr ? fmt::format("\n{}", reinterpret_cast<const char* (*)()>(hook)()) : "";
}

// The CPU's tensors may have vast gaps, but a GPU has to hold those too.
bool fits_the_engine(const Problem& problem) {
  const Engine engine = tested_engine();
  std::size_t bytes = 0;
  for (const auto& [arg, desc] : declared_args(problem)) bytes += desc.size_bytes();
  return engine == Engine::cpu() || bytes < gpu_info(engine.index()).memory_bytes / 2;
}

bool reads_workspace(const Problem& problem) {
  return has_workspace(problem.operation) && is_backward(direction_of(problem.operation));
}

Values workspace_of(const Primitive& forward, const Inputs& inputs) {
  Call call(forward.desc(), inputs);
  call.run(forward);
  return call[Arg::workspace].read();
}

}  // namespace

std::uint64_t setting(const char* name, std::uint64_t absent) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::stoull(text) : absent;
}

std::vector<PrimitiveDesc> candidates(PrimitiveDesc desc) {
  std::vector<PrimitiveDesc> list{desc};
  while (desc.next_impl()) list.push_back(desc);
  return list;
}

PrimitiveDesc describe(const Problem& problem) {
  set_num_threads(problem.threads);
  if (!problem.hinted && !reads_workspace(problem))
    return {problem.operation, problem.attributes, tested_engine()};
  return {problem.operation, problem.attributes, tested_engine(), describe(forward_of(problem))};
}

bool has_backend(std::string_view name) {
  return std::ranges::any_of(backends(), [&](const Backend& backend) {
    return backend.name == name && backend.unavailable.empty();
  });
}

bool is_interpreter(const PrimitiveDesc& desc) { return desc.impl_info_str() == "ref:interpreter"; }

int inexact_winograd_tile(const PrimitiveDesc& desc) {
  const std::string& name = desc.impl_info_str();
  if (!name.starts_with("x64:winograd") || !has_infinity(desc.weights_desc().type())) return 0;
  return name.ends_with("4x4") ? 4 : 2;
}

bool is_judged_by_reference(const PrimitiveDesc& desc, const Problem& problem) {
  if (is_interpreter(desc)) return work_of(problem) <= most_interpreted_work;
  return inexact_winograd_tile(desc) == 0;
}

Inputs inputs_with_workspace(const Problem& problem) {
  Inputs inputs = make_inputs(problem);
  if (reads_workspace(problem)) {
    const Problem forward = forward_of(problem);
    inputs[Arg::workspace] = workspace_of(Primitive(describe(forward)), make_inputs(forward));
  }
  return inputs;
}

Solved::Solved(const Problem& problem)
    : inputs(inputs_with_workspace(problem)), expected(reference(problem, inputs)) {}

std::string Solved::faults(const Primitive& primitive, Placement placement, bool in_place) const {
  Call call(primitive.desc(), inputs, placement, in_place);
  const Stream queue(tested_engine());
  primitive.execute(queue, call.args());
  queue.wait();
  const std::string wrong = call.mismatches(expected);
  return wrong.empty() ? call.damage() : wrong;
}

SettingsTest::~SettingsTest() {
  set_num_threads(threads_);
  set_max_cpu_isa(isa_);
  set_cache_capacity(capacity_);
  set_tuning_file("");
  set_verbose(false);
  set_verbose_callback({});
  set_perf_map(false);
}

void IsaTest::SetUp() {
  if (max_cpu_isa() < GetParam()) GTEST_SKIP() << to_string(GetParam()) << " is not available";
  set_max_cpu_isa(GetParam());
}

void IsaTest::for_each_impl(const Problem& problem, const std::function<void(const Primitive&)>& visit) {
  const char* only = std::getenv("PRIMJIT_TEST_IMPL");
  for (const PrimitiveDesc& desc : candidates(describe(problem))) {
    if (only != nullptr && !desc.impl_info_str().starts_with(only)) continue;
    if (!is_judged_by_reference(desc, problem)) continue;
    const bool names_avx2 = desc.impl_info_str().find("avx2") != std::string::npos;
    if (GetParam() != Isa::avx2 && (names_avx2 || is_interpreter(desc))) continue;
    const Trace trace(desc.impl_info_str());
    visit(Primitive(desc));
  }
}

void IsaTest::check(const Problem& problem) {
  const Inputs inputs = make_inputs(problem);
  check(problem, Solved(inputs, reference(problem, inputs)));
}

void IsaTest::check(const Problem& problem, const Values& expected) {
  Ranges ranges;
  for (const Real value : expected) ranges.push_back(Range::of(value));
  check(problem, Solved(make_inputs(problem), {{operands_of(problem).outputs.begin()->first, ranges}}));
}

void IsaTest::check_every_pass(const Operation& forward) {
  for (const Operation& pass : passes_of(forward)) check({pass});
}

// The different ones that the forward candidates write.
std::vector<Values> IsaTest::workspaces_for(const Problem& problem) {
  const Problem forward = forward_of(problem);
  const Inputs inputs = make_inputs(forward);
  const Trace trace("the forward pass");
  std::vector<Values> workspaces;
  for_each_impl(forward, [&](const Primitive& primitive) {
    Values workspace = workspace_of(primitive, inputs);
    if (std::ranges::find(workspaces, workspace) == workspaces.end())
      workspaces.push_back(std::move(workspace));
  });
  return workspaces;
}

void IsaTest::check(Problem problem, Solved solved) {
  if (has_failed_enough() || !fits_the_engine(problem)) return;
  const Trace trace(to_string(problem));
  std::set<std::string> faulty;
  const auto run = [&](const Primitive& primitive, Placement placement) {
    const std::string& name = primitive.desc().impl_info_str();
    if (faulty.contains(name)) return;
    const Trace where(to_string(placement));
    const std::string fault = solved.faults(primitive, placement, problem.in_place);
    if (fault.empty()) return;
    faulty.insert(name);
    ADD_FAILURE() << fault;
  };
  try {
    check_candidate_list(problem);
    for (Values& workspace : reads_workspace(problem) ? workspaces_for(problem) : std::vector<Values>(1)) {
      if (reads_workspace(problem)) solved.inputs[Arg::workspace] = std::move(workspace);
      problem.attributes.scratchpad = ScratchpadMode::library;
      for_each_impl(problem, [&](const Primitive& primitive) { run(primitive, Placement::misaligned); });
      problem.attributes.scratchpad = ScratchpadMode::user;
      for_each_impl(problem, [&](const Primitive& primitive) {
        run(primitive, Placement::back);
        // A GPU's buffers are guarded on both sides at once.
        if (!is_interpreter(primitive.desc()) && tested_engine() == Engine::cpu())
          run(primitive, Placement::front);
      });
    }
  } catch (const std::exception& error) {
    ADD_FAILURE() << "threw: " << error.what() << stand_in_fault();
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
