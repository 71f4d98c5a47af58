#pragma once

#include <primjit/export.h>

#include <string_view>

namespace primjit {

/// Which pass of a layer an operation is. A backward pass takes diff_dst, the gradient of a loss with
/// respect to dst, and gives the gradients with respect to the layer's inputs.
///
/// Each pass reads the descriptors that it needs and ignores the others. A gradient's descriptor that is
/// absent is that of its tensor, so a forward operation with another direction is its backward one.
enum class Direction {
  forward,
  forward_training,  ///< Also gives what the backward pass will need: a workspace or statistics.
  backward_data,     ///< Gives diff_src.
  backward_weights,  ///< Gives diff_weights and diff_bias of a convolution, deconvolution or inner product.
  backward,          ///< Gives every gradient at once. Not for those three.
};

/// The enumerator's name, as static text that ends in a null character. Throws for other values.
PRIMJIT_API std::string_view to_string(Direction direction);

}  // namespace primjit
