#include <fmt/format.h>

#include <bit>
#include <cfloat>

#include "tests/support/fixtures.hpp"
#include "tests/support/shapes.hpp"

namespace primjit::test {
namespace {

using enum EltwiseAlgorithm;

Problem applied_to(const EltwisePostOp& function, const Values& values) {
  const MemoryDesc desc = tensor({std::ssize(values)});
  return {.operation = Reorder{desc, desc},
          .attributes = {.post_ops = {function}},
          .values = {{Arg::src, values}}};
}

class AccuracyTest : public IsaTest {
 protected:
  static void check_every_function(const Values& values) {
    std::vector<EltwisePostOp> functions = eltwise_functions();
    for (const float exponent : {-1.0f, -2.0f, 7.0f, 100.0f, -0.5f, 0.1f, -3.3f, 12.5f}) {
      functions.push_back({pow, 1, exponent});
    }
    for (const EltwisePostOp& function : functions) {
      const Problem problem = applied_to(function, values);
      const Ranges expected = reference(problem, problem.values).at(Arg::dst);
      for_each_impl(problem, [&](const Primitive& primitive) {
        const Values results = Call(primitive.desc(), problem.values).run(primitive);
        std::string wrong;
        int count = 0;
        for (std::size_t i = 0; i < values.size(); ++i) {
          if (expected[i].contains(results[i]) || ++count > 4) continue;
          wrong += fmt::format("\n  of {:.9g}: {:.9g}, expected {}", values[i], results[i],
                               to_string(expected[i]));
        }
        EXPECT_EQ(count, 0) << fmt::format("{}({}, {}){}", to_string(function.algorithm), function.alpha,
                                           function.beta, wrong);
      });
    }
  }
};
INSTANTIATE_TEST_SUITE_P(, AccuracyTest, each_isa(), isa_name);

TEST_P(AccuracyTest, SmallSetOfSpecialValues) {
  Values values{NAN};
  for (const float magnitude :
       {0.0f,      FLT_TRUE_MIN, 1e-40f,     FLT_MIN, 1e-20f,  0x1p-12f,      0.5f,  1.0f,      1.5f,
        2.5f,      3.0f,         9.0f,       20.0f,   44.4f,   75.0f,         87.0f, 87.33655f, 88.7f,
        88.72284f, 100.0f,       103.97208f, 0x1p23f, 0x1p31f, 1.8446743e19f, 5e30f, FLT_MAX,   INFINITY}) {
    for (const float x : {std::nextafter(magnitude, 0.0f), magnitude, std::nextafter(magnitude, INFINITY)}) {
      values.insert(values.end(), {x, -x});
    }
  }
  check_every_function(values);
}

TEST_P(AccuracyTest, LargeSampleOfAllFloats) {
  Values values;
  for (std::uint64_t bits = 0; bits < 1ULL << 32; bits += 131'101) {
    values.push_back(std::bit_cast<float>(static_cast<std::uint32_t>(bits)));
  }
  check_every_function(values);
}

// Where the functions bend, and their approximations hand over to one another.
TEST_P(AccuracyTest, LargeSampleOfModerateValues) {
  Values values;
  for (int i = -8000; i <= 8000; ++i) values.insert(values.end(), {i * 0.000517f, i * 0.01313f});
  for (int i = -500; i <= 500; ++i) values.push_back(1 + i * FLT_EPSILON);
  check_every_function(values);
}

TEST_P(AccuracyTest, BigArgumentsPassUnchanged) {
  const Values big{INFINITY, 5e30f, 75};
  for (const EltwiseAlgorithm algorithm : {gelu_erf, gelu_tanh, mish, swish}) {
    check(applied_to({algorithm, 1}, big), big);
  }
  check(applied_to({softplus, 1}, {100}), {100});
}

}  // namespace
}  // namespace primjit::test
