#include "primitives/builder.hpp"
#include "primitives/definition.hpp"
#include "primitives/functions.hpp"

namespace primjit::detail {

Definition define(Eltwise op, const Attributes& attributes) {
  const LayerPass pass = pass_of(op);
  const Operand src{Arg::src, op.src};
  settle_alike(pass, src, Shape::general);

  Builder b(attributes, float_type(op.direction, {src, pass.src, pass.dst}), op.direction);
  const Indices at = b.parallel(src.dims());
  const Expr x = b.load(src, at);
  b.store(pass.to(), at,
          pass.backward() ? eltwise_derivative(op.algorithm, op.alpha, op.beta, x) * b.load(pass.dst, at)
                          : eltwise_function(op.algorithm, op.alpha, op.beta, x));
  return {op, b.finish()};
}

}  // namespace primjit::detail
