// The BLAS-like calls, on row-major matrices. Their code comes from the cache.

#include <oneapi/dnnl/dnnl.h>

#include <algorithm>
#include <array>
#include <primjit/primitive.hpp>

#include "bindings/dnnl/boundary.hpp"
#include "bindings/dnnl/settings.hpp"
#include "bindings/host_threads.hpp"

using namespace primjit;
using namespace primjit::dnnl;

namespace {

struct Matrix {
  char name;
  char transpose;
  dnnl_dim_t rows;
  dnnl_dim_t columns;
  dnnl_dim_t leading;

  // Throws for arguments that BLAS would refuse.
  bool is_transposed() const {
    const bool result = transpose == 'T' || transpose == 't';
    if (!result && transpose != 'N' && transpose != 'n')
      invalid("trans{} is {}, expected 'N' or 'T'", name, int{transpose});
    const dnnl_dim_t least = std::max<dnnl_dim_t>(result ? rows : columns, 1);
    if (leading < least) invalid("ld{} is {}, expected at least {}", name, leading, least);
    return result;
  }

  MemoryDesc desc(DataType type) const {
    return MemoryDesc::strided({rows, columns}, type, is_transposed() ? Dims{1, leading} : Dims{leading, 1});
  }
};

// Default ones. They keep their room from call to call.
Attributes& fresh_attributes() {
  apply_environment();
  thread_local Attributes attributes;
  attributes.post_ops.clear();
  attributes.zero_points.clear();
  attributes.threads = bindings::host_threads();
  return attributes;
}

// As an operand, it may change from call to call without new code.
PostOp times_alpha() { return binary(BinaryAlgorithm::mul, {{1}, f32}); }

void run(const PrimitiveDesc& desc, std::initializer_list<std::pair<Arg, const void*>> given) {
  std::array<void*, 8> handles{};
  std::ranges::transform(desc.args(), handles.begin(), [&](Arg arg) {
    return const_cast<void*>(std::ranges::find(given, arg, &std::pair<Arg, const void*>::first)->second);
  });
  Primitive(desc).execute_on_handles(bindings::host_stream(), std::span(handles).first(desc.args().size()));
}

Dims offsets_dims(char kind, dnnl_dim_t m, dnnl_dim_t n) {
  if (kind == 'F' || kind == 'f') return {1, 1};
  if (kind == 'C' || kind == 'c') return {m, 1};
  if (kind == 'R' || kind == 'r') return {1, n};
  invalid("offsetc is {}, expected 'F', 'C' or 'R'", int{kind});
}

// C = alpha (A - ao) (B - bo) + beta C + co. With alpha 1 and beta 0 or 1, all of it stays in integers.
template <class Byte>
void integer_gemm(char transa, char transb, char offsetc, dnnl_dim_t m, dnnl_dim_t n, dnnl_dim_t k,
                  float alpha, const Byte* a, dnnl_dim_t lda, int ao, const int8_t* b, dnnl_dim_t ldb, int bo,
                  float beta, int32_t* c, dnnl_dim_t ldc, const int32_t* co) {
  Matmul op{.src = Matrix{'a', transa, m, k, lda}.desc(data_type_of<Byte>),
            .weights = Matrix{'b', transb, k, n, ldb}.desc(s8),
            .dst = Matrix{'c', 'N', m, n, ldc}.desc(s32)};
  const MemoryDesc offsets(offsets_dims(offsetc, m, n), s32);
  Attributes& attributes = fresh_attributes();
  if (ao != 0) attributes.zero_points.push_back({Arg::src});
  if (bo != 0) attributes.zero_points.push_back({Arg::weights});
  if (alpha == 1) {
    op.bias = offsets;
  } else {
    attributes.post_ops.push_back(times_alpha());
    attributes.post_ops.push_back(binary(BinaryAlgorithm::add, offsets));
  }
  if (beta != 0) attributes.post_ops.push_back(sum(beta));
  run({op, attributes, Engine::cpu()}, {{Arg::src, a},
                                        {Arg::weights, b},
                                        {Arg::dst, c},
                                        {Arg::bias, co},
                                        {post_op_arg(0), &alpha},
                                        {post_op_arg(1), co},
                                        {zero_points_arg(Arg::src), &ao},
                                        {zero_points_arg(Arg::weights), &bo}});
}

}  // namespace

dnnl_status_t dnnl_sgemm(char transa, char transb, dnnl_dim_t m, dnnl_dim_t n, dnnl_dim_t k, float alpha,
                         const float* a, dnnl_dim_t lda, const float* b, dnnl_dim_t ldb, float beta, float* c,
                         dnnl_dim_t ldc) {
  return guarded([&] {
    Matrix{'c', 'N', m, n, ldc}.is_transposed();
    const bool scales = alpha != 1 && alpha != 0;
    Attributes& attributes = fresh_attributes();
    if (scales) attributes.post_ops.push_back(times_alpha());
    if (scales && beta != 0) attributes.post_ops.push_back(sum(beta));
    const Gemm op{.transpose_a = Matrix{'a', transa, m, k, lda}.is_transposed(),
                  .transpose_b = Matrix{'b', transb, k, n, ldb}.is_transposed(),
                  .m = m,
                  .n = n,
                  .k = k,
                  .alpha = scales ? 1 : alpha,
                  .lda = lda,
                  .ldb = ldb,
                  .beta = scales ? 0 : beta,
                  .ldc = ldc};
    run({op, attributes, Engine::cpu()},
        {{Arg::src, a}, {Arg::weights, b}, {Arg::dst, c}, {post_op_arg(0), &alpha}});
  });
}

dnnl_status_t dnnl_gemm_u8s8s32(char transa, char transb, char offsetc, dnnl_dim_t m, dnnl_dim_t n,
                                dnnl_dim_t k, float alpha, const uint8_t* a, dnnl_dim_t lda, uint8_t ao,
                                const int8_t* b, dnnl_dim_t ldb, int8_t bo, float beta, int32_t* c,
                                dnnl_dim_t ldc, const int32_t* co) {
  return guarded([&] {
    integer_gemm(transa, transb, offsetc, m, n, k, alpha, a, lda, ao, b, ldb, bo, beta, c, ldc, co);
  });
}

dnnl_status_t dnnl_gemm_s8s8s32(char transa, char transb, char offsetc, dnnl_dim_t m, dnnl_dim_t n,
                                dnnl_dim_t k, float alpha, const int8_t* a, dnnl_dim_t lda, int8_t ao,
                                const int8_t* b, dnnl_dim_t ldb, int8_t bo, float beta, int32_t* c,
                                dnnl_dim_t ldc, const int32_t* co) {
  return guarded([&] {
    integer_gemm(transa, transb, offsetc, m, n, k, alpha, a, lda, ao, b, ldb, bo, beta, c, ldc, co);
  });
}
