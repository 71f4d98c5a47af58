#pragma once

#include "bench/versus_gpu/peers.hpp"

#include <cudnn.h>

#include <vector>

// cuDNN has two interfaces, and either may have the fastest way or none.
namespace primjit::bench {

/// A forward convolution in two dimensions without groups, on dense tensors of one type.
struct CudnnLayer {
  cudnnHandle_t library = nullptr;
  Convolution convolution = {};
  cudnnDataType_t type = CUDNN_DATA_FLOAT;
  cudnnTensorFormat_t format = CUDNN_TENSOR_NCHW;
  bool allows_tensor_cores = false;
  bool has_relu = false;
  Memory src = {};
  Memory weights = {};  ///< In the order of src's dimensions.
  Memory bias = {};     ///< May be absent.
  Memory dst = {};
};

void check_cudnn(cudnnStatus_t status, const char* what);

/// The engines that its heuristics put first for the graph of convolution, bias and relu.
std::vector<Rival> cudnn_graph_rivals(const CudnnLayer& layer);
/// Its fastest algorithms, with bias and relu fused, and as separate passes.
std::vector<Rival> cudnn_legacy_rivals(const CudnnLayer& layer);

}  // namespace primjit::bench
