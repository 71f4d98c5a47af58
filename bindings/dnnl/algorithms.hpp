#pragma once

#include <oneapi/dnnl/dnnl_types.h>

#include <primjit/operations.hpp>

// oneDNN's algorithms as ours. Each throws for one of another primitive.
namespace primjit::dnnl {

EltwiseAlgorithm eltwise_algorithm(dnnl_alg_kind_t kind);
BinaryAlgorithm binary_algorithm(dnnl_alg_kind_t kind);
ConvolutionAlgorithm convolution_algorithm(dnnl_alg_kind_t kind);
ConvolutionAlgorithm deconvolution_algorithm(dnnl_alg_kind_t kind);
PoolingAlgorithm pooling_algorithm(dnnl_alg_kind_t kind);
LrnAlgorithm lrn_algorithm(dnnl_alg_kind_t kind);
ResamplingAlgorithm resampling_algorithm(dnnl_alg_kind_t kind);
ReductionAlgorithm reduction_algorithm(dnnl_alg_kind_t kind);
bool is_log_softmax(dnnl_alg_kind_t kind);

}  // namespace primjit::dnnl
