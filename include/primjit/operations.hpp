#pragma once

#include <primjit/operations/layers.hpp>
#include <primjit/operations/normalizations.hpp>
#include <primjit/operations/products.hpp>
#include <primjit/operations/sequences.hpp>
#include <primjit/operations/tensors.hpp>

#include <string_view>
#include <variant>

namespace primjit {

using Operation =
    std::variant<Convolution, InnerProduct, Matmul, Gemm, Reorder, Deconvolution, Eltwise, Softmax, Pooling,
                 Lrn, BatchNormalization, LayerNormalization, GroupNormalization, Shuffle, Prelu, Resampling,
                 Binary, Reduction, Concat, Sum, Rnn, Attention>;

/// In the order of Operation's alternatives.
enum class PrimitiveKind {
  convolution,
  inner_product,
  matmul,
  gemm,
  reorder,
  deconvolution,
  eltwise,
  softmax,
  pooling,
  lrn,
  batch_normalization,
  layer_normalization,
  group_normalization,
  shuffle,
  prelu,
  resampling,
  binary,
  reduction,
  concat,
  sum,
  rnn,
  attention,
};

/// The enumerator's name, as static text that ends in a null character. Throws for other values.
PRIMJIT_API std::string_view to_string(PrimitiveKind kind);

}  // namespace primjit
