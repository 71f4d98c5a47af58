#include "bench/versus_gpu/cudnn.hpp"

#include <fmt/core.h>

#include <array>
#include <memory>

namespace primjit::bench {
namespace {

constexpr int most_algorithms = 2;
constexpr float one = 1;
constexpr float zero = 0;

template <class Object>
std::shared_ptr<Object> make(cudnnStatus_t (*create)(Object**), cudnnStatus_t (*destroy)(Object*)) {
  Object* object = nullptr;
  check_cudnn(create(&object), "creating a descriptor");
  return {object, destroy};
}

class Calls {
 public:
  explicit Calls(const CudnnLayer& layer) : layer_(layer) {
    const Convolution& op = layer.convolution;
    const Dims& kernel = op.weights.dims();
    check_cudnn(cudnnSetFilter4dDescriptor(weights_.get(), layer.type, layer.format, kernel[0], kernel[1],
                                           kernel[2], kernel[3]),
                "describing the weights");
    check_cudnn(cudnnSetConvolution2dDescriptor(convolution_.get(), op.padding[0], op.padding[1],
                                                op.strides[0], op.strides[1], op.dilation[0], op.dilation[1],
                                                CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT),
                "describing the convolution");
    check_cudnn(cudnnSetConvolutionMathType(
                    convolution_.get(), layer.allows_tensor_cores ? CUDNN_TENSOR_OP_MATH : CUDNN_FMA_MATH),
                "setting the math type");
    check_cudnn(cudnnSetActivationDescriptor(
                    activation_.get(), layer.has_relu ? CUDNN_ACTIVATION_RELU : CUDNN_ACTIVATION_IDENTITY,
                    CUDNN_NOT_PROPAGATE_NAN, 0),
                "describing the activation");
  }

  /// By cuDNN's own timing of the convolution alone.
  std::vector<cudnnConvolutionFwdAlgo_t> fastest_algorithms() const {
    std::array<cudnnConvolutionFwdAlgoPerf_t, CUDNN_CONVOLUTION_FWD_ALGO_COUNT> found{};
    int count = 0;
    check_cudnn(cudnnFindConvolutionForwardAlgorithmEx(
                    layer_.library, src_.get(), layer_.src.data_handle(), weights_.get(),
                    layer_.weights.data_handle(), convolution_.get(), dst_.get(), layer_.dst.data_handle(),
                    found.size(), &count, found.data(), peer_workspace(), peer_workspace_bytes),
                "cudnnFindConvolutionForwardAlgorithmEx");
    std::vector<cudnnConvolutionFwdAlgo_t> algorithms;
    for (int i = 0; i < count && algorithms.size() < most_algorithms; ++i) {
      if (found[i].status == CUDNN_STATUS_SUCCESS) algorithms.push_back(found[i].algo);
    }
    return algorithms;
  }

  void fused(cudnnConvolutionFwdAlgo_t algorithm) const {
    void* dst = layer_.dst.data_handle();
    check_cudnn(cudnnConvolutionBiasActivationForward(
                    layer_.library, &one, src_.get(), layer_.src.data_handle(), weights_.get(),
                    layer_.weights.data_handle(), convolution_.get(), algorithm, peer_workspace(),
                    peer_workspace_bytes, &zero, dst_.get(), dst, bias_.get(), layer_.bias.data_handle(),
                    activation_.get(), dst_.get(), dst),
                "cudnnConvolutionBiasActivationForward");
  }

  void separate(cudnnConvolutionFwdAlgo_t algorithm) const {
    void* dst = layer_.dst.data_handle();
    check_cudnn(
        cudnnConvolutionForward(layer_.library, &one, src_.get(), layer_.src.data_handle(), weights_.get(),
                                layer_.weights.data_handle(), convolution_.get(), algorithm, peer_workspace(),
                                peer_workspace_bytes, &zero, dst_.get(), dst),
        "cudnnConvolutionForward");
    if (layer_.bias)
      check_cudnn(
          cudnnAddTensor(layer_.library, &one, bias_.get(), layer_.bias.data_handle(), &one, dst_.get(), dst),
          "cudnnAddTensor");
    if (layer_.has_relu)
      check_cudnn(cudnnActivationForward(layer_.library, activation_.get(), &one, dst_.get(), dst, &zero,
                                         dst_.get(), dst),
                  "cudnnActivationForward");
  }

 private:
  std::shared_ptr<cudnnTensorStruct> tensor(const Dims& dims) const {
    auto made = make(cudnnCreateTensorDescriptor, cudnnDestroyTensorDescriptor);
    check_cudnn(cudnnSetTensor4dDescriptor(made.get(), layer_.format, layer_.type, dims[0], dims[1], dims[2],
                                           dims[3]),
                "describing a tensor");
    return made;
  }

  CudnnLayer layer_;
  std::shared_ptr<cudnnTensorStruct> src_ = tensor(layer_.src.desc().dims());
  std::shared_ptr<cudnnTensorStruct> dst_ = tensor(layer_.dst.desc().dims());
  std::shared_ptr<cudnnTensorStruct> bias_ = tensor({1, layer_.dst.desc().dims()[1], 1, 1});
  std::shared_ptr<cudnnFilterStruct> weights_ =
      make(cudnnCreateFilterDescriptor, cudnnDestroyFilterDescriptor);
  std::shared_ptr<cudnnConvolutionStruct> convolution_ =
      make(cudnnCreateConvolutionDescriptor, cudnnDestroyConvolutionDescriptor);
  std::shared_ptr<cudnnActivationStruct> activation_ =
      make(cudnnCreateActivationDescriptor, cudnnDestroyActivationDescriptor);
};

}  // namespace

std::vector<Rival> cudnn_legacy_rivals(const CudnnLayer& layer) {
  const auto calls = std::make_shared<const Calls>(layer);
  std::vector<Rival> rivals;
  for (const cudnnConvolutionFwdAlgo_t algorithm : calls->fastest_algorithms()) {
    const std::string name = fmt::format("algorithm {}", static_cast<int>(algorithm));
    if (layer.bias) rivals.push_back({name + ", fused", [=] { calls->fused(algorithm); }});
    rivals.push_back({name + ", not fused", [=] { calls->separate(algorithm); }});
  }
  return rivals;
}

}  // namespace primjit::bench
