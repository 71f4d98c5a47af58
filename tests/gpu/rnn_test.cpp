// Recurrent layers, whose steps are launches of the same kernels with moved pointers.

#include "tests/gpu/kernels.hpp"

namespace primjit::test {
namespace {

using enum RnnAlgorithm;

class TurnsTest : public KernelTest {};
INSTANTIATE_TEST_SUITE_P(, TurnsTest, each_isa(), isa_name);

// No step of these sizes ends at a multiple of 16 bytes.
TEST_P(TurnsTest, EveryCellReachesTheTensorCoresWithOddSizes) {
  for (const RnnAlgorithm algorithm : {vanilla, lstm, gru, linear_before_reset_gru}) {
    const Rnn op = rnn({.algorithm = algorithm, .batch = 3, .units = 19, .inputs = 7, .type = bf16});
    check_with({op}, {"mma"});
    check_with({with_direction(op, Direction::backward)}, {"rows"});
  }
}

TEST_P(TurnsTest, TensorMapsFollowTheSteps) {
  check_with(
      {rnn({.order = RnnOrder::both_concatenated, .batch = 8, .units = 32, .type = f16}, {.weights = "any"})},
      {"wgmma", "mma"});
}

TEST_P(TurnsTest, StatesMayBeBytes) {
  for (const auto& [algorithm, type] : {std::pair(lstm, s8), {gru, u8}}) {
    const Rnn op = rnn({.algorithm = algorithm, .batch = 3, .units = 21, .type = type});
    check_with({op, rnn_quantization(op)}, {type == s8 ? "mma" : "fma"});
  }
}

}  // namespace
}  // namespace primjit::test
