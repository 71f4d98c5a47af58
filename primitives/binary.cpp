#include "primitives/builder.hpp"
#include "primitives/definition.hpp"
#include "primitives/functions.hpp"

namespace primjit::detail {
namespace {

using Algorithm = BinaryAlgorithm;

DataType operand_type(const Binary& op, const Attributes& attributes) {
  const DataType dst = op.dst.type();
  // Integer arithmetic saturates where a float would not. A quotient is also rounded at once, which is right
  // only if it goes straight to dst.
  const bool calculates = op.algorithm <= Algorithm::div;
  const bool rounds_early = op.algorithm == Algorithm::div && (dst == boolean || alters_result(attributes));
  return working_type(attributes, {op.left.type(), op.right.type()}, dst,
                      !(calculates && has_infinity(dst)) && !rounds_early);
}

// Whether there may be both values beyond s64 and negative ones that matter.
bool exceeds_64_bits(const Binary& op, const Attributes& attributes) {
  const DataType dst = op.dst.type();
  const bool stops_at_zero = lowest(dst) == 0 && dst != boolean && !alters_result(attributes);
  const bool negative = lowest(op.left.type()) < 0 || lowest(op.right.type()) < 0 ||
                        !attributes.zero_points.empty() || (op.algorithm == Algorithm::sub && !stops_at_zero);
  return negative && (op.left.type() == u64 || op.right.type() == u64 || dst == u64);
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
  const bool splits = !has_infinity(b.type()) && exceeds_64_bits(op, attributes);
  const auto load = [&](const Operand& input) {
    return b.load_number(input, broadcast(input.dims(), at), splits);
  };
  const Number left = load(inputs[0]);
  const Number right = load(inputs[1]);
  const Expr condition = selects ? b.load_condition(inputs[2], at) : Expr();
  b.store(dst, at, combined(op.algorithm, left, right, condition));
  return {op, b.finish()};
}

}  // namespace primjit::detail
