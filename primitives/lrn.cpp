#include <algorithm>
#include <cmath>

#include "primitives/builder.hpp"
#include "primitives/definition.hpp"
#include "primitives/functions.hpp"
#include "runtime/fail.hpp"

namespace primjit::detail {
namespace {

bool slides_along(const Lrn& op, std::size_t dim) {
  return op.algorithm == LrnAlgorithm::across_channels ? dim == 1 : dim > 1;
}

// The factor of the sum of squares, alpha / n.
double weight_of(const Lrn& op) {
  const auto dims = op.algorithm == LrnAlgorithm::across_channels ? 1 : op.src.rank() - 2;
  return op.alpha / std::pow(static_cast<double>(op.size), static_cast<double>(dims));
}

// Adds the taps of a window that starts `before` the element, less those that can never lie inside.
Indices window_at(Builder& b, const Lrn& op, Indices at, std::int64_t before) {
  for (std::size_t d = 0; d < at.size(); ++d) {
    if (!slides_along(op, d)) continue;
    const std::int64_t reach = std::max<std::int64_t>(op.src.dims()[d] - 1, 0);
    const std::int64_t back = std::min(before, reach);
    at[d] = at[d] + b.reduction(back + 1 + std::min(op.size - 1 - before, reach)) + -back;
  }
  return at;
}

// x base^-beta
Expr damped(const Expr& x, const Expr& base, double beta) {
  if (beta != 0.75) return x * power(base, -beta);
  const Expr root = sqrt(base);
  return x / (root * sqrt(root));
}

}  // namespace

Definition define(Lrn op, const Attributes& attributes) {
  const LayerPass pass = pass_of(op);
  const Operand src{Arg::src, op.src};
  settle_alike(pass, src, Shape::image);
  to_string(op.algorithm);  // Throws for an unknown one.
  if (op.size < 1) invalid("size is {}, expected at least 1", op.size);
  require_finite("alpha", op.alpha);
  require_finite("beta", op.beta);
  require_finite("k", op.k);

  Builder b(attributes, float_type(op.direction, {src, pass.src, pass.dst}), op.direction);
  Indices at = b.parallel(src.dims());
  const Expr neighbour = b.load(src, window_at(b, op, at, (op.size - 1) / 2));
  const Expr base = fma(b.sum(neighbour * neighbour), weight_of(op), op.k);
  const Expr scaled = damped(b.load(pass.from(), at), base, op.beta);
  if (!pass.backward()) {
    b.store(pass.dst, at, scaled);
    return {op, b.finish()};
  }

  // diff_src = scaled - 2 beta alpha / n src (sum of scaled src / base over the windows that hold it).
  const int own = b.add_scratch(op.src);
  const int shared = b.add_scratch(op.src);
  b.store(own, at, scaled);
  b.store(shared, at, scaled * b.load(src, at) / base);
  b.end_stage();
  at = b.parallel(src.dims());
  const Expr others =
      b.sum(b.load(shared, window_at(b, op, at, op.size / 2))) * (-2 * weight_of(op) * op.beta);
  const Expr x = b.load(src, at);
  b.store(pass.src, at, fma(x, others, b.load(own, at)));
  return {op, b.finish()};
}

}  // namespace primjit::detail
