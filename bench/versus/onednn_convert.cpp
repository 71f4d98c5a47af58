#include "bench/versus/onednn_convert.hpp"

#include "bench/problem/algorithms.hpp"
#include "bench/problem/text.hpp"

#include <oneapi/dnnl/dnnl_debug.h>

namespace primjit::bench::onednn {
namespace {

using Desc = dnnl::memory::desc;
using Tag = dnnl::memory::format_tag;

dnnl::algorithm find_algorithm(int first, const std::string& name) {
  for (int value = first; value < first + 0x40; ++value) {
    if (name == dnnl_alg_kind2str(static_cast<dnnl_alg_kind_t>(value)))
      return static_cast<dnnl::algorithm>(value);
  }
  reject("oneDNN has no {}", name);
}

int varying_dimensions(const Dims& dims) {
  int mask = 0;
  for (std::size_t i = 0; i < dims.size(); ++i) mask |= dims[i] == 1 ? 0 : 1 << i;
  return mask;
}

dnnl::post_ops chain_of(const std::vector<PostOp>& post_ops, const Convert& convert) {
  dnnl::post_ops chain;
  for (const PostOp& post_op : post_ops) {
    if (const auto* function = std::get_if<EltwisePostOp>(&post_op)) {
      chain.append_eltwise(convert(function->algorithm), function->alpha, function->beta);
    } else if (const auto* step = std::get_if<BinaryPostOp>(&post_op)) {
      chain.append_binary(convert(step->algorithm), convert(step->operand), convert(step->condition));
    } else if (const auto* leaky = std::get_if<PreluPostOp>(&post_op)) {
      chain.append_prelu(varying_dimensions(leaky->weights.dims()));
    } else {
      const auto& sum = std::get<SumPostOp>(post_op);
      if (sum.type != undef) reject("the comparison has no sum post-op with a type");
      chain.append_sum(sum.scale, sum.zero_point);
    }
  }
  return chain;
}

}  // namespace

const dnnl::engine& cpu() {
  static const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  return engine;
}

dnnl::memory::data_type Convert::operator()(DataType type) const {
  using Type = dnnl::memory::data_type;
  if (widens && (type == f16 || type == bf16)) return Type::f32;
  for (const Type peer :
       {Type::f32, Type::f64, Type::f16, Type::bf16, Type::s32, Type::s8, Type::u8, Type::s4, Type::u4}) {
    if (to_string(type) == dnnl_dt2str(dnnl::memory::convert_to_c(peer))) return peer;
  }
  reject("oneDNN has no type {}", to_string(type));
}

dnnl::memory::dims Convert::operator()(const Dims& dims, std::int64_t offset) const {
  dnnl::memory::dims converted;
  for (const std::int64_t value : dims) converted.push_back(value + offset);
  return converted;
}

Desc Convert::operator()(const MemoryDesc& desc) const {
  if (!desc) return {};
  const Convert& convert = *this;
  if (desc.rank() == 0) return {{1}, convert(desc.type()), Tag::a};
  const dnnl::memory::dims dims = convert(desc.dims());
  const Layout& layout = desc.layout();
  if (layout.format == Format::any) return {dims, convert(desc.type()), Tag::any};
  if (layout.block_dims.empty()) return {dims, convert(desc.type()), convert(layout.strides)};
  // oneDNN makes blocked layouts only from its list of tags.
  for (int tag = dnnl_a; tag < dnnl_format_tag_last; ++tag) {
    Desc peer(dims, convert(desc.type()), static_cast<Tag>(tag), true);
    if (!peer || peer.get_format_kind() != dnnl::memory::format_kind::blocked) continue;
    if (MemoryDesc::from_layout(desc.dims(), desc.type(), layout_of(peer)) == desc) return peer;
  }
  reject("oneDNN has no tag for {}", to_string(desc));
}

std::vector<Desc> Convert::operator()(const std::vector<MemoryDesc>& descs) const {
  std::vector<Desc> converted;
  std::ranges::transform(descs, std::back_inserter(converted), *this);
  return converted;
}

dnnl::algorithm Convert::operator()(EltwiseAlgorithm algorithm) const {
  const std::string_view name = choice_name(static_cast<std::size_t>(algorithm), eltwise_names());
  return find_algorithm(dnnl_eltwise_relu, fmt::format("eltwise_{}", name));
}

dnnl::algorithm Convert::operator()(BinaryAlgorithm algorithm) const {
  return find_algorithm(dnnl_binary_add, fmt::format("binary_{}", to_string(algorithm)));
}

dnnl::primitive_attr Convert::attributes_of(const Request& request) const {
  const Convert& convert = *this;
  const Attributes& ours = request.attributes;
  if (ours.store_mode != StoreMode::assign) reject("oneDNN has no store modes");
  if (std::holds_alternative<Rnn>(request.operation) && !ours.scales.empty())
    reject("oneDNN's rnn shares its scales between both weights, so it is compared in floating point only");
  dnnl::primitive_attr theirs;
  theirs.set_post_ops(chain_of(ours.post_ops, convert));
  theirs.set_deterministic(ours.deterministic);
  if (ours.scratchpad == ScratchpadMode::user) theirs.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  for (const Quantization& each : ours.scales)
    theirs.set_scales(arg_number(request, each.tensor), each.mask, convert(each.groups), convert(each.type));
  for (const Quantization& each : ours.zero_points)
    theirs.set_zero_points(arg_number(request, each.tensor), each.mask, convert(each.groups),
                           convert(each.type));

  const auto converts_weights = [](const auto& op) {
    if constexpr (requires { op.weights; })
      return has_infinity(op.src.type()) && !has_infinity(op.weights.type());
    return false;
  };
  constexpr std::array modes = {dnnl::fpmath_mode::strict, dnnl::fpmath_mode::tf32, dnnl::fpmath_mode::bf16};
  // A mode that names a type which the CPU lacks would send narrow weights to oneDNN's reference loops.
  theirs.set_fpmath_mode(widens ? dnnl::fpmath_mode::strict : modes[static_cast<std::size_t>(ours.math_mode)],
                         std::visit(converts_weights, request.operation));
  return theirs;
}

dnnl::memory wrap(const Memory& memory) {
  const MemoryDesc& desc = memory.desc();
  const std::size_t skipped = size_of(desc.type(), static_cast<std::size_t>(desc.layout().offset));
  return {Convert()(desc), cpu(), static_cast<std::byte*>(memory.data_handle()) + skipped};
}

Layout layout_of(const Desc& desc) {
  return {Format::strided, desc.get_strides(), desc.get_inner_idxs(), desc.get_inner_blks()};
}

void execute(const dnnl::primitive& primitive, const dnnl::stream& stream,
             const std::vector<dnnl_exec_arg_t>& arguments) {
  const dnnl_status_t status = dnnl_primitive_execute(primitive.get(), stream.get(),
                                                      static_cast<int>(arguments.size()), arguments.data());
  dnnl::error::wrap_c_api(status, "oneDNN could not execute the primitive");
}

int arg_number(const Request& request, Arg arg) {
  const auto past = [&](Arg first) { return static_cast<int>(arg) - static_cast<int>(first); };
  if (arg > zero_points_arg({}))
    return DNNL_ARG_ATTR_ZERO_POINTS | arg_number(request, static_cast<Arg>(past(zero_points_arg({}))));
  if (arg > scales_arg({}))
    return DNNL_ARG_ATTR_SCALES | arg_number(request, static_cast<Arg>(past(scales_arg({}))));
  if (arg == Arg::src || arg >= src_arg(1)) {
    const bool many =
        std::holds_alternative<Concat>(request.operation) || std::holds_alternative<Sum>(request.operation);
    return (many ? DNNL_ARG_MULTIPLE_SRC : DNNL_ARG_SRC_0) + (arg == Arg::src ? 0 : 1 + past(src_arg(1)));
  }
  if (arg >= post_op_condition_arg(0))
    return DNNL_ARG_ATTR_MULTIPLE_POST_OP(past(post_op_condition_arg(0))) | DNNL_ARG_SRC_2;
  if (arg >= post_op_arg(0)) {
    const int position = past(post_op_arg(0));
    const PostOp& post_op = request.attributes.post_ops[static_cast<std::size_t>(position)];
    return DNNL_ARG_ATTR_MULTIPLE_POST_OP(position) |
           (std::holds_alternative<PreluPostOp>(post_op) ? DNNL_ARG_WEIGHTS : DNNL_ARG_SRC_1);
  }
  // In the order of Arg.
  constexpr std::array numbers = {DNNL_ARG_SRC,           DNNL_ARG_WEIGHTS,
                                  DNNL_ARG_BIAS,          DNNL_ARG_DST,
                                  DNNL_ARG_DIFF_SRC,      DNNL_ARG_DIFF_WEIGHTS,
                                  DNNL_ARG_DIFF_BIAS,     DNNL_ARG_DIFF_DST,
                                  DNNL_ARG_WORKSPACE,     DNNL_ARG_SCRATCHPAD,
                                  DNNL_ARG_MEAN,          DNNL_ARG_VARIANCE,
                                  DNNL_ARG_SCALE,         DNNL_ARG_SHIFT,
                                  DNNL_ARG_DIFF_SCALE,    DNNL_ARG_DIFF_SHIFT,
                                  DNNL_ARG_WEIGHTS_ITER,  DNNL_ARG_SRC_ITER,
                                  DNNL_ARG_SRC_ITER_C,    DNNL_ARG_DST_ITER,
                                  DNNL_ARG_DST_ITER_C,    DNNL_ARG_DIFF_WEIGHTS_ITER,
                                  DNNL_ARG_DIFF_SRC_ITER, DNNL_ARG_DIFF_SRC_ITER_C,
                                  DNNL_ARG_DIFF_DST_ITER, DNNL_ARG_DIFF_DST_ITER_C};
  return numbers.at(static_cast<std::size_t>(past(Arg::src)));
}

}  // namespace primjit::bench::onednn
