#pragma once

// The operations that are sums of products.

#include <primjit/memory_desc.hpp>
#include <primjit/operations/direction.hpp>

#include <cstdint>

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
  Direction direction = Direction::forward;
  MemoryDesc diff_src = {};
  MemoryDesc diff_weights = {};
  MemoryDesc diff_bias = {};
  MemoryDesc diff_dst = {};
};

/// The transpose of a convolution, with the same fields: each src[n, i, y] weights[o, i, k] is added to
/// dst[n, o, y stride + k dilation - padding], and then bias[o]. The padding crops dst, whose size is
/// (size of src - 1) stride + (kernel - 1) dilation + 1 - padding - padding_end.
struct Deconvolution {
  MemoryDesc src = {};
  MemoryDesc weights = {};  ///< O x I x kernel, or with groups G x O/G x I/G x kernel
  MemoryDesc bias = {};
  MemoryDesc dst = {};
  Dims strides = {};
  Dims dilation = {};
  Dims padding = {};
  Dims padding_end = {};  ///< A framework's output padding is subtracted from it.
  ConvolutionAlgorithm algorithm = ConvolutionAlgorithm::automatic;
  Direction direction = Direction::forward;
  MemoryDesc diff_src = {};
  MemoryDesc diff_weights = {};
  MemoryDesc diff_bias = {};
  MemoryDesc diff_dst = {};
};

/// dst[n, o] = bias[o] + sum over i, k of weights[o, i, k] src[n, i, k]
struct InnerProduct {
  MemoryDesc src = {};      ///< N x I, and up to three more dimensions
  MemoryDesc weights = {};  ///< O x I, and the same further dimensions
  MemoryDesc bias = {};     ///< O, or absent
  MemoryDesc dst = {};      ///< N x O
  Direction direction = Direction::forward;
  MemoryDesc diff_src = {};
  MemoryDesc diff_weights = {};
  MemoryDesc diff_bias = {};
  MemoryDesc diff_dst = {};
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

}  // namespace primjit
