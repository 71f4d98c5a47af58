#include "primitives/inspect/problem_text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <primjit/unstable.hpp>

#include <algorithm>
#include <array>
#include <numeric>

#include "primitives/inspect/spelling.hpp"

namespace primjit {
namespace detail {
namespace {

using Descs = std::vector<MemoryDesc>;
using Keys = std::vector<std::string_view>;

template <class Enum> std::string_view named(Enum value, std::initializer_list<std::string_view> names) {
  return names.begin()[static_cast<std::size_t>(value)];
}

std::string dims_text(const Descs& descs) {
  std::string text;
  for (const MemoryDesc& desc : descs)
    text.append(text.empty() ? "" : ":").append(to_string(with_rank(desc, 1).dims()));
  return text;
}

char spatial_letter(const Dims& dims, std::size_t d) { return "dhw"[d + 3 - dims.size()]; }

std::string spatial_text(char prefix, const Dims& dims) {
  std::string text;
  for (std::size_t d = 2; d < dims.size(); ++d)
    text += fmt::format("{}{}{}", prefix, spatial_letter(dims, d), dims[d]);
  return text;
}

std::string channels_text(const Dims& dims) { return fmt::format("mb{}ic{}", dims[0], dims[1]); }
std::string image_text(const Dims& dims) { return channels_text(dims) + spatial_text('i', dims); }

// The kernel's sizes are the last of `kernel`.
template <class Op>
std::string windows_text(const Op& op, const Dims& src, const Dims& dst, const Dims& kernel) {
  std::string text;
  for (std::size_t d = 2; d < src.size(); ++d) {
    const char letter = spatial_letter(src, d);
    text +=
        fmt::format("_i{0}{1}o{0}{2}k{0}{3}", letter, src[d], dst[d], kernel[kernel.size() + d - src.size()]);
    if (op.strides[d - 2] != 1) text += fmt::format("s{}{}", letter, op.strides[d - 2]);
    if (op.dilation[d - 2] != 1) text += fmt::format("d{}{}", letter, op.dilation[d - 2] - 1);
    text += fmt::format("p{}{}", letter, op.padding[d - 2]);
  }
  return text;
}

// Weights that the library has packed are those that a problem leaves to it.
MemoryDesc as_weights(const MemoryDesc& desc) {
  return desc.format() == Format::packed ? MemoryDesc(desc.dims(), desc.type(), "any") : desc;
}

class Writer {
 public:
  explicit Writer(const Choices& choices) : choices_(choices), attributes_(choices.attributes) {
    std::visit([this](const auto& op) { write(op); }, choices.definition.operation);
  }

  std::string text() const {
    return fmt::format("{}{} {}", text_, attributes_text(attributes_, dst_rank_), shape_);
  }

 private:
  void start(std::string_view driver) { text_ = fmt::format("--{} --reset", driver); }
  template <class T> void option(std::string_view key, T&& value) {
    text_ += fmt::format(" --{}={}", key, std::forward<T>(value));
  }

  // `whole` is the name of Direction::backward.
  void start(std::string_view driver, Direction direction, std::string_view whole = "BWD_D") {
    start(driver);
    option(driver == "rnn" ? "prop" : "dir", named(direction, {"FWD_I", "FWD_D", "BWD_D", "BWD_W", whole}));
  }

  // A problem gives a gradient the type and the layout of its tensor, so whichever the pass uses stands for
  // both.
  const MemoryDesc& used(Arg arg, const MemoryDesc& tensor, const MemoryDesc& gradient) const {
    return std::ranges::count(choices_.args, arg) > 0 || !gradient ? tensor : gradient;
  }
  template <class Op> MemoryDesc src_of(const Op& op) const { return used(Arg::src, op.src, op.diff_src); }
  template <class Op> MemoryDesc dst_of(const Op& op) const { return used(Arg::dst, op.dst, op.diff_dst); }
  template <class Op> MemoryDesc weights_of(const Op& op) const {
    return as_weights(used(Arg::weights, op.weights, op.diff_weights));
  }

  // Of one key, all values; of several, the last takes the last value and the first what the others leave.
  void spread(const Keys& keys, std::span<const std::string> values, std::string_view usual, bool may_join) {
    for (std::size_t k = 0; k < keys.size(); ++k) {
      auto own = values.first(k == 0 ? values.size() - keys.size() + 1 : 1);
      values = values.subspan(own.size());
      if (may_join && std::ranges::count(own, own[0]) == std::ssize(own)) own = own.first(1);
      if (!keys[k].empty() && (own.size() > 1 || own[0] != usual)) option(keys[k], fmt::join(own, ":"));
    }
  }

