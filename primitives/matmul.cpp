// Matmul, and gemm, which is a matmul described as BLAS does it.

#include <algorithm>

#include "primitives/builder.hpp"
#include "primitives/definition.hpp"
#include "primitives/operands.hpp"
#include "runtime/fail.hpp"

namespace primjit::detail {
namespace {

// Dimension `back` from the end, where the last is 1; missing leading dimensions count as 1.
std::int64_t from_end(const MemoryDesc& desc, std::size_t back) {
  return back <= desc.rank() ? desc.dims()[desc.rank() - back] : 1;
}

void check(const Matmul& op) {
  require_rank("src", op.src, 2, max_rank);
  require_rank("weights", op.weights, 2, max_rank);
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
  if (op.dst.dims() != dst) require_dims("dst", op.dst, dst, "from " + operands());
  if (op.bias) require_broadcasts("bias", op.bias, dst);
  require_f32(op);
}

// dst = alpha src weights + bias + beta dst
Plan product(const Matmul& op, const Attributes& attributes, double alpha, double beta) {
  Builder b;
  const std::vector<Index> dst = b.parallel(op.dst.dims());
  const Index k = b.reduction(alpha == 0 ? 0 : from_end(op.src, 1));
  std::vector<Index> src = broadcast(op.src.dims(), dst);
  std::vector<Index> weights = broadcast(op.weights.dims(), dst);
  src[src.size() - 1] = k;
  weights[weights.size() - 2] = k;
  const Expr x = b.load(Arg::src, op.src, src);
  Expr y = b.sum(x * b.load(Arg::weights, op.weights, weights)) * alpha;
  if (op.bias) y = y + b.load(Arg::bias, op.bias, broadcast(op.bias.dims(), dst));
  return b.store(op.dst, dst, y, attributes, beta);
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
  check(op);
  op.src = resolve_row_major(op.src);
  const std::size_t rank = op.weights.rank();
  op.weights = resolve_weights(op.weights, channels_last(rank, rank - 2), rank - 1);
  op.bias = resolve_row_major(op.bias);
  op.dst = resolve_row_major(op.dst);
  return {op, product(op, attributes, 1, 0)};
}

Definition define(Gemm op, const Attributes& attributes) {
  if (std::min({op.m, op.n, op.k}) < 0)
    invalid("m, n and k are {}, {} and {}; none may be negative", op.m, op.n, op.k);
  const Matmul matmul{
      .src = matrix("lda", op.lda, {op.m, op.k}, op.column_major != op.transpose_a, op.type),
      .weights = matrix("ldb", op.ldb, {op.k, op.n}, op.column_major != op.transpose_b, op.type),
      .dst = matrix("ldc", op.ldc, {op.m, op.n}, op.column_major, op.type)};
  check(matmul);
  return {op, product(matmul, attributes, op.k == 0 ? 0 : op.alpha, op.beta)};
}

}  // namespace primjit::detail
