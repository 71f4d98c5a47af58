// Matmul, and gemm, which is a matmul described as BLAS does it.

#include <algorithm>

#include "primitives/definition.hpp"
#include "primitives/functions.hpp"
#include "primitives/products.hpp"
#include "runtime/fail.hpp"

namespace primjit::detail {
namespace {

// Dimension `back` from the end, where the last is 1; missing leading dimensions count as 1.
std::int64_t from_end(const MemoryDesc& desc, std::size_t back) {
  return back <= desc.rank() ? desc.dims()[desc.rank() - back] : 1;
}

ProductPass checked_pass(Matmul& op) {
  const ProductPass pass{{Direction::forward, {Arg::src, op.src}, {Arg::dst, op.dst}},
                         {Arg::weights, op.weights},
                         {Arg::bias, op.bias}};
  require_rank(pass.src, 2, max_rank);
  require_rank(pass.weights, 2, max_rank);
  const auto operands = [&] {
    return fmt::format("src {} and weights {}", to_string(op.src.dims()), to_string(op.weights.dims()));
  };
  if (from_end(op.src, 1) != from_end(op.weights, 2)) {
    invalid("{} disagree: src has {} columns, but weights have {} rows", operands(), from_end(op.src, 1),
            from_end(op.weights, 2));
  }
  Dims dst;
  for (std::size_t back = std::max(op.src.rank(), op.weights.rank()); back > 2; --back) {
    const std::int64_t a = from_end(op.src, back);
    const std::int64_t b = from_end(op.weights, back);
    if (a != b && a != 1 && b != 1) {
      invalid("{} have batches of {} and {}; they must be equal, or one must be 1", operands(), a, b);
    }
    dst.push_back(a == 1 ? b : a);
  }
  dst.push_back(from_end(op.src, 2));
  dst.push_back(from_end(op.weights, 1));
  require_dims(pass.dst, dst, op.dst.dims() == dst ? "" : "from " + operands());
  if (op.bias) require_broadcasts(pass.bias, pass.dst);
  return pass;
}

// dst = alpha src weights + bias + beta dst
Plan product(const ProductPass& pass, const Attributes& attributes, double alpha, double beta) {
  Builder b(attributes, product_type(pass, attributes));
  const Indices dst = b.parallel(pass.dst.dims());
  const Index k = b.reduction(alpha == 0 ? 0 : from_end(pass.src.desc, 1));
  Indices src = broadcast(pass.src.dims(), dst);
  Indices weights = broadcast(pass.weights.dims(), dst);
  src[src.size() - 1] = k;
  weights[weights.size() - 2] = k;
  Expr y = b.sum_of_products(pass.src, src, pass.weights, weights) * alpha;
  if (pass.biased()) y = plus_bias(y, b.load_broadcast(pass.bias, dst));
  if (beta != 0) y = add_scaled(y, b.load(pass.dst, dst), beta);
  b.store(pass.dst, dst, y);
  return b.finish();
}

// A matrix whose rows, or columns, lie `leading` elements apart. Resolves a leading dimension of 0.
MemoryDesc matrix(std::string_view name, std::int64_t& leading, const Dims& dims, bool by_columns,
                  DataType type) {
  const std::int64_t length = dims[by_columns ? 0 : 1];
  if (leading == 0) leading = std::max<std::int64_t>(length, 1);
  if (leading < length) {
    invalid("{} is {}, expected at least {}, the length of a stored row or column, or 0", name, leading,
            length);
  }
  return MemoryDesc::strided(dims, type, by_columns ? Dims{1, leading} : Dims{leading, 1});
}

}  // namespace

Definition define(Matmul op, const Attributes& attributes) {
  const ProductPass pass = checked_pass(op);
  const std::size_t rank = op.weights.rank();
  resolve_weights(op.weights, moved_last(row_major(rank), rank - 2), rank - 1,
                  terms_per_word(pass, attributes));
  for (MemoryDesc* desc : {&op.src, &op.bias, &op.dst}) resolve_row_major(*desc);
  return {op, product(pass, attributes, 1, 0)};
}

Definition define(Gemm op, const Attributes& attributes) {
  if (std::min({op.m, op.n, op.k}) < 0)
    invalid("m, n and k are {}, {} and {}; none may be negative", op.m, op.n, op.k);
  if (op.type == undef || !(has_infinity(op.type) || op.type == s8 || op.type == u8))
    invalid("type is {}, expected one of f32, f64, f16, bf16, s8, u8", to_string(op.type));
  Matmul matmul{.src = matrix("lda", op.lda, {op.m, op.k}, op.column_major != op.transpose_a, op.type),
                .weights = matrix("ldb", op.ldb, {op.k, op.n}, op.column_major != op.transpose_b, op.type),
                .dst = matrix("ldc", op.ldc, {op.m, op.n}, op.column_major, op.type)};
  return {op, product(checked_pass(matmul), attributes, op.k == 0 ? 0 : op.alpha, op.beta)};
}

}  // namespace primjit::detail
