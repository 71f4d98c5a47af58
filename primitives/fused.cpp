#include "primitives/fused.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "primitives/builder.hpp"

namespace primjit::detail {
namespace {

std::string obstacle_to_fusing(const Attention& op, const Attributes& attributes) {
  if (alters_result(attributes)) return "takes no post-ops, store mode, scales or zero points";
  for (const auto& [arg, desc] : {std::pair(Arg::src, &op.src),
                                  {Arg::keys, &op.keys},
                                  {Arg::values, &op.values},
                                  {Arg::dst, &op.dst},
                                  {Arg::mask, &op.mask}}) {
    if (!*desc) continue;
    if (desc->type() == f64 || !has_infinity(desc->type()))
      return fmt::format("takes f32, f16 and bf16, but {} has type {}", to_string(arg),
                         to_string(desc->type()));
    if (!desc->layout().block_dims.empty())
      return fmt::format("takes strides without blocks, but {} has blocks", to_string(arg));
    if (desc->element_count() == 0) return fmt::format("{} has no elements", to_string(arg));
  }
  return {};
}

MemoryDesc broadcast_to(const MemoryDesc& desc, const Dims& dims) {
  Layout layout{Format::strided, Dims::filled(dims.size(), 0), {}, {}, desc.layout().offset};
  for (std::size_t d = 0; d < desc.rank(); ++d) {
    if (desc.dims()[d] > 1) layout.strides[dims.size() - desc.rank() + d] = desc.layout().strides[d];
  }
  return MemoryDesc::from_layout(dims, desc.type(), layout);
}

}  // namespace

AttentionForm::AttentionForm(const Attention& operation, const Attributes& attributes, const Plan& plan)
    : op(operation),
      leading(op.src.rank() - 2),
      queries(op.src.dims()[leading]),
      keys(op.keys.dims()[leading]),
      key_size(op.keys.dims()[leading + 1]),
      value_size(op.values.dims()[leading + 1]),
      ahead(op.causal == CausalMask::none       ? keys
            : op.causal == CausalMask::top_left ? 0
                                                : keys - queries),
      obstacle(obstacle_to_fusing(op, attributes)) {
  for (const Tensor& tensor : plan.tensors) args.push_back(tensor.arg);
  if (!op.mask || !obstacle.empty()) return;
  Dims scores = op.src.dims();
  scores[leading + 1] = keys;
  op.mask = broadcast_to(op.mask, scores);
}

int AttentionForm::slot(Arg arg) const {
  return static_cast<int>(std::ranges::find(args, arg) - args.begin());
}

}  // namespace primjit::detail
