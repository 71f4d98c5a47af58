#include "primitives/builder.hpp"
#include "primitives/definition.hpp"
#include "primitives/functions.hpp"

namespace primjit::detail {

Definition define(Prelu op, const Attributes& attributes) {
  const LayerPass pass = pass_of(op);
  const Operand src{Arg::src, op.src};
  const Operand weights{Arg::weights, op.weights};
  settle_alike(pass, src, Shape::general);
  require_broadcasts(weights, src);
  resolve_like(op.weights, op.src);
  Operands operands{src, weights, pass.src, pass.dst};
  if (op.direction == Direction::backward) {
    operands.push_back(gradient(Arg::diff_weights, op.diff_weights, op.weights));
    require_same_dims({weights, operands.back()});
    resolve_like(op.diff_weights, op.weights);
  }

  Builder b(attributes, float_type(op.direction, operands), op.direction);
  if (op.direction == Direction::backward) {
    const Indices at = b.reducing(src.dims(), weights.dims());
    const Expr x = b.load(src, at);
    b.store(operands.back(), broadcast(weights.dims(), at),
            b.sum(select(x > 0, 0, x * b.load(pass.dst, at))));
    b.end_stage();
  }
  const Indices at = b.parallel(src.dims());
  const Expr x = b.load(src, at);
  const Expr slope = b.load_broadcast(weights, at);
  b.store(pass.to(), at,
          pass.backward() ? prelu_derivative(x, slope) * b.load(pass.dst, at) : prelu_function(x, slope));
  return {op, b.finish()};
}

}  // namespace primjit::detail
