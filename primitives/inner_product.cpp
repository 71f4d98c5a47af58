#include "primitives/definition.hpp"
#include "primitives/products.hpp"
#include "runtime/layout.hpp"

namespace primjit::detail {
namespace {

// The order in which one operand is best walked beside `other`: its own first dimension, then the
// shared ones as `other` has them, so that they merge into one long sum.
Dims order_beside(const MemoryDesc& other) {
  if (other.format() == Format::any || !other.layout().block_dims.empty()) return channels_last(other.rank());
  Dims order{0};
  for (const std::int64_t dim : stride_order(other)) {
    if (dim != 0) order.push_back(dim);
  }
  return order;
}

void settle(const ProductPass& pass, const Attributes& attributes) {
  const Operand& src = pass.src;
  const Operand& weights = pass.weights;
  require_rank(src, 2, 5);
  require_rank(weights, src.rank(), src.rank());
  Dims weights_dims = src.dims();
  weights_dims[0] = weights.dims()[0];
  require_dims(weights, weights_dims, "for " + src.name() + " " + to_string(src.dims()));
  require_dims(pass.dst, {src.dims()[0], weights_dims[0]}, "for the batch and the outputs of the weights");
  settle_channel_bias(pass);

  resolve(src.desc, order_beside(weights.desc));
  resolve_row_major(pass.dst.desc);
  if (pass.direction == Direction::backward_weights) {
    resolve(weights.desc, moved_last(order_beside(src.desc), 0));
  } else if (pass.backward()) {
    resolve_weights(weights.desc, moved_last(row_major(weights.rank()), 0), 1,
                    terms_per_word(pass, attributes));
  } else {
    resolve_weights(weights.desc, order_beside(src.desc), 0, terms_per_word(pass, attributes));
  }
}

}  // namespace

// Each direction sums over one of the three kinds of axes.
Definition define(InnerProduct op, const Attributes& attributes) {
  const ProductPass pass = product_pass_of(op);
  settle(pass, attributes);

  Builder b(attributes, product_type(pass, attributes), op.direction);
  const Indices dst{b.axis(pass.dst.dims()[0], op.direction == Direction::backward_weights),
                    b.axis(pass.dst.dims()[1], op.direction == Direction::backward_data)};
  Indices src{dst[0]};
  Indices weights{dst[1]};
  for (std::size_t d = 1; d < pass.src.rank(); ++d)
    weights.push_back(src.emplace_back(b.axis(pass.src.dims()[d], !pass.backward())));

  if (op.direction == Direction::backward_weights) {
    b.store(pass.weights, weights, b.sum_of_products(pass.src, src, pass.dst, dst));
    b.end_stage();
    add_bias_gradient(b, pass);
  } else if (pass.backward()) {
    b.store(pass.src, src, b.sum_of_products(pass.dst, dst, pass.weights, weights));
  } else {
    const Expr sum = b.sum_of_products(pass.src, src, pass.weights, weights);
    const Indices channel{dst[1]};
    b.store(pass.dst, dst, pass.biased() ? plus_bias(sum, b.load(pass.bias, channel)) : sum);
  }
  return {op, b.finish()};
}

}  // namespace primjit::detail
