#include <algorithm>
#include <utility>

#include "tests/support/fixtures.hpp"
#include "tests/support/shapes.hpp"

namespace primjit::test {
namespace {

using enum RnnAlgorithm;
using enum RnnOrder;

using RnnTest = IsaTest;
INSTANTIATE_TEST_SUITE_P(, RnnTest, each_isa(), isa_name);

constexpr std::array cells{vanilla, lstm, gru, linear_before_reset_gru};
constexpr std::array orders{left_to_right, right_to_left, both_concatenated, both_summed};

TEST_P(RnnTest, SmallOrdersGiveTheKnownResult) {
  // h' = x + 10 h in the first order, and 2 x + 100 h in the second.
  for (const auto& [order, expected] : {std::pair<RnnOrder, Values>{left_to_right, {1, 12, 123}},
                                        {right_to_left, {321, 32, 3}},
                                        {both_concatenated, {1, 60402, 12, 604, 123, 6}},
                                        {both_summed, {60403, 616, 129}}}) {
    Rnn op = rnn({.algorithm = vanilla, .order = order, .batch = 1, .units = 1, .states = false});
    op.activation = EltwiseAlgorithm::relu;
    op.bias = {};
    Inputs values{{Arg::src, {1, 2, 3}}, {Arg::weights, {1, 2}}, {Arg::state_weights, {10, 100}}};
    for (const Arg arg : {Arg::weights, Arg::state_weights}) values[arg].resize(op.weights.dims()[1]);
    check({.operation = op, .values = values}, expected);
  }
}

TEST_P(RnnTest, SmallCellsOfEveryKind) {
  for (const RnnAlgorithm cell : cells) check({rnn({.algorithm = cell, .units = 19, .inputs = 7})});
}

TEST_P(RnnTest, SmallStackOfTwoOrdersHasItsGradients) {
  check({with_direction(rnn({.order = both_concatenated, .layers = 2}), Direction::backward)});
}

TEST_P(RnnTest, EveryCellRunsInEveryOrderAndPass) {
  for (std::size_t i = 0; i < cells.size(); ++i) {
    for (std::size_t j = 0; j < orders.size(); ++j) {
      const Rnn op =
          rnn({.algorithm = cells[i], .order = orders[j], .layers = (i + j) % 2 == 0 ? 1 : 3, .batch = 3});
      check({op});
      check({with_direction(op, Direction::backward)});
      if (i != j) continue;
      check({with_direction(op, Direction::forward_training)});
      check({with_direction(op, Direction::backward_data)});
    }
  }
}

TEST_P(RnnTest, VanillaCellTakesOtherActivations) {
  using enum EltwiseAlgorithm;
  for (const EltwisePostOp& function : {EltwisePostOp{relu, 0.25f}, {logistic}, {linear, 0.5f, 0.25f}}) {
    Rnn op = rnn({.algorithm = vanilla});
    op.activation = function.algorithm;
    op.alpha = function.alpha;
    op.beta = function.beta;
    check({op});
    check({with_direction(op, Direction::backward)});
  }
}

TEST_P(RnnTest, EachOptionalTensorMayBeAbsent) {
  for (const auto optional : {&Rnn::bias, &Rnn::src_state, &Rnn::src_cell, &Rnn::dst_state, &Rnn::dst_cell}) {
    Rnn op = rnn({.algorithm = optional == &Rnn::bias ? linear_before_reset_gru : lstm});
    op.*optional = {};
    check({op});
    check({with_direction(op, Direction::backward)});
  }
}

TEST_P(RnnTest, AbsentTensorsMayHaveGradients) {
  const Rnn whole = rnn({});
  Rnn op = rnn({.states = false});
  op.direction = Direction::backward;
  op.diff_bias = std::exchange(op.bias, {});
  op.diff_src_state = op.diff_src_cell = op.diff_dst_state = op.diff_dst_cell = whole.src_state;
  check({op});
}

TEST_P(RnnTest, LstmTakesAPeepholeAndAProjection) {
  for (const auto& [peephole, projected] : {std::pair(true, 0), {false, 3}, {true, 5}, {true, 19}}) {
    const Rnn op = rnn({.order = projected == 3 ? both_summed : both_concatenated,
                        .layers = 2,
                        .peephole = peephole,
                        .projected = projected},
                       {"abx", "any"});
    check({op});
    check({.operation = with_direction(op, Direction::backward), .hinted = true});
  }
  const PrimitiveDesc chosen = describe({rnn({.projected = 19})});
  check({chosen.operation()});
  check({with_direction(rnn({.peephole = true, .projected = 4}), Direction::backward_data)});
  const Rnn bytes = rnn({.units = 19, .type = u8, .peephole = true, .projected = 9});
  check({bytes, rnn_quantization(bytes)});
}

TEST_P(RnnTest, LargeProjectedLayerRunsOnSeveralThreads) {
  const Rnn op = rnn({.steps = 4, .batch = 5, .units = 100, .inputs = 9, .peephole = true, .projected = 70});
  for (const Direction direction : {Direction::forward, Direction::backward})
    check({.operation = with_direction(op, direction), .threads = 4});
}

TEST_P(RnnTest, OneStepMayStartFromAStateOfAnotherSize) {
  for (const RnnShape& shape : {RnnShape{.algorithm = vanilla, .layers = 2, .steps = 1, .first_state = 3},
                                {.order = both_summed, .steps = 1, .first_state = 18},
                                {.steps = 1, .projected = 7, .first_state = 2}}) {
    check({rnn(shape)});
    check({with_direction(rnn(shape), Direction::backward)});
  }
}

TEST_P(RnnTest, AttentionWeakensTheUpdateGateOfEitherGru) {
  check({rnn({.algorithm = gru, .units = 19, .attention = true})});
  check({rnn({.algorithm = linear_before_reset_gru, .order = both_summed, .layers = 2, .attention = true})});
  check({.operation = rnn({.algorithm = gru, .steps = 4, .batch = 5, .units = 100, .attention = true}),
         .threads = 4});
}

TEST_P(RnnTest, GradientsOfTheParametersMayAccumulate) {
  for (Rnn op : {rnn({.layers = 2, .peephole = true, .projected = 3}), rnn({.algorithm = gru, .units = 19}),
                 rnn({.algorithm = linear_before_reset_gru, .steps = 0})}) {
    op.accumulate = true;
    check({with_direction(op, Direction::backward)});
  }
}

TEST_P(RnnTest, StatesAndSequencesRunInPlace) {
  for (const RnnAlgorithm cell : {lstm, gru}) {
    for (const Direction direction : {Direction::forward, Direction::backward}) {
      const Rnn op = rnn({.algorithm = cell, .order = both_summed, .layers = 2});
      check({.operation = with_direction(op, direction), .in_place = true});
    }
  }
}

TEST_P(RnnTest, TakesAnyLayouts) {
  for (const Tags& tags :
       {Tags{"bax", "abx", "bax"}, {"window", "window", "window"}, {"xba", "abdec", "abC8c"}}) {
    Rnn op = rnn({.order = both_concatenated, .units = 9, .inputs = 11}, {tags.src, tags.weights});
    op.dst = tags.dst == "window" ? window(op.dst.dims()) : tensor(op.dst.dims(), tags.dst);
    op.dst_state = op.dst_cell = op.src_state;
    check({op});
    check({with_direction(op, Direction::backward)});
  }
  check({.operation = with_direction(rnn({}, {"any", "any", "any"}), Direction::backward), .hinted = true});
}

TEST_P(RnnTest, TakesEveryFloatType) {
  for (const auto& [type, cell] :
       {std::pair{f32, gru}, {f64, lstm}, {bf16, lstm}, {bf16, gru}, {f16, linear_before_reset_gru}}) {
    const Rnn op = rnn({.algorithm = cell, .layers = 2, .units = 17, .type = type});
    check({.operation = op, .data = Data::full});
    check({.operation = with_direction(op, Direction::backward), .data = Data::full});
  }
}

TEST_P(RnnTest, SmallBytesShareTheScaleOfTheSource) {
  const Rnn op = rnn({.layers = 2, .units = 19, .type = u8});
  check({op, rnn_quantization(op)});
}

TEST_P(RnnTest, EveryCellTakesBytesWithFloatsAtItsEnds) {
  for (const RnnAlgorithm cell : cells) {
    Rnn op = rnn(
        {.algorithm = cell, .order = both_summed, .units = 21, .inputs = 13, .type = cell == gru ? u8 : s8});
    check({op, rnn_quantization(op)});
    for (MemoryDesc* desc : {&op.src_state, &op.dst_state, &op.dst}) *desc = typed(*desc, f32);
    check({.operation = op, .attributes = rnn_quantization(op), .data = Data::full});
  }
}

TEST_P(RnnTest, PostOpsChangeTheResultButNotTheStates) {
  const Rnn op = rnn({.order = both_concatenated, .layers = 2});
  check(
      {op,
       {.post_ops = {binary(BinaryAlgorithm::mul, tensor({10})), sum(0.5f)}, .store_mode = StoreMode::sub}});
}

TEST_P(RnnTest, NoStepsPassTheStatesOnAndNoSequencesNeedNoBuffers) {
  for (const RnnAlgorithm cell : {lstm, gru}) {
    check_every_pass(rnn({.algorithm = cell, .order = both_summed, .layers = 2, .steps = 0}));
    check_every_pass(rnn({.algorithm = cell, .order = both_summed, .layers = 2, .batch = 0}));
  }
}

TEST_P(RnnTest, NanReachesTheLaterStepsOfItsSequenceAlone) {
  Problem problem{rnn({.order = both_concatenated, .steps = 4, .batch = 3})};
  problem.values = make_inputs(problem);
  problem.values[Arg::src][(2 * 3 + 1) * 5] = NAN;
  check(problem);
}

TEST_P(RnnTest, LongSequenceKeepsItsAccuracy) {
  for (const RnnAlgorithm cell : {vanilla, lstm}) {
    const Problem problem{.operation = rnn({.algorithm = cell, .steps = 200, .units = 10}),
                          .data = Data::full};
    const Range last = Solved(problem).expected.at(Arg::dst).back();
    EXPECT_LT(last.high - last.low, 1e-4);
    check(problem);
  }
}

TEST_P(RnnTest, SequenceMayBeSplitIntoTwoCalls) {
  const Problem whole{.operation = rnn({.layers = 2, .steps = 6, .units = 18}), .data = Data::full};
  const Solved solved(whole);
  const Values& src = solved.inputs.at(Arg::src);
  for_each_impl({rnn({.layers = 2, .steps = 3, .units = 18})}, [&](const Primitive& half) {
    Inputs inputs = solved.inputs;
    Values dst;
    for (const auto first : {src.begin(), src.begin() + std::ssize(src) / 2}) {
      inputs[Arg::src].assign(first, first + std::ssize(src) / 2);
      Call call(half.desc(), inputs);
      std::ranges::copy(call.run(half), std::back_inserter(dst));
      inputs[Arg::src_state] = call[Arg::dst_state].read();
      inputs[Arg::src_cell] = call[Arg::dst_cell].read();
    }
    EXPECT_EQ(mismatches(dst, solved.expected.at(Arg::dst), {6, 2, 18}), "");
    EXPECT_EQ(mismatches(inputs[Arg::src_cell], solved.expected.at(Arg::dst_cell), {2, 1, 2, 18}), "");
  });
}

TEST_P(RnnTest, LargeLayersAreSharedByUnitsAndByRows) {
  for (const RnnAlgorithm cell : {lstm, gru}) {
    const Rnn op = rnn({.algorithm = cell,
                        .order = cell == gru ? both_summed : right_to_left,
                        .steps = 6,
                        .batch = 5,
                        .units = 100,
                        .inputs = 9});
    for (const Direction direction : {Direction::forward, Direction::backward}) {
      const Problem problem{.operation = with_direction(op, direction), .threads = 4};
      check(problem);
      if (engine != cpu) continue;
      const std::vector<PrimitiveDesc> list = candidates(describe(problem));
      for (const char* ending : {":units", ":rows"}) {
        EXPECT_TRUE(std::ranges::any_of(list, [&](const PrimitiveDesc& desc) {
          return desc.impl_info_str().ends_with(ending);
        })) << ending;
      }
    }
  }
}

}  // namespace
}  // namespace primjit::test
