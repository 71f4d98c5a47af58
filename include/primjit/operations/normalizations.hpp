#pragma once

// dst = scale (src - mean) / sqrt(variance + epsilon) + shift, with the biased variance.
//
// `scale` and `shift` are vectors, and either may be absent. `statistics` describes both Arg::mean and
// Arg::variance; by default they are row-major f32, or f64 beside an f64 src. With `given_statistics` they
// are inputs, and constants to the backward pass. Otherwise they are computed, and forward_training
// writes them. The backward pass reads src, the statistics, scale and diff_dst. Direction::backward also
// gives Arg::diff_scale and Arg::diff_shift, with the descriptors of scale and shift.

#include <primjit/memory_desc.hpp>
#include <primjit/operations/direction.hpp>

#include <cstdint>

namespace primjit {

/// Statistics for each channel.
struct BatchNormalization {
  MemoryDesc src = {};  ///< N x C, and up to three more dimensions
  MemoryDesc dst = {};
  MemoryDesc scale = {};       ///< C
  MemoryDesc shift = {};       ///< C
  MemoryDesc statistics = {};  ///< C
  float epsilon = 1e-5F;
  bool given_statistics = false;
  /// Ends with a relu. forward_training then writes a workspace, which the backward pass reads.
  bool relu = false;
  Direction direction = Direction::forward;
  MemoryDesc diff_src = {};
  MemoryDesc diff_dst = {};
};

/// Statistics along the last dimension, of size C.
struct LayerNormalization {
  MemoryDesc src = {};
  MemoryDesc dst = {};
  MemoryDesc scale = {};       ///< C
  MemoryDesc shift = {};       ///< C
  MemoryDesc statistics = {};  ///< The dimensions of src without the last
  float epsilon = 1e-5F;
  bool given_statistics = false;
  /// RMS normalization: there is no mean, and the variance is the mean of src^2.
  bool rms = false;
  Direction direction = Direction::forward;
  MemoryDesc diff_src = {};
  MemoryDesc diff_dst = {};
};

/// Statistics for each image and each of `groups` equal stretches of its channels.
struct GroupNormalization {
  MemoryDesc src = {};  ///< N x C, and up to three more dimensions
  MemoryDesc dst = {};
  MemoryDesc scale = {};       ///< C
  MemoryDesc shift = {};       ///< C
  MemoryDesc statistics = {};  ///< N x groups
  float epsilon = 1e-5F;
  bool given_statistics = false;
  std::int64_t groups = 1;
  Direction direction = Direction::forward;
  MemoryDesc diff_src = {};
  MemoryDesc diff_dst = {};
};

}  // namespace primjit
