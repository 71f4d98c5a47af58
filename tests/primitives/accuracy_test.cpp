// Eltwise functions and their derivatives against libm. PRIMJIT_TEST_STRIDE sets the distance between the
// f32 values that are tried, and PRIMJIT_TEST_REPORT=1 prints the worst errors.

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cfloat>
#include <set>

#include "tests/support/fixtures.hpp"
#include "tests/support/shapes.hpp"

namespace primjit::test {
namespace {

using enum EltwiseAlgorithm;

Problem applied_to(const EltwisePostOp& function, const Values& values, DataType type = f32,
                   Direction direction = Direction::forward) {
  const MemoryDesc desc({std::ssize(values)}, type);
  Problem problem{
      .operation = Eltwise{desc, desc, function.algorithm, function.alpha, function.beta, direction},
      .values = {{Arg::src, values}}};
  if (is_backward(direction)) problem.values[Arg::diff_dst] = Values(values.size(), 1);
  return problem;
}

// The error in ulp where the bound is relative, and elsewhere in roundings of 1.
std::string worst_errors(const EltwisePostOp& function, const Problem& problem, const Values& results) {
  const auto& op = std::get<Eltwise>(problem.operation);
  const DataType type = op.src.type();
  Real relative = 0;
  Real absolute = 0;
  for (std::size_t i = 0; i < results.size(); ++i) {
    const Range x = Range::of(problem.values.at(Arg::src)[i]);
    const Range bound = is_backward(op.direction) ? derivative(function, x, type) : apply(function, x, type);
    const Real error = std::abs(results[i] - bound.middle());
    if (!std::isfinite(error)) continue;
    const Real ulp = spacing(type, bound.middle());
    if (bound.high - bound.low <= 64 * ulp) {
      relative = std::max(relative, error / ulp);
    } else if (std::abs(bound.middle()) < 2) {
      absolute = std::max(absolute, error / unit_roundoff(type));
    }
  }
  return fmt::format("{:.2f} ulp, {:.2f} absolute", relative, absolute);
}

// One reference serves all instruction sets, as it takes far longer than they do.
class Accuracy : public SettingsTest {
 protected:
  static void check(const EltwisePostOp& function, const Problem& problem) {
    const Values& values = problem.values.at(Arg::src);
    const Ranges expected = reference(problem, problem.values).begin()->second;
    const auto& op = std::get<Eltwise>(problem.operation);
    std::set<std::string> seen;
    for (const PrimitiveDesc& desc : candidates_of_every_isa(problem)) {
      const std::string& name = desc.impl_info_str();
      if (!seen.insert(name).second) continue;
      const std::string title =
          fmt::format("{} {} {}({}, {}) on {}", to_string(op.src.type()), to_string(op.direction),
                      to_string(op.algorithm), op.alpha, op.beta, name);
      const Values results = Call(desc, problem.values).run(Primitive(desc));
      std::string wrong;
      int count = 0;
      for (std::size_t i = 0; i < values.size(); ++i) {
        if (expected[i].contains(results[i]) || ++count > 3) continue;
        wrong += fmt::format("\n  of {:.17g}: {:.17g}, expected {}", values[i], results[i],
                             to_string(expected[i]));
      }
      EXPECT_EQ(count, 0) << title << wrong;
      if (setting("PRIMJIT_TEST_REPORT", 0) != 0 && facts_of(op.src.type()).bits > 16) {
        fmt::print("{}: {}\n", title, worst_errors(function, problem, results));
      }
    }
  }

  static void check_every_function(Values values, DataType type) {
    std::vector<EltwisePostOp> functions = eltwise_functions();
    for (const float exponent : {-1.0f, -2.0f, 7.0f, 100.0f, -0.5f, 0.1f, -3.3f, 12.5f}) {
      if (facts_of(type).bits > 16) functions.push_back({pow, 1, exponent});
    }
    for (Real& value : values) value = convert(type, value);
    for (const EltwisePostOp& function : functions) {
      for (const Direction direction : {Direction::forward, Direction::backward}) {
        check(function, applied_to(function, values, type, direction));
      }
    }
  }