  // The types and layouts of the inputs and then dst. An empty key drops its value.
  void tensors(const Descs& descs, const Keys& type_keys, const Keys& tag_keys, bool may_join = true) {
    std::vector<std::string> types;
    std::vector<std::string> tags;
    std::vector<std::string> strides;
    for (const MemoryDesc& desc : descs) {
      LayoutText layout = layout_text(desc);
      types.emplace_back(to_string(desc.type()));
      tags.push_back(layout.tag.empty() ? "any" : layout.tag);
      strides.push_back(std::move(layout.strides));
    }
    spread(type_keys, types, "f32", true);
    spread(tag_keys, tags, "", may_join);
    if (std::ranges::any_of(strides, [](const std::string& each) { return !each.empty(); }))
      option("strides", fmt::join(strides, ":"));
    dst_rank_ = std::max<std::size_t>(descs.back().rank(), 1);
  }

  // A problem's operands all have one rank, and their masks count its dimensions.
  MemoryDesc raised(Arg tensor, const MemoryDesc& desc, std::size_t rank) {
    for (std::vector<Quantization>* list : {&attributes_.scales, &attributes_.zero_points}) {
      for (Quantization& entry : *list) {
        if (entry.tensor == tensor && desc.rank() < rank) entry.mask <<= rank - desc.rank();
      }
    }
    return with_rank(desc, rank);
  }

  template <class Op>
  void layer(const Op& op, const Keys& type_keys = {"dt"}, const Keys& tag_keys = {"tag"}) {
    tensors({src_of(op), dst_of(op)}, type_keys, tag_keys);
  }

  void product(const Descs& descs, const MemoryDesc& bias) {
    tensors(descs, {"dt"}, {"stag", "wtag", "dtag"});
    if (bias) option("bia-dt", to_string(bias.type()));
  }

  template <class Op> void weighted(std::string_view driver, const Op& op) {
    start(driver, op.direction == Direction::forward_training ? Direction::forward : op.direction);
    const bool has_bias =
        std::ranges::count(choices_.args, Arg::bias) + std::ranges::count(choices_.args, Arg::diff_bias) > 0;
    product({src_of(op), weights_of(op), dst_of(op)},
            has_bias ? used(Arg::bias, op.bias, op.diff_bias) : MemoryDesc());
  }

  template <class Op> void filter(std::string_view driver, const Op& op) {
    weighted(driver, op);
    if (op.algorithm == ConvolutionAlgorithm::automatic) option("alg", "AUTO");
    const Dims src = src_of(op).dims();
    const Dims dst = dst_of(op).dims();
    const Dims weights = weights_of(op).dims();
    shape_ = fmt::format("{}{}oc{}{}", weights.size() > src.size() ? fmt::format("g{}", weights[0]) : "",
                         channels_text(src), dst[1], windows_text(op, src, dst, weights));
  }

  template <class Op> void normalization(std::string_view driver, const Op& op, std::string_view last_flag) {
    start(driver, op.direction, "BWD_DW");
    layer(op);
    const std::string flags = fmt::format("{}{}{}{}", op.given_statistics ? "G" : "", op.scale ? "C" : "",
                                          op.shift ? "H" : "", last_flag);
    if (!flags.empty()) option("flags", flags);
    if (const MemoryDesc& vector = op.scale ? op.scale : op.shift; vector && vector.type() != f32)
      option("ss_dt", to_string(vector.type()));
  }

  void write(const Convolution& op) { filter("conv", op); }
  void write(const Deconvolution& op) { filter("deconv", op); }

  void write(const InnerProduct& op) {
    weighted("ip", op);
    shape_ = fmt::format("{}oc{}", image_text(src_of(op).dims()), dst_of(op).dims()[1]);
  }

  void write(const Matmul& op) {
    start("matmul");
    const std::size_t rank = op.dst.rank();
    const Descs descs = {raised(Arg::src, op.src, rank), raised(Arg::weights, as_weights(op.weights), rank),
                         op.dst};
    product(descs, op.bias);
    if (op.bias) option("bia_mask", mask_of(with_rank(op.bias, rank)));
    shape_ = dims_text({descs[0], descs[1]});
  }

  void write(const Gemm& op) {
    const auto matrix = [&](const Dims& dims, bool by_columns, std::int64_t leading) {
      if (leading == 0) return MemoryDesc(dims, op.type, by_columns ? "ba" : "ab");
      return MemoryDesc::strided(dims, op.type, by_columns ? Dims{1, leading} : Dims{leading, 1});
    };
    write(Matmul{.src = matrix({op.m, op.k}, op.column_major != op.transpose_a, op.lda),
                 .weights = matrix({op.k, op.n}, op.column_major != op.transpose_b, op.ldb),
                 .dst = matrix({op.m, op.n}, op.column_major, op.ldc)});
    std::vector<PostOp>& post_ops = attributes_.post_ops;
    if (op.beta != 0) post_ops.insert(post_ops.begin(), sum(op.beta));
    if (op.alpha != 1) post_ops.insert(post_ops.begin(), eltwise(EltwiseAlgorithm::linear, op.alpha));
  }

