#pragma once

#include "bench/problem/drivers.hpp"

namespace primjit::bench {

// In build_products.cpp
Build build_convolution, build_deconvolution, build_inner_product, build_matmul;
// In build_layers.cpp
Build build_eltwise, build_prelu, build_softmax, build_pooling, build_lrn, build_resampling, build_shuffle;
Build build_batch_normalization, build_layer_normalization, build_group_normalization;
// In build_sequences.cpp
Build build_rnn, build_attention;
// In build_tensors.cpp
Build build_binary, build_reduction, build_reorder, build_concat, build_sum;

}  // namespace primjit::bench
