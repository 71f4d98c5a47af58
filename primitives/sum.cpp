#include "primitives/builder.hpp"
#include "primitives/definition.hpp"
#include "primitives/functions.hpp"
#include "runtime/fail.hpp"

namespace primjit::detail {

Definition define(Sum op, const Attributes& attributes) {
  Operands operands = sources_of(op.sources);
  const std::size_t count = operands.size();
  if (op.factors.empty()) op.factors.assign(count, 1);
  if (op.factors.size() != count)
    invalid("factors has {} values, expected one for each of the {} sources", op.factors.size(), count);
  const Operand dst{Arg::dst, op.dst};
  operands.push_back(dst);
  require_same_dims(operands);
  resolve_alike(operands, row_major(dst.rank()));

  // A kernel walks only so many tensors at once, so a long sum is carried through scratch.
  constexpr std::size_t sources_per_stage = 32;
  Builder b(attributes, float_type(Direction::forward, operands));
  const int carried = count > sources_per_stage ? b.add_scratch(op.dst) : -1;
  Indices at = b.parallel(dst.dims());
  Expr total = b.load(operands[0], at) * op.factors[0];
  for (std::size_t i = 1; i < count; ++i) {
    if (i % sources_per_stage == 0) {
      b.store(carried, at, total);
      b.end_stage();
      at = b.parallel(dst.dims());
      total = b.load(carried, at);
    }
    total = add_scaled(total, b.load(operands[i], at), op.factors[i]);
  }
  b.store(dst, at, total);
  return {op, b.finish()};
}

}  // namespace primjit::detail
