#include "primitives/builder.hpp"
#include "primitives/definition.hpp"
#include "primitives/functions.hpp"
#include "primitives/post_ops.hpp"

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

// Whether there may be both negative values and values beyond s64.
bool exceeds_64_bits(const Binary& op, DataType dst) {
  const bool negative = lowest(op.left.type()) < 0 || lowest(op.right.type()) < 0 ||
                        (op.algorithm == Algorithm::sub && (lowest(dst) < 0 || dst == boolean));
  return negative && (op.left.type() == u64 || op.right.type() == u64 || op.dst.type() == u64);
}

// Such an integer as the difference of two u64, of which one is 0. Subtracting those stops at 0.
struct Parts {
  Expr plus;
  Expr minus;
};

Parts parts_of(const Expr& x) {
  return {cast(x, u64), x->type == u64 ? cast(0, u64) : select(x < 0, cast(-1 - x, u64) + 1, 0)};
}

Parts difference(const Parts& a, const Parts& b) {
  return {(a.plus - b.plus) + (b.minus - a.minus), (a.minus - b.minus) + (b.plus - a.plus)};
}

Parts combined(Algorithm algorithm, const Parts& a, const Parts& b, const Expr& condition) {
  const auto on = [&](const Expr& x, const Expr& y) { return binary_function(algorithm, x, y, condition); };
  switch (algorithm) {
    case Algorithm::add: return difference(a, {b.minus, b.plus});
    case Algorithm::sub: return difference(a, b);
    case Algorithm::mul:
    case Algorithm::div: {
      const Expr magnitude = on(a.plus + a.minus, b.plus + b.minus);
      const Expr same_sign = equal(min(a.minus, 1), min(b.minus, 1));
      return {select(same_sign, magnitude, 0), select(same_sign, 0, magnitude)};
    }
    case Algorithm::min: return {min(a.plus, b.plus), max(a.minus, b.minus)};
    case Algorithm::max: return {max(a.plus, b.plus), min(a.minus, b.minus)};
    case Algorithm::right:
    case Algorithm::select: return {on(a.plus, b.plus), on(a.minus, b.minus)};
    default: {
      const Parts gap = difference(a, b);
      return {on(gap.plus, gap.minus), cast(0, u64)};
    }
  }
}

Expr joined(const Parts& x, DataType dst) {
  if (dst == u64) return x.plus;
  if (has_infinity(dst)) return cast(x.plus, f64) - cast(x.minus, f64);
  return select(x.minus > 0, -1 - cast(x.minus - 1, s64), cast(x.plus, s64));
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
  // Post-ops may bring a result that dst cannot hold back into its range.
  const bool may_be_negative = op.algorithm == Algorithm::sub && b.type() == u64 && dst.type() != u64;
  const DataType chain =
      alters_result(attributes) ? chain_type(attributes, may_be_negative ? s64 : b.type(), dst.type()) : u64;
  const DataType result = chain == u64 ? dst.type() : chain;
  const bool in_parts =
      !has_infinity(b.type()) && attributes.zero_points.empty() && exceeds_64_bits(op, result);
  const auto load = [&](const Operand& input) {
    return b.load_broadcast(input, at, !in_parts ? b.type() : input.type() == u64 ? u64 : s64);
  };
  const Expr left = load(inputs[0]);
  const Expr right = load(inputs[1]);
  const Expr condition = selects ? b.load_condition(inputs[2], at) : Expr();
  b.store(dst, at,
          in_parts ? joined(combined(op.algorithm, parts_of(left), parts_of(right), condition), result)
                   : binary_function(op.algorithm, left, right, condition));
  return {op, b.finish()};
}

}  // namespace primjit::detail
