#pragma once

#include "primitives/builder.hpp"

// What the sums of products share.
namespace primjit::detail {

// `weights` and `bias` are the gradients in a backward_weights pass.
struct ProductPass : LayerPass {
  Operand weights;
  Operand bias;

  bool biased() const { return bias.desc && direction != Direction::backward_data; }
};

template <class Op> ProductPass product_pass_of(Op& op) {
  const LayerPass ends = pass_of(op, Direction::backward);
  if (op.direction != Direction::backward_weights)
    return {ends, {Arg::weights, op.weights}, {Arg::bias, op.bias}};
  return {ends, gradient(Arg::diff_weights, op.diff_weights, op.weights),
          gradient(Arg::diff_bias, op.diff_bias, op.bias)};
}

// Checks the types, and gives the one in which the sum meets its scales and bias.
DataType product_type(const ProductPass& pass, const Attributes& attributes);

// Checks and resolves a bias that has a value for each of dst's channels.
void settle_channel_bias(const ProductPass& pass);

// Rounds once, with the scale of the sum if it has one.
inline Expr plus_bias(const Expr& sum, const Expr& bias) { return combine(Combiner::sum, bias, sum); }

// A stage that sums diff_dst for each channel, if there is a bias.
void add_bias_gradient(Builder& builder, const ProductPass& pass);

// How many neighbouring terms packed weights keep in a word: several where kernels multiply both factors as
// they are stored.
int terms_per_word(const ProductPass& pass, const Attributes& attributes);

}  // namespace primjit::detail
