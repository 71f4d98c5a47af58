#include "primitives/check.hpp"

#include <gtest/gtest.h>
#include <primjit/primjit.hpp>

#include <cmath>
#include <random>
#include <vector>

#include "jit/interpreter.hpp"
#include "primitives/check_interval.hpp"
#include "primitives/choices.hpp"

namespace primjit::detail {
namespace {

// Random tensors for a plan, and the interpreter in the place of a candidate.
class Trial {
 public:
  explicit Trial(Plan checked) : plan(std::move(checked)) {
    std::mt19937 random(1);
    std::uniform_real_distribution<double> size(0.25, 1.25);
    for (const Tensor& tensor : plan.tensors) {
      const DataType type = tensor.desc.type();
      buffers.push_back(bytes_.emplace_back(tensor.desc.size_bytes()).data());
      for (std::size_t i = 0; i < tensor.desc.size_bytes() * 8 / bits_of(type); ++i) {
        const double value = size(random) * (random() % 2 == 0 ? 1 : -1) * (has_infinity(type) ? 1 : 6);
        write_element(buffers.back(), static_cast<std::int64_t>(i), type, value);
      }
    }
  }

  void run(const Plan& as) const {
    for (const Stage& stage : as.stages) {
      const Interpreter interpreter(as, stage);
      const Storage work(interpreter.work_bytes());
      interpreter.run(0, interpreter.rows(), buffers.data(), static_cast<std::byte*>(work.data()));
    }
  }

  // Checks a run of `as` in the place of the plan.
  unstable::CheckReport check(const Plan& as) const {
    return check_run(plan, buffers, [&] { run(as); });
  }

  // Checks a run after which one element is multiplied by `factor`.
  unstable::CheckReport check_with_fault(Arg arg, const Dims& index, double factor) const {
    const auto tensor = std::ranges::find(plan.tensors, arg, &Tensor::arg);
    void* buffer = buffers[tensor - plan.tensors.begin()];
    const std::int64_t offset = tensor->desc.offset_of(index);
    const DataType type = tensor->desc.type();
    return check_run(plan, buffers, [&] {
      run(plan);
      write_element(buffer, offset, type, read_element(buffer, offset, type) * factor);
    });
  }

  Plan plan;
  std::vector<void*> buffers;

