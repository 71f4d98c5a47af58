#pragma once

#include <primjit/memory_desc.hpp>

#include <cstdint>
#include <string_view>
#include <variant>

namespace primjit {

enum class ConvolutionAlgorithm {
  automatic,  ///< Also allows algorithms that round differently from the plain sum.
  direct,
};

/// dst[n, o, y] = bias[o] + sum over i, k of weights[o, i, k] src[n, i, y stride + k dilation - padding],
/// in one to three spatial dimensions. Taps that fall into the padding are left out of the sum.
/// Each list has a value for every spatial dimension, or is empty for its default.
struct Convolution {
  MemoryDesc src = {};      ///< N x I x spatial
  MemoryDesc weights = {};  ///< O x I x kernel, or with groups G x O/G x I/G x kernel
  MemoryDesc bias = {};     ///< O, or absent
  MemoryDesc dst = {};      ///< N x O x spatial
  Dims strides = {};        ///< 1 by default
  Dims dilation = {};       ///< 1, the default, is dense
  Dims padding = {};        ///< Before each dimension; 0 by default
  Dims padding_end = {};    ///< After each dimension; `padding` by default. Negative padding crops.
  ConvolutionAlgorithm algorithm = ConvolutionAlgorithm::automatic;
};

/// dst[n, o] = bias[o] + sum over i, k of weights[o, i, k] src[n, i, k]
struct InnerProduct {
  MemoryDesc src = {};      ///< N x I, and up to three more dimensions
  MemoryDesc weights = {};  ///< O x I, and the same further dimensions
  MemoryDesc bias = {};     ///< O, or absent
  MemoryDesc dst = {};      ///< N x O
};

/// dst[..., m, n] = bias[..., m, n] + sum over k of src[..., m, k] weights[..., k, n]
/// The batch dimensions of src and weights, and all of bias, broadcast as in NumPy.
struct Matmul {
  MemoryDesc src = {};
  MemoryDesc weights = {};
  MemoryDesc bias = {};  ///< May be absent
  MemoryDesc dst = {};
};

/// C = alpha op(A) op(B) + beta C, as in BLAS: C is not read when beta is 0, nor A and B when alpha is.
/// A, B and C are src, weights and dst, whose descriptors (m x k, k x n, m x n) the primitive
/// descriptor gives. A leading dimension of 0 means dense.
struct Gemm {
  bool column_major = false;
  bool transpose_a = false;
  bool transpose_b = false;
  std::int64_t m = 0;
  std::int64_t n = 0;
  std::int64_t k = 0;
  float alpha = 1;
  std::int64_t lda = 0;
  std::int64_t ldb = 0;
  float beta = 0;
  std::int64_t ldc = 0;
  DataType type = DataType::f32;
};

/// Copies src into the layout and type of dst. Neither may be `any`.
struct Reorder {
  MemoryDesc src = {};
  MemoryDesc dst = {};
};

using Operation = std::variant<Convolution, InnerProduct, Matmul, Gemm, Reorder>;

/// In the order of Operation's alternatives.
enum class PrimitiveKind { convolution, inner_product, matmul, gemm, reorder };

/// The enumerator's name, as static text that ends in a null character. Throws for other values.
PRIMJIT_API std::string_view to_string(PrimitiveKind kind);

}  // namespace primjit
