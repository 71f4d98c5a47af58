#include "bench/versus_gpu/peers.hpp"

#include "measure/arguments.hpp"

#include <stdexcept>

namespace primjit::bench {

void* Setup::handle(Arg arg) const { return memory_of(arguments, arg).data_handle(); }

Memory Setup::converted_bias() const {
  const MemoryDesc& bias = desc.arg_desc(Arg::bias);
  if (!bias) return {};
  return reorder(stream, memory_of(arguments, Arg::bias), {bias.dims(), desc.dst_desc().type()});
}

std::optional<EltwiseAlgorithm> Setup::activation() const {
  const Attributes& attributes = request.attributes;
  if (attributes.store_mode == StoreMode::assign && attributes.scales.empty() &&
      attributes.zero_points.empty()) {
    if (attributes.post_ops.empty()) return std::nullopt;
    const auto* only = std::get_if<EltwisePostOp>(attributes.post_ops.data());
    if (attributes.post_ops.size() == 1 && only != nullptr && only->alpha == 0) return only->algorithm;
  }
  throw std::runtime_error("the comparison takes no attribute but one activation without parameters");
}

void* peer_workspace() {
  static const Storage workspace(peer_workspace_bytes, {Context::Kind::gpu});
  return workspace.data();
}

#ifndef PRIMJIT_WITH_CUBLASLT
std::vector<Rival> cublaslt_rivals(const Setup& /*setup*/) {
  throw std::runtime_error("this program was built without it");
}
#endif

#ifndef PRIMJIT_WITH_CUDNN
std::vector<Rival> cudnn_rivals(const Setup& /*setup*/) {
  throw std::runtime_error("this program was built without it");
}
#endif

}  // namespace primjit::bench
