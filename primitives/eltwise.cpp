#include "primitives/builder.hpp"
#include "primitives/definition.hpp"
#include "primitives/functions.hpp"

namespace primjit::detail {

Definition define(Eltwise op, const Attributes& attributes) {
  const bool reads_dst = op.from_dst && is_backward(op.direction);
  if (reads_dst) default_to(op.src, op.dst);
  const LayerPass pass = pass_of(op);
  const Operand data = reads_dst ? Operand{Arg::dst, op.dst} : Operand{Arg::src, op.src};
  settle_alike(pass, data, Shape::general);

  Builder b(attributes, float_type(op.direction, {data, pass.src, pass.dst}), op.direction);
  const Indices at = b.parallel(data.dims());
  const auto function = !pass.backward() ? eltwise_function
                        : reads_dst      ? eltwise_derivative_from_result
                                         : eltwise_derivative;
  const Expr value = function(op.algorithm, op.alpha, op.beta, b.load(data, at));
  b.store(pass.to(), at, pass.backward() ? value * b.load(pass.dst, at) : value);
  return {op, b.finish()};
}

}  // namespace primjit::detail
