#include "bench/versus_gpu/cudnn.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <memory>
#include <span>
#include <stdexcept>
#include <utility>

namespace primjit::bench {
namespace {

/// An engine may take a second to compile.
constexpr std::size_t most_engines = 3;
constexpr std::size_t most_configurations = 32;

/// One of cuDNN's descriptors. It keeps alive those that it was given.
class Node {
 public:
  explicit Node(cudnnBackendDescriptorType_t type) {
    cudnnBackendDescriptor_t created = nullptr;
    check_cudnn(cudnnBackendCreateDescriptor(type, &created), "cudnnBackendCreateDescriptor");
    raw_ = {created, cudnnBackendDestroyDescriptor};
  }

  cudnnBackendDescriptor_t get() const { return raw_.get(); }

  template <class Values>
  Node& set_all(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, const Values& values) {
    if (const cudnnStatus_t status = cudnnBackendSetAttribute(
            get(), name, type, std::ssize(values), static_cast<const void*>(std::to_address(values.begin())));
        status != CUDNN_STATUS_SUCCESS)
      check_cudnn(status, fmt::format("setting attribute {}", static_cast<int>(name)).c_str());
    return *this;
  }
  template <class T> Node& set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, T value) {
    return set_all(name, type, std::span(&value, 1));
  }
  Node& set(cudnnBackendAttributeName_t name, const std::vector<Node>& nodes) {
    std::vector<cudnnBackendDescriptor_t> raw;
    for (const Node& node : nodes) raw.push_back(parts_.emplace_back(node).get());
    return set_all(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, raw);
  }
  Node finish(const char* what) const {
    check_cudnn(cudnnBackendFinalize(get()), what);
    return *this;
  }

 private:
  std::vector<Node> parts_;
  std::shared_ptr<void> raw_;
};

class Graph {
 public:
  explicit Graph(const CudnnLayer& layer) : layer_(layer) {
    const Dims& dims = layer.dst.desc().dims();
    const auto result = [&](bool is_last) {
      return tensor(dims, is_last ? layer.dst.data_handle() : nullptr);
    };
    Node value = convolve(result(!layer.bias && !layer.has_relu));
    if (layer.bias) {
      const Node bias = tensor({1, dims[1], 1, 1}, layer.bias.data_handle());
      value = apply(CUDNN_POINTWISE_ADD, {value, bias}, result(!layer.has_relu));
    }
    if (layer.has_relu) apply(CUDNN_POINTWISE_RELU_FWD, {value}, result(true));
  }

