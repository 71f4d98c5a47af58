#include "bench/versus_gpu/peers.hpp"

#include <cublasLt.h>
#include <fmt/core.h>

#include <array>
#include <memory>
#include <stdexcept>

// cuBLASLt's matrices are column-major, so it computes the transpose: dst' = weights' src'.
namespace primjit::bench {
namespace {

constexpr int most_algorithms = 8;

void check(cublasStatus_t status, const char* what) {
  if (status != CUBLAS_STATUS_SUCCESS)
    throw std::runtime_error(fmt::format("{}: {}", what, cublasLtGetStatusName(status)));
}

template <class Object, class... Params, class... Args>
std::shared_ptr<Object> make(cublasStatus_t (*create)(Object**, Params...),
                             cublasStatus_t (*destroy)(Object*), Args... args) {
  Object* object = nullptr;
  check(create(&object, args...), "creating a descriptor");
  return {object, destroy};
}

cublasLtHandle_t library() {
  static const auto handle = [] {
    cublasLtHandle_t created = nullptr;
    check(cublasLtCreate(&created), "cublasLtCreate");
    return created;
  }();
  return handle;
}

cudaDataType_t type_of(const MemoryDesc& desc) {
  if (desc.type() == f32) return CUDA_R_32F;
  if (desc.type() == f16) return CUDA_R_16F;
  if (desc.type() == bf16) return CUDA_R_16BF;
  throw std::runtime_error(fmt::format("the comparison takes f32, f16 and bf16, got {}", to_string(desc)));
}

/// A matrix as it lies in memory, and the operation that makes its transpose of it.
struct Matrix {
  std::shared_ptr<cublasLtMatrixLayoutOpaque_t> layout;
  cublasOperation_t operation;
};

Matrix matrix_of(const MemoryDesc& desc) {
  const bool by_rows = desc.rank() == 2 && desc == MemoryDesc(desc.dims(), desc.type(), "ab");
  if (!by_rows && (desc.rank() != 2 || desc != MemoryDesc(desc.dims(), desc.type(), "ba")))
    throw std::runtime_error(fmt::format("the comparison takes dense matrices, got {}", to_string(desc)));
  const std::int64_t inner = desc.dims()[by_rows ? 1 : 0];
  const std::int64_t outer = desc.dims()[by_rows ? 0 : 1];
  return {make(cublasLtMatrixLayoutCreate, cublasLtMatrixLayoutDestroy, type_of(desc), inner, outer, inner),
          by_rows ? CUBLAS_OP_N : CUBLAS_OP_T};
}

/// Its gelu is the one with tanh, which is within 0.0005 of the one with erf.
cublasLtEpilogue_t epilogue_of(std::optional<EltwiseAlgorithm> activation, bool has_bias) {
  using enum EltwiseAlgorithm;
  if (!activation) return has_bias ? CUBLASLT_EPILOGUE_BIAS : CUBLASLT_EPILOGUE_DEFAULT;
  if (activation == relu) return has_bias ? CUBLASLT_EPILOGUE_RELU_BIAS : CUBLASLT_EPILOGUE_RELU;
  if (activation == gelu_erf || activation == gelu_tanh)
    return has_bias ? CUBLASLT_EPILOGUE_GELU_BIAS : CUBLASLT_EPILOGUE_GELU;
  throw std::runtime_error(fmt::format("it has no epilogue for {}", to_string(*activation)));
}

auto product_of(const Setup& setup, const Matrix& a, const Matrix& b, const Memory& bias) {
  const bool allows_tf32 =
      setup.request.attributes.math_mode != MathMode::strict && setup.desc.src_desc().type() == f32;
  auto product = make(cublasLtMatmulDescCreate, cublasLtMatmulDescDestroy,
                      allows_tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F, CUDA_R_32F);
  const auto set = [&]<class T>(cublasLtMatmulDescAttributes_t attribute, T value) {
    check(
        cublasLtMatmulDescSetAttribute(product.get(), attribute, static_cast<const void*>(&value), sizeof(T)),
        "describing the product");
  };
  set(CUBLASLT_MATMUL_DESC_TRANSA, a.operation);
  set(CUBLASLT_MATMUL_DESC_TRANSB, b.operation);
  set(CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue_of(setup.activation(), static_cast<bool>(bias)));
  if (bias) set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias.data_handle());
  return product;
}

/// Partial sums stay in f32, as primjit's do.
auto preference() {
  auto wishes = make(cublasLtMatmulPreferenceCreate, cublasLtMatmulPreferenceDestroy);
  const auto set = [&](cublasLtMatmulPreferenceAttributes_t attribute, auto value) {
    check(cublasLtMatmulPreferenceSetAttribute(wishes.get(), attribute, &value, sizeof value),
          "setting a preference");
  };
  set(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, std::uint64_t{peer_workspace_bytes});
  set(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, std::uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
  return wishes;
}

}  // namespace

std::vector<Rival> cublaslt_rivals(const Setup& setup) {
  const Matrix a = matrix_of(setup.desc.weights_desc());
  const Matrix b = matrix_of(setup.desc.src_desc());
  const Matrix d = matrix_of(setup.desc.dst_desc());
  const Memory bias = setup.converted_bias();
  if (d.operation != CUBLAS_OP_N || (bias && bias.desc().dims() != Dims{1, setup.desc.dst_desc().dims()[1]}))
    throw std::runtime_error("the comparison takes a row-major dst, and a bias for its columns");
  const auto product = product_of(setup, a, b, bias);

  std::array<cublasLtMatmulHeuristicResult_t, most_algorithms> found{};
  int count = 0;
  check(cublasLtMatmulAlgoGetHeuristic(library(), product.get(), a.layout.get(), b.layout.get(),
                                       d.layout.get(), d.layout.get(), preference().get(), most_algorithms,
                                       found.data(), &count),
        "cublasLtMatmulAlgoGetHeuristic");
  std::vector<Rival> rivals;
  for (int i = 0; i < count; ++i) {
    if (found[i].state != CUBLAS_STATUS_SUCCESS) continue;
    const auto call = [=, algorithm = found[i].algo, kept = bias] {
      const float alpha = 1;
      const float beta = 0;
      void* dst = setup.handle(Arg::dst);
      check(cublasLtMatmul(library(), product.get(), &alpha, setup.handle(Arg::weights), a.layout.get(),
                           setup.handle(Arg::src), b.layout.get(), &beta, dst, d.layout.get(), dst,
                           d.layout.get(), &algorithm, peer_workspace(), peer_workspace_bytes,
                           static_cast<cudaStream_t>(setup.stream.native_handle())),
            "cublasLtMatmul");
    };
    rivals.push_back({fmt::format("heuristic {}", i + 1), call});
  }
  return rivals;
}

}  // namespace primjit::bench
