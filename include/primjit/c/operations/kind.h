#pragma once

#include <primjit/c/common.h>

/* The first field of every operation's struct, which tells the others apart. */
typedef enum PRIMJIT_ENUM_BASE {
  primjit_undefined_primitive,
  primjit_convolution,
  primjit_inner_product,
  primjit_matmul,
  primjit_gemm,
  primjit_reorder,
  primjit_deconvolution,
  primjit_eltwise,
  primjit_softmax,
  primjit_pooling,
  primjit_lrn,
  primjit_batch_normalization,
  primjit_layer_normalization,
  primjit_group_normalization,
  primjit_shuffle,
  primjit_prelu,
  primjit_resampling,
  primjit_binary,
  primjit_reduction,
  primjit_concat,
  primjit_sum,
  primjit_rnn,
  primjit_attention,
} primjit_primitive_kind_t;

/* Each pass reads the descriptors that it needs. A gradient's that is absent is that of its tensor. */
typedef enum PRIMJIT_ENUM_BASE {
  primjit_forward,
  primjit_forward_training, /* Also gives a workspace or statistics for the backward pass. */
  primjit_backward_data,    /* Gives diff_src. */
  primjit_backward_weights, /* Of a convolution, deconvolution or inner product. */
  primjit_backward,         /* Gives every gradient at once. Not for those three. */
} primjit_direction_t;