  void write(const Eltwise& op) {
    start("eltwise", op.direction);
    option("alg", fmt::format("{}{}", to_string(op.algorithm), op.from_dst ? "_dst" : ""));
    if (op.alpha != 0) option("alpha", op.alpha);
    if (op.beta != 0) option("beta", op.beta);
    layer(op);
    shape_ = dims_text({src_of(op)});
  }

  void write(const Prelu& op) {
    start("prelu", op.direction, "BWD_DW");
    const Descs descs = {src_of(op), raised(Arg::weights, weights_of(op), src_of(op).rank()), dst_of(op)};
    tensors(descs, {"sdt", ""}, {"stag", ""});
    shape_ = dims_text({descs[0], descs[1]});
  }

  template <class Op> void axis(const Op& op, std::size_t rank) {
    option("axis", op.axis < 0 ? op.axis + static_cast<int>(rank) : op.axis);
  }

  void write(const Softmax& op) {
    start("softmax", op.direction);
    if (op.logarithm) option("alg", "LOGSOFTMAX");
    axis(op, src_of(op).rank());
    layer(op, {"sdt", "ddt"}, {"stag", "dtag"});
    shape_ = dims_text({src_of(op)});
  }

  void write(const Pooling& op) {
    start("pool", op.direction);
    option("alg", named(op.algorithm, {"max", "avg_np", "avg_p"}));
    layer(op);
    const Dims src = src_of(op).dims();
    shape_ = channels_text(src) + windows_text(op, src, dst_of(op).dims(), op.kernel);
  }

  void write(const Lrn& op) {
    start("lrn", op.direction);
    option("alg", named(op.algorithm, {"ACROSS", "WITHIN"}));
    layer(op);
    shape_ = fmt::format("{}ls{}alpha{}beta{}k{}", image_text(src_of(op).dims()), op.size, op.alpha, op.beta,
                         op.k);
  }

  void write(const Resampling& op) {
    start("resampling", op.direction);
    option("alg", to_string(op.algorithm));
    layer(op, {"sdt", "ddt"});
    shape_ = image_text(src_of(op).dims()) + spatial_text('o', dst_of(op).dims());
  }

  void write(const Shuffle& op) {
    start("shuffle", op.direction);
    const Dims dims = src_of(op).dims();
    axis(op, dims.size());
    option("group",
           std::max<std::int64_t>(dims[(op.axis + std::ssize(dims)) % std::ssize(dims)] / op.groups, 1));
    layer(op);
    shape_ = to_string(dims);
  }

  void write(const BatchNormalization& op) {
    normalization("bnorm", op, op.relu ? "R" : "");
    shape_ = fmt::format("{}eps{}", image_text(src_of(op).dims()), op.epsilon);
  }

  void write(const LayerNormalization& op) {
    normalization("lnorm", op, op.rms ? "M" : "");
    option("eps", op.epsilon);
    if (const std::string tag = op.statistics ? layout_text(op.statistics).tag : "";
        !tag.empty() && tag != "abx")
      option("stat_tag", tag);
    shape_ = dims_text({src_of(op)});
  }

  void write(const GroupNormalization& op) {
    normalization("gnorm", op, "");
    shape_ = fmt::format("g{}{}eps{}", op.groups, image_text(src_of(op).dims()), op.epsilon);
  }

  void write(const Reorder& op) {
    start("reorder");
    tensors({op.src, op.dst}, {"sdt", "ddt"}, {"stag", "dtag"});
    shape_ = dims_text({op.src});
  }

  void write(const Binary& op) {
    start("binary");
    option("alg", to_string(op.algorithm));
    const Descs descs = {raised(Arg::src, op.left, op.dst.rank()),
                         raised(src_arg(1), op.right, op.dst.rank()), op.dst};
    tensors(descs, {"sdt", "ddt"}, {"stag", "dtag"});
    shape_ = dims_text({descs[0], descs[1]});
  }

  void write(const Reduction& op) {
    start("reduction");
    option("alg", named(op.algorithm, {"sum", "mean", "mul", "min", "max", "norm_lp_sum", "norm_lp_max",
                                       "norm_lp_power_p_sum", "norm_lp_power_p_max"}));
    if (op.algorithm >= ReductionAlgorithm::norm) {
      option("p", op.p);
      option("eps", op.epsilon);
    }
    tensors({op.src, op.dst}, {"sdt", "ddt"}, {"stag", "dtag"});
    shape_ = dims_text({op.src, op.dst});
  }

