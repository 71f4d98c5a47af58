#include <algorithm>

#include "primitives/builder.hpp"
#include "primitives/definition.hpp"
#include "primitives/functions.hpp"

namespace primjit::detail {
namespace {

using Algorithm = ReductionAlgorithm;

DataType term_type(const Reduction& op, const Attributes& attributes) {
  const DataType src = op.src.type();
  const bool compares = op.algorithm == Algorithm::min || op.algorithm == Algorithm::max;
  const bool integers = !has_infinity(src) && !has_infinity(op.dst.type()) && attributes.scales.empty();
  const bool adds = op.algorithm == Algorithm::sum || op.algorithm == Algorithm::mean;
  const DataType type = working_type(attributes, {src}, op.dst.type(),
                                     compares || (integers && (adds || op.algorithm == Algorithm::product)));
  if (type != f32 || !integers || !adds) return type;
  // Below this bound an f32 sum is exact, and its quotient rounds to the right integer.
  const std::int64_t terms = op.src.element_count() / std::max<std::int64_t>(op.dst.element_count(), 1);
  return terms * (highest(src) + 1) <= 0x1p22 ? f32 : s64;
}

Expr mean_of(Builder& b, const Expr& x, const Reduction& op, const Attributes& attributes) {
  const Expr total = b.sum(x);
  // An integer quotient is rounded at once, which is right only if it goes straight to dst.
  const bool keeps_type = has_infinity(b.type()) || (!alters_result(attributes) && op.dst.type() != boolean);
  return (keeps_type ? total : cast(total, f64)) / b.terms();
}

Expr norm_of(Builder& b, const Expr& x, const Reduction& op) {
  require_at_least("p", op.p, 1);
  require_at_least("epsilon", op.epsilon, 0);
  Expr total = b.sum(power(op.p == 2 ? x : abs(x), op.p));
  const bool floors = op.algorithm == Algorithm::norm_floor || op.algorithm == Algorithm::norm_power_floor;
  if (op.epsilon != 0) total = floors ? max(total, op.epsilon) : total + op.epsilon;
  return op.algorithm == Algorithm::norm || op.algorithm == Algorithm::norm_floor ? power(total, 1.0 / op.p)
                                                                                  : total;
}

Expr reduce(Builder& b, const Expr& x, const Reduction& op, const Attributes& attributes) {
  switch (op.algorithm) {
    case Algorithm::sum: return b.sum(x);
    case Algorithm::mean: return mean_of(b, x, op, attributes);
    case Algorithm::product: return b.fold(Combiner::product, x);
    case Algorithm::min: return b.fold(Combiner::min, x);
    case Algorithm::max: return b.fold(Combiner::max, x);
    default: return norm_of(b, x, op);
  }
}

}  // namespace

Definition define(Reduction op, const Attributes& attributes) {
  to_string(op.algorithm);  // Throws for an unknown one.
  const Operand src{Arg::src, op.src};
  const Operand dst{Arg::dst, op.dst};
  require_rank(src, 0, max_rank);
  require_rank(dst, src.rank(), src.rank());
  Dims expected = src.dims();
  for (std::size_t d = 0; d < dst.rank(); ++d) {
    if (dst.dims()[d] == 1) expected[d] = 1;
  }
  require_dims(dst, expected, "as each dimension is 1 or that of src " + to_string(src.dims()));
  require_whole_bytes(src);
  require_whole_bytes(dst);
  resolve_alike({src, dst}, row_major(src.rank()));

  Builder b(attributes, term_type(op, attributes));
  const Indices at = b.reducing(src.dims(), dst.dims());
  b.store(dst, broadcast(dst.dims(), at), reduce(b, b.load(src, at), op, attributes));
  return {op, b.finish()};
}

}  // namespace primjit::detail
