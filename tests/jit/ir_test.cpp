#include <gtest/gtest.h>
#include <primjit/primjit.hpp>

#include <cmath>
#include <random>
#include <vector>

#include "jit/elementary.hpp"
#include "jit/interpreter.hpp"
#include "jit/steps.hpp"

namespace primjit::detail {
namespace {

void interpret(const Plan& plan, const std::vector<void*>& buffers) {
  for (const Stage& stage : plan.stages) {
    const Interpreter interpreter(plan, stage);
    const Storage work(interpreter.work_bytes());
    Interpreter::Cursor cursor(interpreter, buffers.data(), static_cast<std::byte*>(work.data()));
    for (std::int64_t point = 0; point < interpreter.points(); ++point) cursor.run(point);
  }
}

// dst[i] = function(src[i])
template <class Function> Plan elementwise(std::int64_t count, const Function& function) {
  Plan plan;
  Stage stage;
  const Index i = stage.parallel(count);
  const Expr x = plan.load(stage, {plan.add_tensor(Arg::src, {{count}, f32}), {i}});
  stage.stores.push_back({{plan.add_tensor(Arg::dst, {{count}, f32}), {i}}, function(x)});
  plan.stages.push_back(stage);
  return plan;
}

TEST(Expr, ComputesASharedValueOnce) {
  Expr x(Op::reduced, f32, {});
  for (int i = 0; i < 40; ++i) x = x + x;
  EXPECT_EQ(flatten(x).size(), 41U);
}

TEST(Expr, GivesALiteralTheTypeOfItsPartner) {
  const Expr x(Op::reduced, f64, {});
  EXPECT_EQ((0.1 + x)->operands[0]->type, f64);
  EXPECT_EQ((x < 1)->type, boolean);
  EXPECT_EQ(select(x < 1, 1, 0)->type, f64);
}

TEST(Interpreter, LeavesTermsOutsideTheTensorOutOfTheSum) {
  Plan plan;
  Stage stage;
  const Index i = stage.parallel(3);
  const Index tap = stage.reduction(3);
  const Expr x = plan.load(stage, {plan.add_tensor(Arg::src, {{3}, f32}), {i + tap + -1}});
  const Expr sum = stage.sum(x + 100);
  stage.stores.push_back({{plan.add_tensor(Arg::dst, {{3}, f32}), {i}}, sum});
  plan.stages.push_back(stage);

  std::vector<float> src{1, 2, 4};
  std::vector<float> dst(3);
  interpret(plan, {src.data(), dst.data()});
  EXPECT_EQ(dst, (std::vector<float>{203, 307, 206}));
}

TEST(Interpreter, EvaluatesAllStoresBeforeWritingAny) {
  Plan plan;
  Stage stage;
  const Index i = stage.parallel(2);
  const Access a{plan.add_tensor(Arg::src, {{2}, f32}), {i}};
  const Access b{plan.add_tensor(Arg::dst, {{2}, s64}), {i}};
  stage.stores = {{a, plan.load(stage, b)}, {b, plan.load(stage, a)}};
  plan.stages.push_back(stage);

  std::vector<float> floats{2.5F, -3.5F};
  std::vector<std::int64_t> integers{7, -9};
  interpret(plan, {floats.data(), integers.data()});
  EXPECT_EQ(floats, (std::vector<float>{7, -9}));
  EXPECT_EQ(integers, (std::vector<std::int64_t>{2, -4}));
}

TEST(Interpreter, ExpectsARangeThatHoldsRoundingButNoWrongValue) {
  const Plan plan = elementwise(1, [](const Expr& x) { return exp(x); });
  const Interpreter interpreter(plan, plan.stages[0]);
  const Storage work(interpreter.work_bytes());
  float x = 1;
  const std::vector<void*> buffers{&x, nullptr};
  const Interpreter::Expectation expected =
      Interpreter::Cursor(interpreter, buffers.data(), static_cast<std::byte*>(work.data())).expect(0, 0);
  EXPECT_LT(expected.low, std::exp(1.0) * (1 - 4e-7));
  EXPECT_GT(expected.high, std::exp(1.0) * (1 + 4e-7));
  EXPECT_LT(expected.high - expected.low, 2e-5);
  EXPECT_FALSE(expected.may_be_nan);
}

// The expansions belong to no back end, so they must be right in the IR's own terms.
TEST(Elementary, ExpansionsAgreeWithTheLibraryWhenInterpreted) {
  const std::vector<Expr (*)(const Expr&)> functions{
      [](const Expr& x) { return exp(x); }, [](const Expr& x) { return tanh(x); },
      [](const Expr& x) { return log(abs(x)); }, [](const Expr& x) { return expm1(-abs(x)); },
      [](const Expr& x) { return pow(abs(x), 1.75); }};
  std::vector<float> src{0, 1e-40F, -1e-7F, 88.7F, -87, INFINITY, -INFINITY};
  for (int i = -200; i < 200; ++i) src.push_back(static_cast<float>(i) * 0.0731F);
  for (const auto function : functions) {
    std::vector<float> expected(src.size());
    std::vector<float> expanded(src.size());
    interpret(elementwise(std::ssize(src), function), {src.data(), expected.data()});
    interpret(elementwise(std::ssize(src),
                          [&](const Expr& x) {
                            return rebuild(expand_elementary(flatten(function(x))), std::identity());
                          }),
              {src.data(), expanded.data()});
    for (std::size_t i = 0; i < src.size(); ++i) EXPECT_FLOAT_EQ(expanded[i], expected[i]) << "at " << src[i];
  }
}

TEST(Steps, TilesThatFitRepeatTheirOffsetsEvenly) {
  std::mt19937 random(1);
  const auto below = [&](unsigned limit) { return static_cast<std::int64_t>(random() % limit); };
  for (int trial = 0; trial < 500; ++trial) {
    Steps steps{.stride = 1000 + below(100)};
    for (std::int64_t n = below(3); n > 0; --n) steps.blocks.push_back({2 + below(7), 1 + below(50)});
    const std::int64_t tile = 1 + below(24);
    if (!steps.fits(tile)) continue;
    const std::int64_t first = tile * below(9);
    const std::int64_t run = std::min<std::int64_t>(steps.even_run(first, tile), 10);
    ASSERT_GE(run, 1);
    for (std::int64_t i = 0; i < run * tile; ++i) {
      ASSERT_EQ(steps.at(first + i), steps.at(first) + i / tile * steps.at(tile) + steps.at(i % tile))
          << trial;
    }
  }
}

}  // namespace
}  // namespace primjit::detail