  template <class Op> void sources(const Op& op, bool may_join) {
    Descs descs = op.sources;
    descs.push_back(op.dst);
    tensors(descs, {"sdt", "ddt"}, {"stag", "dtag"}, may_join);
  }

  void write(const Concat& op) {
    start("concat");
    axis(op, op.dst.rank());
    sources(op, true);
    shape_ = dims_text(op.sources);
  }

  // Its tags count its sources.
  void write(Sum op) {
    start("sum");
    op.factors.resize(op.sources.size(), 1);
    if (std::ranges::count(op.factors, 1) != std::ssize(op.factors))
      option("scales", fmt::join(op.factors, ":"));
    if (op.sources.size() == 1) op.sources.push_back(op.sources[0]);
    sources(op, false);
    shape_ = dims_text({op.dst});
  }

  void write(const Rnn& op) {
    start("rnn", op.direction, "BWD_DW");
    option("alg",
           named(op.algorithm, {"VANILLA_RNN", "VANILLA_LSTM", op.attention ? "VANILLA_AUGRU" : "VANILLA_GRU",
                                op.attention ? "LBR_AUGRU" : "LBR_GRU"}));
    option("direction", named(op.order, {"left2right", "right2left", "concat", "sum"}));
    if (op.algorithm == RnnAlgorithm::vanilla && op.activation != EltwiseAlgorithm::relu)
      option("activation", op.activation == EltwiseAlgorithm::logistic ? "LOGISTIC" : "TANH");
    if (op.peephole_weights) option("with-peephole", true);
    if (op.projection_weights) option("with-projection", true);
    const Descs descs = {src_of(op), weights_of(op), dst_of(op)};
    const DataType type = descs[0].type();
    const bool has_wider_bias = (type == bf16 || type == f16) &&
                                std::ranges::count(descs, type, &MemoryDesc::type) == 3 &&
                                op.bias.type() == f32;
    const DataType result = descs[2].type();
    const bool has_wider_states = (type == u8 || type == s8) && descs[1].type() == s8 &&
                                  (result == type || result == f32) &&
                                  (op.src_state ? op.src_state : op.dst_state).type() == f32;
    if (has_wider_bias) option("cfg", fmt::format("{}f32", to_string(type)));
    if (has_wider_states) option("cfg", fmt::format("f32{}f32{}", to_string(type), to_string(result)));
    tensors(descs, {has_wider_bias || has_wider_states ? "" : "dt"}, {"tag"}, false);
    const Dims& src = descs[0].dims();
    const Dims& weights = descs[1].dims();
    const std::int64_t state = op.state_weights.dims()[2];
    shape_ = fmt::format("l{}t{}mb{}sic{}slc{}", weights[0], src[0], src[1], state, src[2]);
    if (weights[4] != state) shape_ += fmt::format("dhc{}", weights[4]);
    if (op.projection_weights) shape_ += fmt::format("dic{}", op.projection_weights.dims()[3]);
  }

  // A problem's keys are transposed, and it has a tensor or a causal mask, not both.
  void write(const Attention& op) {
    start("sdpa");
    const std::size_t rank = op.src.rank();
    if (op.causal != CausalMask::none) {
      option("mask", op.causal == CausalMask::top_left ? "causal_top_left" : "causal_bottom_right");
    } else if (op.mask) {
      const int varying = mask_of(with_rank(op.mask, rank));
      const int of_queries = 1 << (rank - 2);
      option("mask", varying % of_queries != 0     ? "buffer"
                     : (varying & of_queries) != 0 ? "buffer_2d"
                                                   : "buffer_1d");
      if (op.mask.type() != f32) option("mdt", to_string(op.mask.type()));
    }
    Dims order = Dims::filled(rank, 0);
    std::iota(order.begin(), order.end(), 0);
    std::swap(order[rank - 2], order[rank - 1]);
    const Descs descs = {op.src, op.keys.permute_axes(order), op.values, op.dst};
    tensors(descs, {"dt"}, {"qtag", "ktag", "vtag", "dtag"});
    shape_ = dims_text({descs[0], descs[1], descs[2]});
  }

  const Choices& choices_;
  Attributes attributes_;
  std::string text_;
  std::string shape_;
  std::size_t dst_rank_ = 1;
};

}  // namespace

std::string problem_text(const Choices& choices) { return Writer(choices).text(); }

}  // namespace detail

std::string unstable::problem_text(const PrimitiveDesc& desc) {
  return detail::problem_text(detail::Internals::choices(desc));
}

}  // namespace primjit
