#include "bench/versus/unfused.hpp"

#include "bench/problem/shapes.hpp"
#include "bench/problem/text.hpp"
#include "measure/arguments.hpp"

#include <algorithm>
#include <cmath>

namespace primjit::bench {
namespace {

/// Gives the tensors of attention dimensions in which grouped heads are a matter of plain broadcasting.
class Grouping {
 public:
  Grouping(const Attention& op, bool stacks) : src_(op.src.dims()), keys_(op.keys.dims()), stacks_(stacks) {
    if (stacks && (src_.size() < 3 || src_[src_.size() - 3] == keys_[src_.size() - 3]))
      reject("no heads share their keys");
  }

  /// `has_queries` is false for the keys and the values.
  MemoryDesc operator()(const MemoryDesc& desc, bool has_queries) const {
    const std::size_t row = src_.size() - 2;
    const Dims own = joined(Dims::filled(src_.size() - desc.rank(), 1), desc.dims());
    Dims dims;
    std::int64_t rows = own[row];
    for (std::size_t d = 0; d < row; ++d) {
      const std::int64_t shared = std::min(own[d], keys_[d]);
      if (stacks_ && d + 1 == row) {
        rows *= own[d] / shared;
        if (has_queries && rows != 1 && rows != src_[d] / keys_[d] * src_[row])
          reject("a mask that heads share does not stack");
        dims.push_back(shared);
      } else if (keys_[d] == 1 || keys_[d] == src_[d]) {
        dims.push_back(own[d]);
      } else {
        dims = joined(dims, {shared, own[d] / shared});
      }
    }
    return desc.reshape(joined(dims, {rows, own[row + 1]}));
  }

 private:
  Dims src_;
  Dims keys_;
  bool stacks_;
};

/// For scores whose rows are those of one head, or of several stacked. No memory if nothing is hidden.
Memory causal_mask(const Attention& op, const Dims& scores) {
  const std::size_t row = op.src.rank() - 2;
  const std::int64_t queries = op.src.dims()[row];
  const std::int64_t keys = op.keys.dims()[row];
  const std::int64_t ahead = op.causal == CausalMask::top_left ? 0 : keys - queries;
  if (op.causal == CausalMask::none || ahead >= keys - 1) return {};
  if (ahead < 0) reject("a plain softmax gives NaN for a query that sees no key");
  const std::int64_t rows = scores[scores.size() - 2];
  Memory mask({with_last_two(Dims::filled(scores.size(), 1), rows, keys), f32}, Engine::cpu());
  auto* values = mask.map<float>();
  for (std::int64_t i = 0; i < rows; ++i) {
    for (std::int64_t j = 0; j < keys; ++j) *values++ = j <= i % queries + ahead ? 0 : -INFINITY;
  }
  return mask;
}

void add_scale(Step& product, float scale, bool by_post_op) {
  Attributes& attributes = product.request.attributes;
  if (by_post_op) {
    attributes.post_ops.push_back(eltwise(EltwiseAlgorithm::linear, scale));
    return;
  }
  const Memory value({{1}, f32}, Engine::cpu());
  *value.map<float>() = scale;
  attributes.scales.push_back({.tensor = Arg::src, .type = f32});
  product.arguments.push_back({scales_arg(Arg::src), value});
}

void add_mask(Step& product, const Memory& mask) {
  if (!mask) return;
  std::vector<PostOp>& chain = product.request.attributes.post_ops;
  product.arguments.push_back({post_op_arg(static_cast<int>(chain.size())), mask});
  chain.push_back(binary(BinaryAlgorithm::add, mask.desc()));
}

Step product_step(const Memory& src, const Memory& weights, const Memory& dst) {
  return {.request = {.operation = Matmul{.src = src.desc(), .weights = weights.desc(), .dst = dst.desc()}},
          .arguments = {{Arg::src, src}, {Arg::weights, weights}, {Arg::dst, dst}}};
}

}  // namespace

MemoryDesc scores_of(const Attention& attention) {
  Dims dims = attention.src.dims();
  dims[dims.size() - 1] = attention.keys.dims()[dims.size() - 2];
  return {dims, attention.src.type()};
}

std::vector<Step> unfused(const Step& attention, UnfusedForm form) {
  const auto& op = std::get<Attention>(attention.request.operation);
  const Attributes& attributes = attention.request.attributes;
  if (!attributes.post_ops.empty() || !attributes.scales.empty() || !attributes.zero_points.empty() ||
      attributes.store_mode != StoreMode::assign)
    reject("attention is compared without post-ops, scales and store modes");
  if (scores_of(op).element_count() == 0) reject("there are no scores");

  const Grouping grouped(op, form.stacks_heads);
  const auto view = [&](Arg arg, const MemoryDesc& desc) {
    return Memory(desc, Engine::cpu(), memory_of(attention.arguments, arg).data_handle());
  };
  const auto tensor = [&](Arg arg) {
    const MemoryDesc desc =
        grouped(memory_of(attention.arguments, arg).desc(), arg != Arg::keys && arg != Arg::values);
    return view(arg, arg == Arg::keys ? turned(desc) : desc);
  };
  const Memory scores = view(Arg::workspace, grouped(scores_of(op), true));

  Step first = product_step(tensor(Arg::src), tensor(Arg::keys), scores);
  const auto depth = static_cast<float>(op.src.dims()[op.src.rank() - 1]);
  add_scale(first, op.scale != 0 ? op.scale : 1 / std::sqrt(depth), form.scales_by_post_op);
  if (op.mask) add_mask(first, tensor(Arg::mask));
  add_mask(first, causal_mask(op, scores.desc().dims()));
  const Softmax softmax{
      .src = scores.desc(), .dst = scores.desc(), .axis = static_cast<int>(scores.desc().rank()) - 1};
  return {first,
          {.request = {.operation = softmax}, .arguments = {{Arg::src, scores}, {Arg::dst, scores}}},
          product_step(scores, tensor(Arg::values), tensor(Arg::dst))};
}

}  // namespace primjit::bench
