#include "primitives/builder.hpp"
#include "primitives/definition.hpp"
#include "primitives/functions.hpp"

namespace primjit::detail {
namespace {

DataType operand_type(const Binary& op, const Attributes& attributes) {
  const DataType dst = op.dst.type();
  // An integer quotient is rounded at once, which is right only if it goes straight to an integer.
  const bool integral = op.algorithm != BinaryAlgorithm::div ||
                        (!has_infinity(dst) && dst != boolean && !alters_result(attributes));
  const DataType type = working_type(attributes, {op.left.type(), op.right.type()}, dst, integral);
  const bool keeps_sign = lowest(dst) < 0 || dst == boolean;
  return type == u64 && op.algorithm == BinaryAlgorithm::sub && keeps_sign ? s64 : type;
}

}  // namespace

Definition define(Binary op, const Attributes& attributes) {
  check_condition(op.algorithm, op.condition);
  const bool selects = op.algorithm == BinaryAlgorithm::select;
  const Operand dst{Arg::dst, op.dst};
  Operands inputs{{src_arg(0), op.left, "left"}, {src_arg(1), op.right, "right"}};
  if (selects) inputs.push_back({src_arg(2), op.condition, "condition"});
  require_rank(dst, 0, max_rank);
  require_whole_bytes(dst);
  Operands whole;
  for (const Operand& input : inputs) {
    require_broadcasts(input, dst);
    require_whole_bytes(input);
    if (input.dims() == dst.dims()) whole.push_back(input);
  }
  whole.push_back(dst);
  resolve_alike(whole, row_major(dst.rank()));
  for (const Operand& input : inputs) resolve_like(input.desc, op.dst);

  Builder b(attributes, operand_type(op, attributes));
  const Indices at = b.parallel(dst.dims());
  const Expr left = b.load_broadcast(inputs[0], at);
  const Expr right = b.load_broadcast(inputs[1], at);
  b.store(dst, at,
          binary_function(op.algorithm, left, right, selects ? b.load_condition(inputs[2], at) : Expr()));
  return {op, b.finish()};
}

}  // namespace primjit::detail
