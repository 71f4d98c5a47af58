#include <gtest/gtest.h>
#include <primjit/primjit.hpp>

#include <bit>
#include <cmath>
#include <functional>
#include <limits>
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
    interpreter.run(0, interpreter.rows(), buffers.data(), static_cast<std::byte*>(work.data()));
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

// dst[i] = function(left[i], right[i]), with all in the type of T.
template <class T, class Function>
std::vector<T> combined(std::vector<T> left, std::vector<T> right, const Function& function) {
  Plan plan;
  Stage stage;
  const MemoryDesc desc({std::ssize(left)}, data_type_of<T>);
  const Index i = stage.parallel(std::ssize(left));
  const Expr a = plan.load(stage, {plan.add_tensor(src_arg(0), desc), {i}}, desc.type());
  const Expr b = plan.load(stage, {plan.add_tensor(src_arg(1), desc), {i}}, desc.type());
  stage.stores.push_back({{plan.add_tensor(Arg::dst, desc), {i}}, function(a, b)});
  plan.stages.push_back(stage);
  std::vector<T> dst(left.size());
  interpret(plan, {left.data(), right.data(), dst.data()});
  return dst;
}

// A fold of `count` terms, which are those given or copies of the only one.
template <class T> T folded(Combiner combiner, std::vector<T> terms, std::int64_t count = -1) {
  Plan plan;
  Stage stage;
  const Index i = stage.reduction(count < 0 ? std::ssize(terms) : count);
  const int src = plan.add_tensor(Arg::src, {{std::ssize(terms)}, data_type_of<T>});
  const Expr total = stage.fold(combiner, plan.load(stage, {src, {count < 0 ? i : 0}}, data_type_of<T>));
  stage.stores.push_back({{plan.add_tensor(Arg::dst, {{1}, data_type_of<T>}), {0}}, total});
  plan.stages.push_back(stage);
  T result{};
  interpret(plan, {terms.data(), &result});
  return result;
}

using Signed = std::vector<std::int64_t>;
using Unsigned = std::vector<std::uint64_t>;
constexpr std::int64_t least = std::numeric_limits<std::int64_t>::min();
constexpr std::int64_t most = std::numeric_limits<std::int64_t>::max();
constexpr std::uint64_t all_ones = std::numeric_limits<std::uint64_t>::max();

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

TEST(Interpreter, LetsFoldsAndStoresUseTheFoldsBeforeThem) {
  Plan plan;
  Stage stage;
  const Index row = stage.parallel(2);
  const Index i = stage.reduction(3);
  const Expr x = plan.load(stage, {plan.add_tensor(Arg::src, {{2, 3}, f32}), {row, i}});
  const Expr top = stage.fold(Combiner::max, x);
  const Expr first = stage.fold(Combiner::min, select(equal(x, top), stage.value_of(i, s32), 3));
  const Expr gaps = stage.sum(top - x);
  stage.stores = {{{plan.add_tensor(Arg::workspace, {{2}, u8}), {row}}, first},
                  {{plan.add_tensor(Arg::dst, {{2, 3}, f32}), {row, i}}, x + gaps}};
  plan.stages.push_back(stage);

  std::vector<float> in_place{1, 5, 5, 9, 2, 3};
  std::vector<std::uint8_t> places(2);
  interpret(plan, {in_place.data(), places.data(), in_place.data()});
  EXPECT_EQ(places, (std::vector<std::uint8_t>{1, 0}));
  EXPECT_EQ(in_place, (std::vector<float>{5, 9, 9, 22, 15, 16}));
}

TEST(Interpreter, FoldsNothingToTheIdentityAndANaNToNaN) {
  EXPECT_EQ(folded<float>(Combiner::sum, {}), 0);
  EXPECT_EQ(folded<float>(Combiner::product, {}), 1);
  EXPECT_EQ(folded<float>(Combiner::max, {}), -INFINITY);
  EXPECT_EQ(folded<std::int64_t>(Combiner::min, {}), most);
  for (const Combiner combiner : {Combiner::sum, Combiner::product, Combiner::min, Combiner::max})
    EXPECT_TRUE(std::isnan(folded<float>(combiner, {1, NAN, 2})));
}

TEST(Interpreter, WrapsSumsOfIntegersAndSaturatesTheirProducts) {
  EXPECT_EQ(folded<std::int64_t>(Combiner::sum, {most, 5, -7}), most - 2);
  EXPECT_EQ(folded<std::uint64_t>(Combiner::sum, {all_ones, 3}), 2U);
  EXPECT_EQ(folded<std::int64_t>(Combiner::product, {most / 2, -3, 2}), least);
  EXPECT_EQ(folded<std::int64_t>(Combiner::product, {3, -5, 7}), -105);
}

