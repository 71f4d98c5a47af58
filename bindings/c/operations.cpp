#include "bindings/c/convert.hpp"

#include <algorithm>

namespace primjit::c {
namespace {

constexpr int kinds = std::variant_size_v<COperation>;

Dims list_from_c(const primjit_list_t& list, std::string_view name) {
  return naming(name,
                [&] { return dims_from_c(list.values, checked_count(list.count, max_rank, "count"), name); });
}

primjit_list_t list_to_c(const Dims& values) {
  primjit_list_t list{static_cast<int>(values.size()), {}};
  std::ranges::copy(values, list.values);
  return list;
}

// For the operations that have src, weights, bias and dst.
template <class Op, class COp> Op tensors_from_c(const COp& op) {
  return {.src = from_c(&op.src, "operation.src"),
          .weights = from_c(&op.weights, "operation.weights"),
          .bias = from_c(&op.bias, "operation.bias"),
          .dst = from_c(&op.dst, "operation.dst")};
}

template <class COp, class Op> COp tensors_to_c(primjit_primitive_kind_t kind, const Op& op) {
  COp result{};
  result.kind = kind;
  result.src = to_c(op.src);
  result.weights = to_c(op.weights);
  result.bias = to_c(op.bias);
  result.dst = to_c(op.dst);
  return result;
}

Convolution convolution_from_c(const primjit_convolution_desc_t& op) {
  auto result = tensors_from_c<Convolution>(op);
  result.strides = list_from_c(op.strides, "operation.strides");
  result.dilation = list_from_c(op.dilation, "operation.dilation");
  result.padding = list_from_c(op.padding, "operation.padding");
  result.padding_end = list_from_c(op.padding_end, "operation.padding_end");
  result.algorithm = from_c(op.algorithm, "operation.algorithm");
  return result;
}

Reorder reorder_from_c(const primjit_reorder_desc_t& op) {
  return {from_c(&op.src, "operation.src"), from_c(&op.dst, "operation.dst")};
}

COperation operation_to_c(const Convolution& op) {
  auto result = tensors_to_c<primjit_convolution_desc_t>(primjit_convolution, op);
  result.strides = list_to_c(op.strides);
  result.dilation = list_to_c(op.dilation);
  result.padding = list_to_c(op.padding);
  result.padding_end = list_to_c(op.padding_end);
  result.algorithm = static_cast<primjit_convolution_algorithm_t>(op.algorithm);
  return result;
}

COperation operation_to_c(const InnerProduct& op) {
  return tensors_to_c<primjit_inner_product_desc_t>(primjit_inner_product, op);
}

COperation operation_to_c(const Matmul& op) {
  return tensors_to_c<primjit_matmul_desc_t>(primjit_matmul, op);
}

COperation operation_to_c(const Gemm& op) {
  return primjit_gemm_desc_t{.kind = primjit_gemm,
                             .column_major = op.column_major,
                             .transpose_a = op.transpose_a,
                             .transpose_b = op.transpose_b,
                             .m = op.m,
                             .n = op.n,
                             .k = op.k,
                             .alpha = op.alpha,
                             .lda = op.lda,
                             .ldb = op.ldb,
                             .beta = op.beta,
                             .ldc = op.ldc,
                             .data_type = static_cast<primjit_data_type_t>(op.type)};
}

COperation operation_to_c(const Reorder& op) {
  return primjit_reorder_desc_t{primjit_reorder, to_c(op.src), to_c(op.dst)};
}

template <class Other> COperation operation_to_c(const Other& /*op*/) { invalid("it has no C form"); }

}  // namespace

PrimitiveKind from_c(primjit_primitive_kind_t kind, std::string_view name) {
  if (kind < 1 || kind > kinds) {
    invalid("{} is {}, expected 1 to {}, such as primjit_matmul", name, static_cast<int>(kind), kinds);
  }
  return static_cast<PrimitiveKind>(kind - 1);
}

primjit_primitive_kind_t to_c(PrimitiveKind kind) {
  return static_cast<primjit_primitive_kind_t>(static_cast<int>(kind) + 1);
}

Gemm from_c(const primjit_gemm_desc_t& gemm) {
  const DataType type = from_c(gemm.data_type, "operation.data_type");
  return {.column_major = gemm.column_major != 0,
          .transpose_a = gemm.transpose_a != 0,
          .transpose_b = gemm.transpose_b != 0,
          .m = gemm.m,
          .n = gemm.n,
          .k = gemm.k,
          .alpha = gemm.alpha,
          .lda = gemm.lda,
          .ldb = gemm.ldb,
          .beta = gemm.beta,
          .ldc = gemm.ldc,
          .type = type == undef ? f32 : type};
}

Operation operation_from_c(const_primjit_op_desc_t operation) {
  const auto* kind = static_cast<const primjit_primitive_kind_t*>(non_null(operation, "operation"));
  switch (from_c(*kind, "operation.kind")) {
    case PrimitiveKind::convolution:
      return convolution_from_c(*static_cast<const primjit_convolution_desc_t*>(operation));
    case PrimitiveKind::inner_product:
      return tensors_from_c<InnerProduct>(*static_cast<const primjit_inner_product_desc_t*>(operation));
    case PrimitiveKind::matmul:
      return tensors_from_c<Matmul>(*static_cast<const primjit_matmul_desc_t*>(operation));
    case PrimitiveKind::gemm: return from_c(*static_cast<const primjit_gemm_desc_t*>(operation));
    case PrimitiveKind::reorder:
      return reorder_from_c(*static_cast<const primjit_reorder_desc_t*>(operation));
    default: __builtin_unreachable();
  }
}

COperation to_c(const Operation& operation) {
  return std::visit([](const auto& op) { return operation_to_c(op); }, operation);
}

}  // namespace primjit::c

using namespace primjit::c;

primjit_status_t primjit_primitive_kind_get_name(primjit_primitive_kind_t kind, const char** name) {
  return guarded(__func__, [&] { deref(name, "name") = to_string(from_c(kind, "kind")).data(); });
}
