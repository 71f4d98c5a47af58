#include "primitives/builder.hpp"
#include "primitives/definition.hpp"
#include "primitives/operands.hpp"
#include "runtime/layout.hpp"

namespace primjit::detail {
namespace {

// The order in which one operand is best walked beside `other`: its own first dimension, then the
// shared ones as `other` has them, so that they merge into one long sum.
Dims order_beside(const MemoryDesc& other) {
  if (other.format() == Format::any || !other.layout().block_dims.empty())
    return channels_last(other.rank(), 1);
  Dims order{0};
  for (const std::int64_t dim : stride_order(other)) {
    if (dim != 0) order.push_back(dim);
  }
  return order;
}

}  // namespace

Definition define(InnerProduct op, const Attributes& attributes) {
  require_rank("src", op.src, 2, 5);
  require_rank("weights", op.weights, op.src.rank(), op.src.rank());
  const std::int64_t outputs = op.weights.dims()[0];
  Dims weights_dims = op.src.dims();
  weights_dims[0] = outputs;
  require_dims("weights", op.weights, weights_dims, "for src " + to_string(op.src.dims()));
  require_dims("dst", op.dst, {op.src.dims()[0], outputs}, "for the batch of src and the outputs of weights");
  if (op.bias) require_dims("bias", op.bias, {outputs}, "for the outputs of weights");
  require_f32(op);

  op.src = resolve(op.src, order_beside(op.weights));
  op.weights = resolve_weights(op.weights, order_beside(op.src), 0);
  op.bias = resolve_row_major(op.bias);
  op.dst = resolve_row_major(op.dst);

  Builder b;
  const std::vector<Index> dst = b.parallel(op.dst.dims());
  std::vector<Index> src{dst[0]};
  std::vector<Index> weights{dst[1]};
  for (std::size_t d = 1; d < op.src.rank(); ++d) {
    weights.push_back(src.emplace_back(b.reduction(op.src.dims()[d])));
  }
  const Expr x = b.load(Arg::src, op.src, src);
  Expr y = b.sum(x * b.load(Arg::weights, op.weights, weights));
  if (op.bias) y = y + b.load(Arg::bias, op.bias, {dst[1]});
  return {op, b.store(op.dst, dst, y, attributes)};
}

}  // namespace primjit::detail