TEST(Interpreter, KeepsALongSumAccurate) {
  constexpr std::int64_t count = 1 << 20;
  EXPECT_EQ(folded<float>(Combiner::sum, {0.1F}, count), 0.1F * count);
  EXPECT_DOUBLE_EQ(folded<double>(Combiner::sum, {0.1}, count), 0.1 * count);
}

TEST(Interpreter, RoundsADividedIndexDown) {
  Plan plan;
  Stage stage;
  const Index i = stage.parallel(6);
  const Index back = (i * -1 + 3) / 2;
  const Expr x = stage.sum(plan.load(stage, {plan.add_tensor(Arg::src, {{2}, f32}), {back}}));
  stage.stores.push_back({{plan.add_tensor(Arg::dst, {{6}, f32}), {i}}, x + stage.value_of(back, f32)});
  plan.stages.push_back(stage);

  std::vector<float> src{10, 20};
  std::vector<float> dst(6);
  interpret(plan, {src.data(), dst.data()});
  EXPECT_EQ(dst, (std::vector<float>{21, 21, 10, 10, -1, -1}));
}

TEST(Interpreter, IsExactOnIntegersUntilTheySaturate) {
  constexpr std::int64_t odd = (std::int64_t{1} << 53) + 1;
  EXPECT_EQ(combined(Signed{odd, most, least}, {2, 1, -1}, std::plus()), (Signed{odd + 2, most, least}));
  EXPECT_EQ(combined(Signed{odd, least, odd}, {3, -1, -odd}, std::multiplies()),
            (Signed{3 * odd, most, least}));
  EXPECT_EQ(combined(Unsigned{3, all_ones}, {4, 1}, std::minus()), (Unsigned{0, all_ones - 1}));
  EXPECT_EQ(combined<std::int32_t>({INT32_MAX, -4}, {1, 1}, std::plus()), (std::vector{INT32_MIN, -3}));
}

TEST(Interpreter, DividesIntegersToTheNearestEven) {
  EXPECT_EQ(combined(Signed{5, 7, -5, 8, least, 3, -3, 0}, {2, 2, 2, -3, -1, 0, 0, 0}, std::divides()),
            (Signed{2, 4, -2, -3, most, most, least, 0}));
  // The last quotient is a little below 1.5, by less than a long double can tell.
  constexpr std::uint64_t two_thirds = all_ones / 3 * 2 - 1;
  EXPECT_EQ(combined(Unsigned{all_ones, 1, all_ones - 2}, {2, 0, two_thirds}, std::divides()),
            (Unsigned{all_ones / 2 + 1, all_ones, 1}));
}

TEST(Interpreter, WorksOnTheBitsOfAnF64) {
  const auto with_sign = [](const Expr& a, const Expr& b) {
    return apply(Op::bit_or, a, apply(Op::bit_and, b, -0.0));
  };
  EXPECT_EQ(combined<double>({0.1, 0.1}, {-3, 3}, with_sign), (std::vector{-0.1, 0.1}));
  const auto power_of_two = [](const Expr& a, const Expr& b) {
    return Expr(Op::shift_left, f64, {a + b}, 52);
  };
  EXPECT_EQ(combined<double>({-700}, {0x1.8p52 + 1023}, power_of_two), std::vector{0x1p-700});
}

TEST(Interpreter, ConvertsALoadToItsType) {
  Plan plan;
  Stage stage;
  const Index i = stage.parallel(4);
  const Expr x = plan.load(stage, {plan.add_tensor(Arg::src, {{4}, f32}), {i}}, s32);
  stage.stores.push_back({{plan.add_tensor(Arg::dst, {{4}, f64}), {i}}, x});
  stage.stores.push_back({{plan.add_tensor(Arg::workspace, {{4}, s4}), {i}}, x});
  plan.stages.push_back(stage);

  std::vector<float> src{2.5F, 3e9F, NAN, -1.5F};
  std::vector<double> dst(4);
  std::vector<std::uint8_t> nibbles(2);
  interpret(plan, {src.data(), dst.data(), nibbles.data()});
  EXPECT_EQ(dst, (std::vector<double>{2, INT32_MAX, 0, -2}));
  EXPECT_EQ(nibbles, (std::vector<std::uint8_t>{0x72, 0xe0}));
}

TEST(Interpreter, KeepsTheBitsOfACopiedNaN) {
  constexpr std::uint32_t signalling = 0x7f800123;
  const float copy = combined<float>({std::bit_cast<float>(signalling)}, {0},
                                     [](const Expr& a, const Expr& /*b*/) { return a; })[0];
  EXPECT_EQ(std::bit_cast<std::uint32_t>(copy), signalling);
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
