#pragma once

// The layers between the products. Lists follow Convolution's rules.

#include <primjit/attributes.hpp>
#include <primjit/memory_desc.hpp>
#include <primjit/operations/direction.hpp>

#include <cstdint>
#include <string_view>

namespace primjit {

/// dst = f(src). Backward: diff_src = f'(src) diff_dst.
struct Eltwise {
  MemoryDesc src = {};
  MemoryDesc dst = {};
  EltwiseAlgorithm algorithm = EltwiseAlgorithm::relu;
  float alpha = 0;
  float beta = 0;
  Direction direction = Direction::forward;
  MemoryDesc diff_src = {};
  MemoryDesc diff_dst = {};
  /// The backward pass reads dst instead of src, which the forward pass may so overwrite. For relu and elu
  /// with alpha >= 0, tanh, logistic, exp, sqrt and clip.
  bool from_dst = false;
};

/// dst = src > 0 ? src : weights src. The backward pass reads src, weights and diff_dst.
struct Prelu {
  MemoryDesc src = {};
  MemoryDesc weights = {};  ///< Broadcast to src as in NumPy
  MemoryDesc dst = {};
  Direction direction = Direction::forward;
  MemoryDesc diff_src = {};
  MemoryDesc diff_weights = {};
  MemoryDesc diff_dst = {};
};

/// dst = exp(src) / sum of exp(src) along one axis, or its logarithm. The backward pass reads dst and
/// diff_dst.
struct Softmax {
  MemoryDesc src = {};
  MemoryDesc dst = {};
  int axis = -1;  ///< A negative one counts from the end.
  bool logarithm = false;
  Direction direction = Direction::forward;
  MemoryDesc diff_src = {};
  MemoryDesc diff_dst = {};
};

enum class PoolingAlgorithm {
  max,
  average,               ///< Divides by the taps that lie inside src.
  average_with_padding,  ///< Divides by the size of the kernel.
};

/// dst[n, c, y] = the maximum or average over k of src[n, c, y stride + k dilation - padding], in one to
/// three spatial dimensions. A window that holds nothing but padding gives the lowest finite value of dst's
/// type, or 0. For the maximum, forward_training writes a workspace, and the backward pass reads it to send
/// each gradient to the first of the greatest taps.
struct Pooling {
  MemoryDesc src = {};  ///< N x C x spatial
  MemoryDesc dst = {};
  PoolingAlgorithm algorithm = PoolingAlgorithm::max;
  Dims kernel = {};
  Dims strides = {};
  Dims dilation = {};
  Dims padding = {};
  Dims padding_end = {};
  Direction direction = Direction::forward;
  MemoryDesc diff_src = {};
  MemoryDesc diff_dst = {};
};

enum class LrnAlgorithm {
  across_channels,
  within_channel,  ///< The window has `size` taps in each spatial dimension.
};

/// Local response normalization: dst = src (k + alpha / n sum of src^2)^-beta, over a window of n taps
/// that starts (size - 1) / 2 before the element. The backward pass reads src and diff_dst.
struct Lrn {
  MemoryDesc src = {};  ///< N x C, and up to three spatial dimensions
  MemoryDesc dst = {};
  LrnAlgorithm algorithm = LrnAlgorithm::across_channels;
  std::int64_t size = 5;
  float alpha = 1e-4F;
  float beta = 0.75F;
  float k = 1;
  Direction direction = Direction::forward;
  MemoryDesc diff_src = {};
  MemoryDesc diff_dst = {};
};

enum class ResamplingAlgorithm { nearest, linear };

/// Resizes one to three spatial dimensions. Position y of dst lies at (y + 1/2) I / O - 1/2 in src, whose
/// edges are repeated; of two nearest elements the later one is taken.
struct Resampling {
  MemoryDesc src = {};  ///< N x C x spatial
  MemoryDesc dst = {};
  ResamplingAlgorithm algorithm = ResamplingAlgorithm::nearest;
  Direction direction = Direction::forward;
  MemoryDesc diff_src = {};
  MemoryDesc diff_dst = {};
  /// Linear weights come from positions rounded to f32, as oneDNN's do, where I O is at most 2^23.
  bool f32_positions = false;
};

/// Interleaves `groups` equal stretches of an axis of size C: dst[i groups + g] = src[g C / groups + i].
struct Shuffle {
  MemoryDesc src = {};
  MemoryDesc dst = {};
  int axis = 1;  ///< A negative one counts from the end.
  std::int64_t groups = 1;
  Direction direction = Direction::forward;
  MemoryDesc diff_src = {};
  MemoryDesc diff_dst = {};
};

/// The enumerator's name, as static text that ends in a null character. Throws for other values.
PRIMJIT_API std::string_view to_string(PoolingAlgorithm algorithm);
PRIMJIT_API std::string_view to_string(LrnAlgorithm algorithm);
PRIMJIT_API std::string_view to_string(ResamplingAlgorithm algorithm);

}  // namespace primjit