  /// Best first.
  std::vector<Node> configurations() {
    const Node graph = Node(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR)
                           .set(CUDNN_ATTR_OPERATIONGRAPH_OPS, operations_)
                           .set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, layer_.library)
                           .finish("describing the graph");
    heuristics_.set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, {graph})
        .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, CUDNN_HEUR_MODE_A)
        .finish("asking the heuristics");
    std::vector<Node> found;
    std::vector<cudnnBackendDescriptor_t> raw;
    while (found.size() < most_configurations)
      raw.push_back(found.emplace_back(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR).get());
    std::int64_t count = 0;
    check_cudnn(cudnnBackendGetAttribute(heuristics_.get(), CUDNN_ATTR_ENGINEHEUR_RESULTS,
                                         CUDNN_TYPE_BACKEND_DESCRIPTOR, std::ssize(raw), &count,
                                         static_cast<void*>(raw.data())),
                "listing the engines");
    found.erase(found.begin() + std::min(count, std::ssize(found)), found.end());
    return found;
  }

  /// Throws if the engine does not take the graph after all.
  Node plan(const Node& configuration) const {
    Node made = Node(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR)
                    .set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, layer_.library)
                    .set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, {configuration})
                    .finish("making a plan");
    std::int64_t count = 0;
    std::int64_t bytes = 0;
    check_cudnn(cudnnBackendGetAttribute(made.get(), CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE,
                                         CUDNN_TYPE_INT64, 1, &count, &bytes),
                "asking for the workspace");
    if (std::cmp_greater(bytes, peer_workspace_bytes)) throw std::runtime_error("the workspace is too large");
    return made;
  }

  Node buffers() const {
    return Node(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR)
        .set_all(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, pointers_)
        .set_all(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, numbers_)
        .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, peer_workspace())
        .finish("binding the buffers");
  }

 private:
  /// Without data it is a value between two operations, in f32.
  Node tensor(const Dims& dims, void* data) {
    const std::int64_t number = ++tensors_;
    if (data != nullptr) {
      numbers_.push_back(number);
      pointers_.push_back(data);
    }
    const std::int64_t image = dims[1] * dims[2] * dims[3];
    const Dims strides = layer_.format == CUDNN_TENSOR_NHWC ? Dims{image, 1, dims[3] * dims[1], dims[1]}
                                                            : Dims{image, dims[2] * dims[3], dims[3], 1};
    return Node(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
        .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE,
             data != nullptr ? layer_.type : CUDNN_DATA_FLOAT)
        .set_all(CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, dims)
        .set_all(CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64, strides)
        .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, number)
        .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, std::int64_t{16})
        .set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, data == nullptr)
        .finish("describing a tensor");
  }

  Node convolve(const Node& result) {
    const Convolution& op = layer_.convolution;
    const Node window =
        Node(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
            .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
            .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, CUDNN_CROSS_CORRELATION)
            .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, CUDNN_TYPE_INT64, std::int64_t{2})
            .set_all(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, CUDNN_TYPE_INT64, op.padding)
            .set_all(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, CUDNN_TYPE_INT64, op.padding)
            .set_all(CUDNN_ATTR_CONVOLUTION_DILATIONS, CUDNN_TYPE_INT64, op.dilation)
            .set_all(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, CUDNN_TYPE_INT64, op.strides)
            .finish("describing the window");
    operations_.push_back(Node(CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR)
                              .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
                                   {tensor(op.src.dims(), layer_.src.data_handle())})
                              .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
                                   {tensor(op.weights.dims(), layer_.weights.data_handle())})
                              .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y, {result})
                              .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC, {window})
                              .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, CUDNN_TYPE_FLOAT, 1.0F)
                              .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA, CUDNN_TYPE_FLOAT, 0.0F)
                              .finish("describing the convolution"));
    return result;
  }

  Node apply(cudnnPointwiseMode_t mode, const std::vector<Node>& operands, const Node& result) {
    const Node function = Node(CUDNN_BACKEND_POINTWISE_DESCRIPTOR)
                              .set(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, mode)
                              .set(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
                              .finish("describing a function");
    Node operation(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR);
    operation.set(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, {function})
        .set(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, {operands[0]})
        .set(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, {result});
    if (operands.size() > 1) operation.set(CUDNN_ATTR_OPERATION_POINTWISE_BDESC, {operands[1]});
    operations_.push_back(operation.finish("describing the epilogue"));
    return result;
  }

  CudnnLayer layer_;
  std::int64_t tensors_ = 0;
  std::vector<std::int64_t> numbers_;  ///< Of the tensors that have data,
  std::vector<void*> pointers_;        ///< and that data.
  std::vector<Node> operations_;
  Node heuristics_{CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR};
};

}  // namespace

std::vector<Rival> cudnn_graph_rivals(const CudnnLayer& layer) {
  if (!layer.allows_tensor_cores) throw std::runtime_error("its engines may round f32 to tf32");
  const auto graph = std::make_shared<Graph>(layer);
  const Node buffers = graph->buffers();
  std::vector<Rival> rivals;
  std::string refusal = "the heuristics found no engine";
  for (const Node& configuration : graph->configurations()) {
    try {
      const auto call = [library = layer.library, graph, buffers, plan = graph->plan(configuration)] {
        check_cudnn(cudnnBackendExecute(library, plan.get(), buffers.get()), "cudnnBackendExecute");
      };
      rivals.push_back({fmt::format("graph engine {}", rivals.size() + 1), call});
    } catch (const std::runtime_error& error) {
      refusal = error.what();
    }
    if (rivals.size() == most_engines) break;
  }
  if (rivals.empty()) throw std::runtime_error(refusal);
  return rivals;
}

}  // namespace primjit::bench