 private:
  std::vector<std::vector<std::byte>> bytes_;
};

// dst[row] = the sum of the first `terms` products of two rows.
Plan dot_products(std::int64_t rows, std::int64_t length, std::int64_t terms) {
  Plan plan;
  Stage stage;
  const Index row = stage.parallel(rows);
  const Index i = stage.reduction(terms);
  const Expr x = plan.load(stage, {plan.add_tensor(Arg::src, {{rows, length}, f32}), {row, i}});
  const Expr w = plan.load(stage, {plan.add_tensor(Arg::weights, {{length}, f32}), {i}});
  stage.stores.push_back({{plan.add_tensor(Arg::dst, {{rows}, f32}), {row}}, stage.sum(x * w)});
  plan.stages.push_back(stage);
  return plan;
}

// The mean goes to an output, the centred rows to scratch, and their softmax to dst in two halves.
Plan centred_softmax(std::int64_t rows, std::int64_t length, DataType type) {
  Plan plan;
  const MemoryDesc desc({rows, length}, type);
  const int src = plan.add_tensor(Arg::src, desc);
  const int dst = plan.add_tensor(Arg::dst, desc);
  const int centred = plan.add_tensor(std::nullopt, {{length, rows}, value_type(type)});
  {
    Stage stage;
    const Index row = stage.parallel(rows);
    const Index i = stage.reduction(length);
    const Expr x = plan.load(stage, {src, {row, i}});
    const Expr mean = stage.sum(x) / static_cast<double>(length);
    stage.stores = {{{plan.add_tensor(Arg::mean, {{rows}, value_type(type)}), {row}}, mean},
                    {{centred, {i * -1 + (length - 1), row}}, x - mean}};
    plan.stages.push_back(stage);
  }
  for (const int phase : {0, 1}) {
    Stage stage;
    const Index row = stage.parallel(rows / 2) * 2 + phase;
    const Index i = stage.reduction(length);
    const Expr x = plan.load(stage, {centred, {i * -1 + (length - 1), row}});
    const Expr weight = exp(x - stage.fold(Combiner::max, x));
    stage.stores.push_back({{dst, {row, i}}, weight / stage.sum(weight)});
    plan.stages.push_back(stage);
  }
  return plan;
}

Interval between(Scalar low, Scalar high) {
  Interval range(low);
  range.include(high);
  return range;
}

Interval result_of(Op op, const Interval& a, const Interval& b = {}, DataType type = f32) {
  return compute({op, type}, a, b, {});
}

TEST(Check, AllowsAFewUlpToAnElementaryFunction) {
  const Interval single = result_of(Op::exp, Interval(1));
  EXPECT_TRUE(single.holds(std::exp(1.0) * (1 - 5e-7)) && single.holds(std::exp(1.0) * (1 + 5e-7)));
  EXPECT_LT(single.high - single.low, 6e-6);
  const Interval twice = result_of(Op::exp, Interval(1), {}, f64);
  EXPECT_TRUE(twice.holds(std::exp(1.0)));
  EXPECT_LT(twice.high - twice.low, 2e-14);
}

TEST(Check, LetsOnlyACloseCallFallEitherWay) {
  const Interval close = between(2.4999, 2.5001);
  const Interval rounded = result_of(Op::cast, close, {}, s8);
  EXPECT_EQ(std::pair(rounded.low, rounded.high), std::pair(2.0L, 3.0L));
  for (const Op op : {Op::less, Op::less_equal, Op::equal}) {
    const Interval either = result_of(op, close, Interval(2.5), boolean);
    EXPECT_TRUE(either.holds(0) && either.holds(1));
    EXPECT_FALSE(result_of(op, close, Interval(2), boolean).holds(1));
  }
}

TEST(Check, KnowsWhatMayHappenAroundZero) {
  const Interval small = between(-0.5, 0.25);
  EXPECT_TRUE(result_of(Op::div, Interval(1), small).holds(INFINITY));
  const Interval either_zero = result_of(Op::round, small);
  EXPECT_TRUE(result_of(Op::div, Interval(1), either_zero).holds(INFINITY));
  EXPECT_TRUE(result_of(Op::div, Interval(1), either_zero).holds(-INFINITY));
  EXPECT_FALSE(result_of(Op::div, Interval(1), Interval(0)).holds(-INFINITY));
  EXPECT_TRUE(result_of(Op::log, small).holds(NAN));
  EXPECT_TRUE(result_of(Op::mul, small, Interval(INFINITY)).holds(NAN));
  EXPECT_EQ(result_of(Op::mul, small, small).low, 0);
  EXPECT_FALSE(result_of(Op::add, small, Interval(NAN)).has_numbers());
  EXPECT_FALSE(result_of(Op::add, small, small).holds(NAN));
}

TEST(Check, AcceptsASumInSinglePrecisionInAnotherOrder) {
  constexpr std::int64_t rows = 64;
  constexpr std::int64_t length = 2000;
  const Trial trial(dot_products(rows, length, length));
  const auto tensor = [&](int number) { return static_cast<float*>(trial.buffers[number]); };
  const unstable::CheckReport report = check_run(trial.plan, trial.buffers, [&] {
    for (std::int64_t row = 0; row < rows; ++row) {
      float sum = 0;
      for (std::int64_t i = length; i-- > 0;) sum += tensor(0)[row * length + i] * tensor(1)[i];
      tensor(2)[row] = sum;
    }
  });
  EXPECT_EQ(report.compared, rows);
  EXPECT_EQ(report.wrong, 0) << report.first_wrong;
}

TEST(Check, AllowsSumsThatAreCutOffOnlyWhereItIsTold) {
  constexpr std::int64_t length = 16'384;
  const Trial trial(dot_products(1, length, length));
  const auto tensor = [&](int number) { return static_cast<float*>(trial.buffers[number]); };
  for (std::int64_t i = 0; i < length; ++i) tensor(0)[i] = tensor(1)[i];
  const auto cut_after_every_eight = [&] {
    double sum = 0;
    for (std::int64_t i = 0; i < length; ++i) {
      sum += static_cast<double>(tensor(0)[i]) * tensor(1)[i];
      const auto near = static_cast<float>(sum);
      if (i % 8 == 7) sum = near > sum ? std::nextafter(near, 0.0F) : near;
    }
    tensor(2)[0] = static_cast<float>(sum);
  };
  EXPECT_EQ(check_run(trial.plan, trial.buffers, cut_after_every_eight).wrong, 1);
  EXPECT_EQ(check_run(trial.plan, trial.buffers, cut_after_every_eight, Additions::cut).wrong, 0);
}

TEST(Check, MissesNoLostTermOfALongSum) {
  constexpr std::int64_t length = 100'000;
  EXPECT_EQ(Trial(dot_products(8, length, length)).check(dot_products(8, length, length - 1)).wrong, 8);
}

TEST(Check, FollowsValuesThroughScratchInPlaceInEveryFloatType) {
  for (const auto& [type, error] : {std::pair{f32, 3e-5}, {f64, 1e-13}, {f16, 4e-3}, {bf16, 3e-2}}) {
    Trial trial(centred_softmax(6, 50, type));
    trial.buffers[1] = trial.buffers[0];
    const unstable::CheckReport report = trial.check(trial.plan);
    EXPECT_EQ(report.compared, 6 * 51);
    EXPECT_EQ(report.wrong, 0) << report.first_wrong;
    EXPECT_EQ(trial.check_with_fault(Arg::dst, {3, 17}, 1 + error).wrong, 1) << to_string(type);
  }
}

TEST(Check, NamesAWrongElementOfAnyOutput) {
  const unstable::CheckReport report =
      Trial(centred_softmax(6, 50, f32)).check_with_fault(Arg::mean, {4}, 1.001);
  EXPECT_EQ(report.wrong, 1);
  EXPECT_TRUE(report.first_wrong.starts_with("mean[4] is ")) << report.first_wrong;
}

TEST(Check, SamplesTheTailsOfALargeTensor) {
  const Plan plan = [] {
    Plan copy;
    const MemoryDesc desc({3, 300, 301}, f32);
    copy.tensors = {{Arg::src, desc}, {Arg::dst, desc}};
    copy.stages.push_back(copy_stage(copy, 0, 1));
    return copy;
  }();
  for (const Dims& index : {Dims{2, 299, 300}, Dims{0, 0, 297}, Dims{2, 150, 300}}) {
    const unstable::CheckReport report = Trial(plan).check_with_fault(Arg::dst, index, 2);
    EXPECT_LT(report.compared, 3 * 300 * 301);
    EXPECT_EQ(report.wrong, 1) << to_string(index);
  }
}

TEST(Check, HoldsIntegersToTheLastBit) {
  Plan plan = dot_products(5, 40, 40);
  plan.stages[0].folds[0].term = cast(plan.stages[0].folds[0].term * 0x1p55, s64);
  plan.stages[0].stores[0].value = Expr(Op::reduced, s64, {});
  plan.tensors = {{Arg::src, {{5, 40}, s4}}, {Arg::weights, {{40}, u8}}, {Arg::dst, {{5}, s64}}};
  Plan off_by_one = plan;
  off_by_one.stages[0].stores[0].value = Expr(Op::reduced, s64, {}) + 1;
  EXPECT_EQ(Trial(plan).check(plan).wrong, 0);
  EXPECT_EQ(Trial(plan).check(off_by_one).wrong, 5);
}

TEST(Check, PassesEveryCandidateOfAConvolutionButNotAWrongTap) {
  const Convolution convolution{.src = {{1, 24, 9, 9}, f32, "nhwc"},
                                .weights = {{20, 24, 3, 3}, f32},
                                .dst = {{1, 20, 9, 9}, f32, "nhwc"},
                                .padding = {1, 1}};
  PrimitiveDesc desc(convolution, {.post_ops = {eltwise(EltwiseAlgorithm::swish, 1), sum()}}, Engine::cpu());
  const Plan& plan = Internals::choices(desc).definition.plan;
  const Stream stream(desc.engine());
  do {
    const Trial trial(plan);
    std::vector<Argument> args;
    for (std::size_t i = 0; i < plan.tensors.size(); ++i) {
      const auto& [arg, tensor_desc] = plan.tensors[i];
      if (arg) args.push_back({*arg, Memory(tensor_desc, desc.engine(), trial.buffers[i])});
    }
    const Primitive primitive(desc);
    const unstable::CheckReport report = unstable::execute_and_check(primitive, stream, args);
    EXPECT_EQ(report.compared, 20 * 9 * 9);
    EXPECT_EQ(report.wrong, 0) << desc.impl_info_str() << ": " << report.first_wrong;

    // The last weight is a tap of the last channel, at all pixels but those of the far edges.
    const Memory& weights = std::ranges::find(args, Arg::weights, &Argument::arg)->memory;
    const auto run_without_it = [&] {
      static_cast<float*>(weights.data_handle())[20 * 24 * 9 - 1] = 0;
      primitive.execute(stream, args);
    };
    EXPECT_GT(check_run(plan, trial.buffers, run_without_it).wrong, 50) << desc.impl_info_str();
  } while (desc.next_impl());
}

}  // namespace
}  // namespace primjit::detail
