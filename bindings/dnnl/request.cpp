#include "bindings/dnnl/request.hpp"

#include <oneapi/dnnl/dnnl_debug.h>

#include <algorithm>

#include "bindings/dnnl/engine.hpp"
#include "bindings/dnnl/settings.hpp"
#include "bindings/dnnl/threads.hpp"

namespace primjit::dnnl {
namespace {

constexpr auto usual_ids =
    std::to_array<std::pair<Arg, int>>({{Arg::src, DNNL_ARG_SRC},
                                        {Arg::weights, DNNL_ARG_WEIGHTS},
                                        {Arg::bias, DNNL_ARG_BIAS},
                                        {Arg::dst, DNNL_ARG_DST},
                                        {Arg::diff_src, DNNL_ARG_DIFF_SRC},
                                        {Arg::diff_weights, DNNL_ARG_DIFF_WEIGHTS},
                                        {Arg::diff_bias, DNNL_ARG_DIFF_BIAS},
                                        {Arg::diff_dst, DNNL_ARG_DIFF_DST},
                                        {Arg::workspace, DNNL_ARG_WORKSPACE},
                                        {Arg::mean, DNNL_ARG_MEAN},
                                        {Arg::variance, DNNL_ARG_VARIANCE},
                                        {Arg::scale, DNNL_ARG_SCALE},
                                        {Arg::shift, DNNL_ARG_SHIFT},
                                        {Arg::diff_scale, DNNL_ARG_DIFF_SCALE},
                                        {Arg::diff_shift, DNNL_ARG_DIFF_SHIFT},
                                        {Arg::state_weights, DNNL_ARG_WEIGHTS_ITER},
                                        {Arg::src_state, DNNL_ARG_SRC_ITER},
                                        {Arg::src_cell, DNNL_ARG_SRC_ITER_C},
                                        {Arg::dst_state, DNNL_ARG_DST_ITER},
                                        {Arg::dst_cell, DNNL_ARG_DST_ITER_C},
                                        {Arg::diff_state_weights, DNNL_ARG_DIFF_WEIGHTS_ITER},
                                        {Arg::diff_src_state, DNNL_ARG_DIFF_SRC_ITER},
                                        {Arg::diff_src_cell, DNNL_ARG_DIFF_SRC_ITER_C},
                                        {Arg::diff_dst_state, DNNL_ARG_DIFF_DST_ITER},
                                        {Arg::diff_dst_cell, DNNL_ARG_DIFF_DST_ITER_C},
                                        {Arg::peephole_weights, DNNL_ARG_WEIGHTS_PEEPHOLE},
                                        {Arg::projection_weights, DNNL_ARG_WEIGHTS_PROJECTION},
                                        {Arg::attention, DNNL_ARG_AUGRU_ATTENTION},
                                        {Arg::diff_peephole_weights, DNNL_ARG_DIFF_WEIGHTS_PEEPHOLE},
                                        {Arg::diff_projection_weights, DNNL_ARG_DIFF_WEIGHTS_PROJECTION}});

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
  if (attr.dropout.is_set) unimplemented("the dropout attribute is not supported");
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

// oneDNN reads a hint only for layouts and the workspace, so programs pass it some that we would refuse.
PrimitiveDesc hinted(const Operation& operation, const Attributes& attributes, const PrimitiveDesc& hint) {
  try {
    return {operation, attributes, Engine::cpu(), hint};
  } catch (const Error&) {
    const PrimitiveDesc alone(operation, attributes, Engine::cpu());
    if (alone.workspace_desc() && alone.workspace_desc() != hint.workspace_desc()) throw;
    return alone;
  }
}

}  // namespace

MemoryDesc prelu_weights(Dims dst, int mask) {
  if (mask < 0) invalid("a prelu post-op has mask {}, expected at least 0", mask);
  for (std::size_t d = 0; d < dst.size(); ++d) dst[d] = (mask >> d & 1) != 0 ? dst[d] : 1;
  return {dst, f32, dst.size() > 2 ? "axb" : "abx"};
}

Request::Request(dnnl_primitive_kind_t kind, const_dnnl_primitive_attr_t attr, bool bare)
    : translation_(std::make_shared<Translation>(
          Translation{kind, attr != nullptr && !bare ? *attr : dnnl_primitive_attr{default_math_mode()}})),
      bare_(bare) {}

int Request::id_of(Arg arg) const {
  if (const auto found = ids_.find(arg); found != ids_.end()) return found->second;
  const auto* usual = std::ranges::find(usual_ids, arg, &std::pair<Arg, int>::first);
  return usual != usual_ids.end() ? usual->second : DNNL_ARG_UNDEF;
}

MemoryDesc Request::tensor(Arg arg, const_dnnl_memory_desc_t desc, int id) {
  if (!or_none(desc).native) return {};
  type_of(desc->type);
  const dnnl_primitive_kind_t kind = translation_->kind;
  if (desc->is_runtime && kind != dnnl_matmul && kind != dnnl_reorder)
    unimplemented("{} has run-time dimensions or strides, which only matmul and reorder take",
                  primjit::to_string(arg));
  if (desc->is_runtime && desc->kind != dnnl_blocked)
    unimplemented("{} has run-time dimensions, so it needs a layout, not any", primjit::to_string(arg));
  translation_->is_runtime |= desc->is_runtime;
  ids_[arg] = id != DNNL_ARG_UNDEF ? id : id_of(arg);
  translation_->descs[ids_[arg]] = *desc;
  return bare_ ? MemoryDesc::from_layout(desc->native.dims(), f32, desc->native.layout()) : desc->native;
}

MemoryDesc Request::tensor(Arg arg, const MemoryDesc& desc) {
  const dnnl_memory_desc wrapped = wrap(desc);
  return tensor(arg, &wrapped);
}

Direction Request::forward(dnnl_prop_kind_t kind) {
  if (kind != dnnl_forward_training && kind != dnnl_forward_inference)
    invalid("prop_kind is {}, expected forward_training or forward_inference", dnnl_prop_kind2str(kind));
  return answer(dnnl_query_prop_kind, kind) == dnnl_forward_training ? Direction::forward_training
                                                                     : Direction::forward;
}

Direction Request::backward(dnnl_prop_kind_t kind) {
  switch (answer(dnnl_query_prop_kind, kind)) {
    case dnnl_backward: return Direction::backward;
    case dnnl_backward_data: return Direction::backward_data;
    case dnnl_backward_weights: return Direction::backward_weights;
    default: invalid("prop_kind is {}, expected that of a backward pass", dnnl_prop_kind2str(kind));
  }
}

Dims Request::answer(dnnl_query_t what, const Dims& values) {
  std::array<dnnl_dim_t, max_rank> array{};
  std::ranges::copy(values, array.begin());
  translation_->answers[what] = array;
  return values;
}

int Request::axis(int value) {
  if (value < 0) invalid("the axis is {}, expected at least 0", value);
  return answer(dnnl_query_axis_s32, value);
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
  translate_post_ops();
  const auto translate = [&](const auto& theirs, int flag, std::vector<Quantization>& ours,
                             Arg (*values_arg)(Arg)) {
    for (const auto& [id, each] : theirs) {
      const Arg tensor = quantized_arg(id);
      ours.push_back({tensor, each.mask, each.groups, type_of(each.type)});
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
  attributes_.threads = host_threads();
}

void Request::fill_slots(const PrimitiveDesc& native, const_dnnl_primitive_desc_t hint) {
  Translation& t = *translation_;
  for (const Arg arg : native.args()) {
    const MemoryDesc& ours = native.arg_desc(arg);
    if (const auto constant = constants_.find(arg); constant != constants_.end()) {
      const std::int64_t count = constant->second.desc().element_count();
      if (count != ours.element_count())
        invalid("the attributes have {} {}, but their mask needs {}", count, primjit::to_string(arg),
                ours.element_count());
      t.slots.push_back({arg, DNNL_ARG_UNDEF, &no_tensor(), constant->second});
      continue;
    }
    const int id = id_of(arg);
    dnnl_memory_desc& desc = t.descs[id];
    const bool by_count = !desc.native && id >= DNNL_ARG_ATTR_SCALES;
    if (!desc.native || desc.kind == dnnl_format_kind_any) desc = wrap(ours);
    t.slots.push_back({arg, id, &desc, {}, by_count});
  }
  // oneDNN describes a mean for RMS normalization too.
  if (t.descs.contains(DNNL_ARG_VARIANCE)) t.descs[DNNL_ARG_MEAN] = t.descs[DNNL_ARG_VARIANCE];
  // oneDNN's backward passes name tensors that ours do not read.
  for (auto& [id, desc] : t.descs) {
    if (desc.kind != dnnl_format_kind_any) continue;
    const bool follows = hint != nullptr && hint->translation->descs.contains(id);
    desc = follows ? hint->translation->descs.at(id) : wrap({desc.native.dims(), desc.native.type()});
  }
}

dnnl_primitive_desc Request::describe(const Operation& operation, const_dnnl_primitive_desc_t hint) {
  translate_attributes();
  const PrimitiveDesc native = hint != nullptr && !bare_
                                   ? hinted(operation, attributes_, hint->native)
                                   : PrimitiveDesc(operation, attributes_, Engine::cpu());
  fill_slots(native, hint);
  return {translation_, native};
}

dnnl_status_t describe(dnnl_primitive_desc_t* result, dnnl_engine_t engine, dnnl_primitive_kind_t kind,
                       const_dnnl_primitive_attr_t attr, const_dnnl_primitive_desc_t hint,
                       const std::function<Operation(Request&)>& translate, const char* function) {
  const auto attempt = [&](bool bare) {
    Request request(kind, attr, bare);
    return request.describe(translate(request), hint);
  };
  const auto is_valid_when_bare = [&] {
    try {
      attempt(true);
      return true;
    } catch (const Error&) {
      return false;
    }
  };
  // To oneDNN, a request whose shapes are right is unimplemented, not invalid. Programs fall back on that.
  const auto make = [&] {
    check_engine(engine);
    apply_environment();
    try {
      return attempt(false);
    } catch (const Error& error) {
      if (error.status() == Status::invalid_argument && is_valid_when_bare())
        unimplemented("{}", error.what());
      throw;
    }
  };
  return created(result, make, function);
}

}  // namespace primjit::dnnl
