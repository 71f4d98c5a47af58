// oneDNN's attributes as ours. Each takes effect, or is refused.

#include <oneapi/dnnl/dnnl_debug.h>

#include <algorithm>

#include "bindings/dnnl/dropout.hpp"
#include "bindings/dnnl/request.hpp"
#include "bindings/host_threads.hpp"

namespace primjit::dnnl {
namespace {

// The modes allow less precision and never demand it. tf32 has the digits of f16.
MathMode math_mode_of(dnnl_fpmath_mode_t mode) {
  if (mode == dnnl_fpmath_mode_strict) return MathMode::strict;
  return mode == dnnl_fpmath_mode_tf32 || mode == dnnl_fpmath_mode_f16 ? MathMode::tf32 : MathMode::bf16;
}

// For these, oneDNN multiplies the result by the scale of src, and not src itself.
bool scales_its_result(dnnl_primitive_kind_t kind) {
  return kind == dnnl_softmax || kind == dnnl_layer_normalization || kind == dnnl_group_normalization;
}

void refuse_what_we_lack(const dnnl_primitive_attr& attr, DataType src) {
  if (attr.has_precomputed_reductions) unimplemented("precomputed reductions are not supported");
  for (const auto& [id, mode] : attr.rounding) {
    if (mode != dnnl_rounding_mode_environment) unimplemented("stochastic rounding is not supported");
  }
  for (const auto& [id, scales] : attr.scales) {
    if (scales.mode != dnnl_quantization_mode_static_sazp)
      unimplemented("scales of the mode {} are not supported", dnnl_quantization_mode2str(scales.mode));
  }
  // Sums of floats are kept in f32 at least, and those of integers are exact.
  if (attr.accumulation == dnnl_accumulation_mode_f16 ||
      (attr.accumulation == dnnl_accumulation_mode_s32 && (src == undef || has_infinity(src))))
    unimplemented("sums in {} are not supported", dnnl_accumulation_mode2str(attr.accumulation));
}

}  // namespace

MemoryDesc prelu_weights(Dims dst, int mask) {
  if (mask < 0) invalid("a prelu post-op has mask {}, expected at least 0", mask);
  for (std::size_t d = 0; d < dst.size(); ++d) dst[d] = (mask >> d & 1) != 0 ? dst[d] : 1;
  return {dst, f32, dst.size() > 2 ? "axb" : "abx"};
}

const dnnl_primitive_attr& Request::take_rnn_scales() {
  takes_rnn_scales_ = true;
  return translation_->attr;
}

void Request::add_scales(Arg tensor, int mask, std::span<const float> values) {
  attributes_.scales.push_back({tensor, mask});
  const Memory& memory = constants_[scales_arg(tensor)] = {{{std::ssize(values)}, f32}, Engine::cpu()};
  std::ranges::copy(values, memory.map<float>());
}

void Request::add_zero_point(Arg tensor, int value) {
  attributes_.zero_points.push_back({tensor});
  const Memory& memory = constants_[zero_points_arg(tensor)] = {{{1}, s32}, Engine::cpu()};
  *memory.map<int>() = value;
}

Arg Request::quantized_arg(int id) const {
  const auto found = std::ranges::find(ids_, id, &std::pair<const Arg, int>::second);
  if (found == ids_.end())
    unimplemented("there are scales or zero points for argument {}, which the primitive lacks", id);
  return found->first;
}

void Request::translate_dropout() {
  const auto dst = translation_->descs.find(DNNL_ARG_DST);
  if (dst == translation_->descs.end() || translation_->is_runtime)
    unimplemented("dropout needs a forward pass without run-time dimensions");
  const int position = static_cast<int>(attributes_.post_ops.size());
  const Arg condition = post_op_condition_arg(position + 1);
  const dnnl_memory_desc& given = translation_->attr.dropout.mask;
  const MemoryDesc one({1}, f32);
  ids_[post_op_arg(position)] = dropout_factor_id;
  ids_[condition] = dropout_own_mask_id;
  const Memory& zero = constants_[post_op_arg(position + 1)] = {one, Engine::cpu()};
  *zero.map<float>() = 0;
  add_post_op(binary(BinaryAlgorithm::mul, one));
  add_post_op(binary(BinaryAlgorithm::select, one,
                     given.native ? tensor(condition, &given, DNNL_ARG_ATTR_DROPOUT_MASK)
                                  : MemoryDesc(dst->second.native.dims(), u8, "any")));
}

// The generator counts the elements as they lie in dst.
void Request::check_dropout_mask(const PrimitiveDesc& native) const {
  const MemoryDesc& dst = native.dst_desc();
  const MemoryDesc& mask =
      translation_->descs
          .at(translation_->attr.dropout.mask.native ? DNNL_ARG_ATTR_DROPOUT_MASK : dropout_own_mask_id)
          .native;
  if (mask != MemoryDesc::from_layout(dst.dims(), u8, dst.layout()) ||
      mask.size_bytes() != size_of(u8, mask.element_count()))
    unimplemented(
        "dropout needs dst without gaps, and a mask of u8 that is laid out alike; they are {} and {}",
        primjit::to_string(dst), primjit::to_string(mask));
}

void Request::translate_post_ops() {
  using Chain = dnnl_post_ops;
  const std::vector<Chain::Entry>& entries = translation_->attr.post_ops.entries;
  for (int i = 0; i < std::ssize(entries); ++i) {
    const int position = static_cast<int>(attributes_.post_ops.size());
    const int base = DNNL_ARG_ATTR_MULTIPLE_POST_OP(i);
    if (const auto* sum = std::get_if<Chain::Sum>(&entries[i])) {
      add_post_op(SumPostOp{sum->scale, sum->zero_point,
                            sum->type == dnnl_data_type_undef ? undef : type_of(sum->type)});
    } else if (const auto* function = std::get_if<Chain::Eltwise>(&entries[i])) {
      add_post_op(eltwise(eltwise_algorithm(function->algorithm), function->alpha, function->beta));
    } else if (const auto* op = std::get_if<Chain::Binary>(&entries[i])) {
      add_post_op(binary(binary_algorithm(op->algorithm),
                         tensor(post_op_arg(position), &op->operand, base | DNNL_ARG_SRC_1),
                         tensor(post_op_condition_arg(position), &op->condition, base | DNNL_ARG_SRC_2)));
    } else if (const auto* leaky = std::get_if<Chain::Prelu>(&entries[i])) {
      const auto dst = translation_->descs.find(DNNL_ARG_DST);
      if (dst == translation_->descs.end()) unimplemented("only a forward pass takes post-ops");
      ids_[post_op_arg(position)] = base | DNNL_ARG_WEIGHTS;
      add_post_op(prelu(prelu_weights(dst->second.native.dims(), leaky->mask)));
    } else {
      unimplemented("the depthwise convolution post-op is not supported; run it as a primitive of its own");
    }
  }
}

void Request::translate_attributes() {
  const dnnl_primitive_attr& attr = translation_->attr;
  const auto src = translation_->descs.find(id_of(Arg::src));
  refuse_what_we_lack(attr, src != translation_->descs.end() ? src->second.native.type() : undef);
  if (!takes_rnn_scales_ &&
      (attr.rnn_data.is_set() || attr.rnn_weights.is_set() || attr.rnn_projection.is_set()))
    unimplemented(
        "the attributes have an rnn's scales, but this is no rnn of 8-bit integers, nor a reorder to those");
  auto scales = attr.scales;
  if (scales_its_result(translation_->kind) && scales.contains(DNNL_ARG_SRC)) {
    const auto factor = scales.extract(DNNL_ARG_SRC).mapped();
    if (factor.mask != 0)
      unimplemented("the scales of src have mask {}, but only 0 is supported", factor.mask);
    ids_[post_op_arg(0)] = DNNL_ARG_ATTR_SCALES | DNNL_ARG_SRC;
    add_post_op(binary(BinaryAlgorithm::mul, {{1}, type_of(factor.type)}));
  }
  if (attr.dropout.is_set) translate_dropout();
  translate_post_ops();
  const auto translate = [&](const auto& theirs, int flag, std::vector<Quantization>& ours,
                             Arg (*values_arg)(Arg)) {
    for (const auto& [id, each] : theirs) {
      const Arg tensor = quantized_arg(id);
      // oneDNN's reorder ignores the bits beyond the rank.
      const bool trims =
          translation_->kind == dnnl_reorder && each.mask > 0 && src != translation_->descs.end();
      ours.push_back({tensor, trims ? each.mask & ((1 << src->second.native.rank()) - 1) : each.mask,
                      each.groups, type_of(each.type)});
      ids_[values_arg(tensor)] = flag | id;
    }
  };
  translate(scales, DNNL_ARG_ATTR_SCALES, attributes_.scales, scales_arg);
  translate(attr.zero_points, DNNL_ARG_ATTR_ZERO_POINTS, attributes_.zero_points, zero_points_arg);
  // With run-time dimensions the size of a scratchpad is not known, so the caller is asked for none.
  if (attr.scratchpad == dnnl_scratchpad_mode_user && !translation_->is_runtime)
    attributes_.scratchpad = ScratchpadMode::user;
  attributes_.deterministic = attr.deterministic;
  attributes_.math_mode = math_mode_of(attr.math_mode);
  attributes_.threads = bindings::host_threads();
}

}  // namespace primjit::dnnl
