#include "bench/versus_gpu/cudnn.hpp"

#include "measure/arguments.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <stdexcept>

namespace primjit::bench {
namespace {

cudnnHandle_t library_on(const Stream& stream) {
  static const auto handle = [] {
    cudnnHandle_t created = nullptr;
    check_cudnn(cudnnCreate(&created), "cudnnCreate");
    return created;
  }();
  check_cudnn(cudnnSetStream(handle, static_cast<cudaStream_t>(stream.native_handle())), "cudnnSetStream");
  return handle;
}

/// cuDNN pads both ends alike. Less at the end is the same if no window would reach the rest.
bool pads_evenly(const Convolution& op) {
  return std::ranges::all_of(std::array{0, 1}, [&](int d) {
    const std::int64_t window = (op.weights.dims()[d + 2] - 1) * op.dilation[d] + 1;
    return op.dst.dims()[d + 2] == (op.src.dims()[d + 2] + 2 * op.padding[d] - window) / op.strides[d] + 1;
  });
}

CudnnLayer layer_of(const Setup& setup) {
  const Convolution& op = *setup.desc.operation_as<Convolution>();
  const DataType type = op.src.type();
  const auto all_are = [&](const char* tag) {
    return op.src == MemoryDesc(op.src.dims(), type, tag) && op.dst == MemoryDesc(op.dst.dims(), type, tag);
  };
  const std::optional<EltwiseAlgorithm> activation = setup.activation();
  if (result_of(setup.desc) != Arg::dst || op.src.rank() != 4 || op.weights.rank() != 4 || !pads_evenly(op) ||
      (type != f32 && type != f16 && type != bf16) || op.weights.type() != type ||
      !(all_are("nhwc") || all_are("nchw")) ||
      activation.value_or(EltwiseAlgorithm::relu) != EltwiseAlgorithm::relu) {
    throw std::runtime_error(
        "the comparison takes a forward pass in nhwc or nchw, in one of f32, f16 and bf16, with even "
        "padding, no groups, and no activation but relu");
  }
  const bool channels_last = all_are("nhwc");
  return {.library = library_on(setup.stream),
          .convolution = op,
          .type = type == f32   ? CUDNN_DATA_FLOAT
                  : type == f16 ? CUDNN_DATA_HALF
                                : CUDNN_DATA_BFLOAT16,
          .format = channels_last ? CUDNN_TENSOR_NHWC : CUDNN_TENSOR_NCHW,
          .allows_tensor_cores = type != f32 || setup.request.attributes.math_mode != MathMode::strict,
          .has_relu = activation.has_value(),
          .src = memory_of(setup.arguments, Arg::src),
          .weights = reorder(setup.stream, memory_of(setup.arguments, Arg::weights),
                             {op.weights.dims(), type, channels_last ? "ohwi" : "oihw"}),
          .bias = setup.converted_bias(),
          .dst = memory_of(setup.arguments, Arg::dst)};
}

}  // namespace

void check_cudnn(cudnnStatus_t status, const char* what) {
  if (status != CUDNN_STATUS_SUCCESS)
    throw std::runtime_error(fmt::format("{}: {}", what, cudnnGetErrorString(status)));
}

std::vector<Rival> cudnn_rivals(const Setup& setup) {
  const CudnnLayer layer = layer_of(setup);
  std::vector<Rival> rivals;
  for (const auto& [name, rivals_of] :
       {std::pair{"graph", &cudnn_graph_rivals}, {"legacy", &cudnn_legacy_rivals}}) {
    try {
      std::ranges::move(rivals_of(layer), std::back_inserter(rivals));
    } catch (const std::runtime_error& error) {
      fmt::print("  cuDNN's {} interface is left out: {}\n", name, error.what());
    }
  }
  return rivals;
}

}  // namespace primjit::bench