  static void check_exhaustively(DataType type) {
    Values values;
    for (int bits = 0; bits < 1 << 16; ++bits) {
      values.push_back(load(type, reinterpret_cast<const std::byte*>(&bits), 0));
    }
    check_every_function(values, type);
  }

 private:
  static std::vector<PrimitiveDesc> candidates_of_every_isa(const Problem& problem) {
    const Isa best = max_cpu_isa();
    std::vector<PrimitiveDesc> all;
    for (const Isa isa : {Isa::baseline, std::min(best, Isa::avx2), best}) {
      set_max_cpu_isa(isa);
      for (const PrimitiveDesc& desc : candidates(describe(problem))) all.push_back(desc);
    }
    return all;
  }
};

// Each with its neighbours and its negative.
Values around(const Values& magnitudes, DataType type) {
  Values values{NAN, INFINITY, -INFINITY};
  for (const Real magnitude : magnitudes) {
    for (const int steps : {-1, 0, 1}) {
      const Real x = convert(type, magnitude) + steps * spacing(type, magnitude);
      values.insert(values.end(), {x, -x});
    }
  }
  return values;
}

// Where the functions bend, and their approximations hand over to one another.
void add_moderate_values(Values& values, int count) {
  for (int i = -count; i <= count; ++i)
    values.insert(values.end(), {i * 4.136L / count, i * 105.04L / count});
  for (int i = -count / 16; i <= count / 16; ++i) values.push_back(1 + i * FLT_EPSILON);
}

TEST_F(Accuracy, SpecialValuesInF32) {
  check_every_function(
      around({0,      FLT_TRUE_MIN, 1e-40, FLT_MIN, 1e-20, 0x1p-12,  0.5,  1,        1.5, 2.5,       3,
              9,      20,           44.4,  75,      87,    87.33655, 88.7, 88.72284, 100, 103.97208, 0x1p23,
              0x1p31, 1.8446743e19, 5e30,  FLT_MAX},
             f32),
      f32);
}

TEST_F(Accuracy, LargeSampleOfAllF32) {
  const std::uint64_t stride = setting("PRIMJIT_TEST_STRIDE", 131'101);
  Values values;
  for (std::uint64_t bits = 0; bits < 1ULL << 32; bits += stride) {
    values.push_back(std::bit_cast<float>(static_cast<std::uint32_t>(bits)));
  }
  add_moderate_values(values, static_cast<int>(values.size() / 4));
  check_every_function(values, f32);
}

TEST_F(Accuracy, LargeSampleOfAllF64) {
  Values values = around({0, DBL_TRUE_MIN, DBL_MIN, 0.5, 1, 2.5, 20, 27, 38, 355, 708.4, 709.78, 745.13,
                          0x1p52, 1.34e154, DBL_MAX},
                         f64);
  for (std::uint64_t i = 0; i < 4000; ++i) values.push_back(std::bit_cast<double>(i * 0x9e3779b97f4a7c15));
  add_moderate_values(values, 1500);
  check_every_function(values, f64);
}

TEST_F(Accuracy, LargeSetOfAllF16) { check_exhaustively(f16); }
TEST_F(Accuracy, LargeSetOfAllBf16) { check_exhaustively(bf16); }

using AccuracyTest = IsaTest;
INSTANTIATE_TEST_SUITE_P(, AccuracyTest, each_isa(), isa_name);

TEST_P(AccuracyTest, SmallSetOfHardArguments) {
  const Values big{INFINITY, 5e30f, 75};
  for (const EltwiseAlgorithm algorithm : {gelu_erf, gelu_tanh, mish, swish}) {
    check(applied_to({algorithm, 1}, big), big);
  }
  check(applied_to({softplus, 1}, {100}), {100});
  check(applied_to({exp}, {89, 1e30f, -104, -1e30f}), {INFINITY, INFINITY, 0, 0});
  check(applied_to({exp}, {-87, 88.7f}));
  check(applied_to({log}, {1e-40f}));
}

}  // namespace
}  // namespace primjit::test
