#include "tests/support/refusals.hpp"
#include "tests/support/shapes.hpp"

namespace primjit::test {
namespace {

const Rnn lstm = rnn({.inputs = 7});
const Attention heads = attention({.heads = {2, 6}, .queries = 3, .keys = 5, .shared_heads = {2, 3}});

TEST(RnnErrors, NamesATensorOfAnotherShape) {
  EXPECT_TRUE(is_refused(Rnn{}, {"rnn", "src"}));
  EXPECT_TRUE(is_refused(changed(lstm, &Rnn::src, tensor({3, 2})), {"src", "3x2"}));
  EXPECT_TRUE(is_refused(changed(lstm, &Rnn::src, tensor({3, 2, 8})), {"weights", "1x1x7x4x5", "3x2x8"}));
  EXPECT_TRUE(is_refused(changed(lstm, &Rnn::state_weights, lstm.weights), {"state_weights", "1x1x5x4x5"}));
  EXPECT_TRUE(is_refused(changed(lstm, &Rnn::bias, tensor({1, 1, 3, 5})), {"bias", "1x1x4x5"}));
  EXPECT_TRUE(is_refused(changed(lstm, &Rnn::dst, tensor({3, 2, 10})), {"dst", "3x2x5"}));
  EXPECT_TRUE(is_refused(changed(lstm, &Rnn::src_state, tensor({1, 1, 3, 5})), {"src_state", "1x1x2x5"}));
  EXPECT_TRUE(is_refused(changed(lstm, &Rnn::dst_cell, tensor({2, 5})), {"dst_cell", "2x5"}));
  EXPECT_TRUE(is_refused(changed(lstm, &Rnn::order, RnnOrder::both_summed), {"weights", "both_summed"}));
  EXPECT_TRUE(is_refused(changed(lstm, &Rnn::algorithm, RnnAlgorithm::gru), {"weights", "gru"}));
  EXPECT_TRUE(
      is_refused(with_direction(changed(lstm, &Rnn::diff_state_weights, lstm.weights), Direction::backward),
                 {"diff_state_weights", "1x1x7x4x5"}));
}

TEST(RnnErrors, NamesWhatALayerCannotHave) {
  EXPECT_TRUE(is_refused(rnn({.layers = 2, .inputs = 7}), {"7 channels", "several layers"}));
  EXPECT_TRUE(is_refused(rnn({.layers = max_rnn_layers + 1}), {"257", "256"}));
  EXPECT_TRUE(is_refused(rnn({.units = 0, .inputs = 7}), {"weights", "no elements"}));
  EXPECT_TRUE(is_refused(changed(rnn({.algorithm = RnnAlgorithm::gru}), &Rnn::src_cell, lstm.src_cell),
                         {"src_cell", "lstm"}));
  EXPECT_TRUE(is_refused(with_direction(lstm, Direction::backward_weights), {"backward_weights"}));
  EXPECT_TRUE(is_refused(changed(lstm, &Rnn::algorithm, RnnAlgorithm{77}), {"77"}));
  EXPECT_TRUE(is_refused(changed(lstm, &Rnn::order, RnnOrder{77}), {"77"}));
  EXPECT_TRUE(is_refused(
      changed(rnn({.algorithm = RnnAlgorithm::vanilla}), &Rnn::activation, EltwiseAlgorithm{77}), {"77"}));
  EXPECT_TRUE(is_refused(changed(lstm, &Rnn::dst_state, MemoryDesc::strided({1, 1, 2, 5}, f32, {0, 0, 0, 1})),
                         {"dst_state", "overlap"}));
}

TEST(RnnErrors, NamesAnExtraThatTheCellCannotHave) {
  using RnnAlgorithm::gru, RnnAlgorithm::vanilla;
  EXPECT_TRUE(is_refused(rnn({.algorithm = gru, .peephole = true}), {"peephole_weights", "lstm"}));
  EXPECT_TRUE(is_refused(rnn({.algorithm = vanilla, .projected = 3}), {"projection_weights", "lstm"}));
  EXPECT_TRUE(is_refused(rnn({.attention = true}), {"attention", "gru"}));
  EXPECT_TRUE(is_refused(rnn({.steps = 2, .first_state = 3}), {"state_weights", "1x1x3x4x5"}));
  EXPECT_TRUE(is_refused(rnn({.algorithm = gru, .steps = 1, .first_state = 3}), {"state_weights"}));
  EXPECT_TRUE(is_refused(changed(rnn({.projected = 3}), &Rnn::dst, tensor({3, 2, 5})), {"dst", "3x2x3"}));
  EXPECT_TRUE(is_refused(with_direction(changed(rnn({}), &Rnn::diff_peephole_weights, tensor({1, 1, 3, 5})),
                                        Direction::backward),
                         {"diff_peephole_weights", "without"}));
}

TEST(RnnErrors, OnlyInferenceIsQuantized) {
  const Rnn bytes = rnn({.type = s8});
  EXPECT_TRUE(is_refused(with_direction(bytes, Direction::forward_training), {"src", "s8"}));
  EXPECT_TRUE(is_refused(with_direction(lstm, Direction::forward_training), {.scales = {{Arg::src}}},
                         {"scales", "forward_training"}));
  EXPECT_TRUE(is_refused(bytes, {.scales = {{Arg::src, 4}}}, {"src", "mask 4"}));
  EXPECT_TRUE(is_refused(changed(bytes, &Rnn::src_cell, bytes.src_state), {"src_cell", "s8"}));
}

TEST(RnnHint, GivesItsTensorsToWhatIsAbsent) {
  const Engine cpu = Engine::cpu();
  const PrimitiveDesc forward(with_direction(rnn({}, {"bax", "abx", "xba"}), Direction::forward_training),
                              cpu);
  const PrimitiveDesc backward(Rnn{.algorithm = RnnAlgorithm::lstm, .direction = Direction::backward}, {},
                               cpu, forward);
  for (int index = 0; index < 3; ++index) {
    EXPECT_TRUE(forward.src_desc(index) && forward.dst_desc(index) && forward.weights_desc(index));
    EXPECT_EQ(backward.diff_src_desc(index), forward.src_desc(index));
    EXPECT_EQ(backward.diff_dst_desc(index), forward.dst_desc(index));
    EXPECT_EQ(backward.diff_weights_desc(index), forward.weights_desc(index));
  }
  EXPECT_EQ(backward.workspace_desc(), forward.workspace_desc());
}

TEST(RnnHint, GivesItsLayoutsToStatesThatAreLeftOpen) {
  const Engine cpu = Engine::cpu();
  const PrimitiveDesc forward(with_direction(rnn({}, {"xba", "any", "xba"}), Direction::forward_training),
                              cpu);
  const PrimitiveDesc backward(with_direction(rnn({}, {"any", "any", "any"}), Direction::backward), {}, cpu,
                               forward);
  for (int index = 0; index < 3; ++index) {
    EXPECT_EQ(backward.diff_src_desc(index), forward.src_desc(index));
    EXPECT_EQ(backward.diff_dst_desc(index), forward.dst_desc(index));
  }
}

TEST(RnnHint, MustBeATrainingPassOfTheSameLayer) {
  const Engine cpu = Engine::cpu();
  const auto with_hint = [&](const Rnn& hint, Direction direction = Direction::forward_training) {
    return [=] {
      return PrimitiveDesc(with_direction(rnn({.algorithm = RnnAlgorithm::gru}), Direction::backward), {},
                           cpu, PrimitiveDesc(with_direction(hint, direction), cpu));
    };
  };
  RnnShape shape{.algorithm = RnnAlgorithm::gru};
  EXPECT_TRUE(refuses(with_hint(rnn(shape), Direction::forward), {"hint", "forward_training"}));
  EXPECT_TRUE(refuses(with_hint(rnn(changed(shape, &RnnShape::steps, 4))), {"hint", "4x2x5"}));
  EXPECT_TRUE(refuses(with_hint(rnn(changed(shape, &RnnShape::type, f64))), {"hint", "f64"}));
  EXPECT_TRUE(refuses(with_hint(rnn(changed(shape, &RnnShape::order, RnnOrder::right_to_left))),
                      {"hint", "right_to_left"}));
  shape.algorithm = RnnAlgorithm::linear_before_reset_gru;
  EXPECT_TRUE(refuses(with_hint(rnn(shape)), {"hint", "linear_before_reset_gru"}));
}

TEST(AttentionErrors, DstMayNotReplaceWhatOtherQueriesRead) {
  const Engine cpu = Engine::cpu();
  const MemoryDesc square = tensor({4, 4});
  const Primitive primitive(PrimitiveDesc(Attention{square, square, square, square, square}, cpu));
  for (const Arg shared : {Arg::keys, Arg::values, Arg::mask}) {
    const Memory dst(square, cpu);
    std::vector<Argument> args{{Arg::dst, dst}};
    for (const Arg arg : {Arg::src, Arg::keys, Arg::values, Arg::mask})
      args.push_back({arg, arg == shared ? dst : Memory(square, cpu)});
    EXPECT_TRUE(refuses([&] { primitive.execute(Stream(cpu), args); }, {"dst", "data handle"}));
  }
}

TEST(AttentionErrors, NamesATensorOfAnotherShape) {
  EXPECT_TRUE(is_refused(Attention{}, {"attention", "src"}));
  EXPECT_TRUE(is_refused(attention({.heads = {1, 1, 1, 1}}), {"src", "1x1x1x1x1x8"}));
  EXPECT_TRUE(is_refused(changed(heads, &Attention::keys, tensor({3, 5, 8})), {"keys", "3x5x8"}));
  EXPECT_TRUE(is_refused(changed(heads, &Attention::keys, tensor({2, 4, 5, 8})), {"keys", "divisor of 6"}));
  EXPECT_TRUE(is_refused(changed(heads, &Attention::keys, tensor({2, 3, 8, 5})), {"keys", "2x3x8x5"}));
  EXPECT_TRUE(is_refused(changed(heads, &Attention::values, tensor({2, 3, 4, 8})), {"values", "2x3x5x8"}));
  EXPECT_TRUE(is_refused(changed(heads, &Attention::dst, tensor({2, 6, 3, 9})), {"dst", "2x6x3x8"}));
  EXPECT_TRUE(is_refused(changed(heads, &Attention::mask, tensor({5, 3})), {"mask", "5x3", "2x6x3x5"}));
}

TEST(AttentionErrors, NamesABadParameterOrType) {
  EXPECT_TRUE(is_refused(changed(heads, &Attention::scale, NAN), {"scale", "nan"}));
  EXPECT_TRUE(is_refused(changed(heads, &Attention::causal, CausalMask{77}), {"77"}));
  EXPECT_TRUE(is_refused(changed(heads, &Attention::mask, {{3, 5}, boolean}), {"mask", "bool"}));
  EXPECT_TRUE(is_refused(changed(heads, &Attention::keys, typed(heads.keys, u32)), {"keys", "u32"}));
}

}  // namespace
}  // namespace primjit::test
