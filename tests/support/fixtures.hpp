#pragma once

#include <gtest/gtest.h>

#include <functional>

#include "tests/support/call.hpp"
#include "tests/support/reference.hpp"

namespace primjit {

void PrintTo(const MemoryDesc& desc, std::ostream* out);
void PrintTo(Isa isa, std::ostream* out);

namespace test {

// A number from the environment.
std::uint64_t setting(const char* name, std::uint64_t absent);

// `desc` at each of its implementations in turn.
std::vector<PrimitiveDesc> candidates(PrimitiveDesc desc);
// Takes the problem's thread count.
PrimitiveDesc describe(const Problem& problem);
// Whether this build and this process can run the back end of that name.
bool has_backend(std::string_view name);

bool is_interpreter(const PrimitiveDesc& desc);
// 2 or 4 for a candidate that is Winograd's on floats, and otherwise 0.
int inexact_winograd_tile(const PrimitiveDesc& desc);
// Not the interpreter where it would take long, nor Winograd's on floats, which have a bound of their own.
bool is_judged_by_reference(const PrimitiveDesc& desc, const Problem& problem);

// As make_inputs, and the workspace that the first forward candidate writes, if the problem reads one.
Inputs inputs_with_workspace(const Problem& problem);

// A problem with its inputs, and what must come of them.
struct Solved {
  explicit Solved(const Problem& problem);
  Solved(Inputs given, Expected results) : inputs(std::move(given)), expected(std::move(results)) {}
  // Which values the primitive gets wrong, or what else it writes; or nothing.
  std::string faults(const Primitive& primitive, Placement placement = Placement::back,
                     bool in_place = false) const;

  Inputs inputs;
  Expected expected;
};

// Puts back the process's settings after the test.
class SettingsTest : public testing::Test {
 protected:
  ~SettingsTest() override;

  const Engine cpu = Engine::cpu();
  const Engine engine = tested_engine();
  const Stream stream{engine};

 private:
  int threads_ = num_threads();
  Isa isa_ = max_cpu_isa();
  std::size_t capacity_ = cache_capacity();
};

// Runs once for each instruction set, and is skipped for one that the CPU lacks. The runs share out the
// candidates: AVX2 takes all, and any other leaves out the interpreter and those that name AVX2.
//
// A test whose name starts with Small is cheap enough for an emulator.
class IsaTest : public SettingsTest, public testing::WithParamInterface<Isa> {
 protected:
  void SetUp() override;

  // Those that are judged by the reference.
  static void for_each_impl(const Problem& problem, const std::function<void(const Primitive&)>& visit);
  // Compares every candidate with the reference, with the caller's scratchpad and the library's, and with
  // each placement of the buffers. A backward pass is given the workspace of every forward candidate.
  static void check(const Problem& problem);
  // The same, where the main output is known.
  static void check(const Problem& problem, const Values& expected);
  // Checks a forward operation in each of its directions.
  static void check_every_pass(const Operation& forward);

 private:
  static void check(Problem problem, Solved solved);
  static std::vector<Values> workspaces_for(const Problem& problem);
};

inline auto each_isa() { return testing::ValuesIn(tested_isas({Isa::avx2, Isa::avx512})); }
inline std::string isa_name(const testing::TestParamInfo<Isa>& run) { return name_of_run(run.param); }

// Whether `action` throws an Error of this status whose message has all of the words.
testing::AssertionResult refuses(const std::function<void()>& action,
                                 std::initializer_list<const char*> words,
                                 Status status = Status::invalid_argument);

}  // namespace test
}  // namespace primjit
