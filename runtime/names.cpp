#include "runtime/names.hpp"

#include <primjit/arg.hpp>
#include <primjit/attributes.hpp>
#include <primjit/operations.hpp>

#include <algorithm>
#include <array>

namespace primjit {

std::size_t detail::position_of(std::string_view name, Names names, std::string_view what) {
  const auto found = std::find(names.begin(), names.end(), name);
  if (found == names.end())
    invalid("{} is \"{:.64}\", expected one of {}", what, name, fmt::join(names, ", "));
  return static_cast<std::size_t>(found - names.begin());
}

std::string detail::lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return lower;
}

std::string_view to_string(EltwiseAlgorithm algorithm) {
  static constexpr auto names = std::to_array<std::string_view>(
      {"relu",   "elu",  "tanh",     "logistic",  "exp",       "log",        "sqrt",
       "square", "abs",  "linear",   "clip",      "pow",       "round",      "softplus",
       "swish",  "mish", "gelu_erf", "gelu_tanh", "hardswish", "hardsigmoid"});
  return detail::name_of(algorithm, names, "eltwise algorithm");
}

std::string_view to_string(BinaryAlgorithm algorithm) {
  static constexpr auto names = std::to_array<std::string_view>(
      {"add", "sub", "mul", "div", "min", "max", "right", "eq", "ne", "lt", "le", "gt", "ge", "select"});
  return detail::name_of(algorithm, names, "binary algorithm");
}

std::string_view to_string(Direction direction) {
  static constexpr auto names = std::to_array<std::string_view>(
      {"forward", "forward_training", "backward_data", "backward_weights", "backward"});
  return detail::name_of(direction, names, "direction");
}

std::string_view to_string(PoolingAlgorithm algorithm) {
  static constexpr auto names = std::to_array<std::string_view>({"max", "average", "average_with_padding"});
  return detail::name_of(algorithm, names, "pooling algorithm");
}

std::string_view to_string(LrnAlgorithm algorithm) {
  static constexpr auto names = std::to_array<std::string_view>({"across_channels", "within_channel"});
  return detail::name_of(algorithm, names, "lrn algorithm");
}

std::string_view to_string(ResamplingAlgorithm algorithm) {
  static constexpr auto names = std::to_array<std::string_view>({"nearest", "linear"});
  return detail::name_of(algorithm, names, "resampling algorithm");
}

std::string_view to_string(ReductionAlgorithm algorithm) {
  static constexpr auto names = std::to_array<std::string_view>(
      {"sum", "mean", "product", "min", "max", "norm", "norm_floor", "norm_power", "norm_power_floor"});
  return detail::name_of(algorithm, names, "reduction algorithm");
}

std::string_view to_string(RnnAlgorithm algorithm) {
  static constexpr auto names =
      std::to_array<std::string_view>({"vanilla", "lstm", "gru", "linear_before_reset_gru"});
  return detail::name_of(algorithm, names, "rnn algorithm");
}

std::string_view to_string(RnnOrder order) {
  static constexpr auto names =
      std::to_array<std::string_view>({"left_to_right", "right_to_left", "both_concatenated", "both_summed"});
  return detail::name_of(order, names, "rnn order");
}

std::string_view to_string(CausalMask mask) {
  static constexpr auto names = std::to_array<std::string_view>({"none", "top_left", "bottom_right"});
  return detail::name_of(mask, names, "causal mask");
}

std::string_view to_string(PrimitiveKind kind) {
  static constexpr auto names = std::to_array<std::string_view>({"convolution",
                                                                 "inner_product",
                                                                 "matmul",
                                                                 "gemm",
                                                                 "reorder",
                                                                 "deconvolution",
                                                                 "eltwise",
                                                                 "softmax",
                                                                 "pooling",
                                                                 "lrn",
                                                                 "batch_normalization",
                                                                 "layer_normalization",
                                                                 "group_normalization",
                                                                 "shuffle",
                                                                 "prelu",
                                                                 "resampling",
                                                                 "binary",
                                                                 "reduction",
                                                                 "concat",
                                                                 "sum",
                                                                 "rnn",
                                                                 "attention"});
  static_assert(names.size() == std::variant_size_v<Operation>);
  return detail::name_of(kind, names, "primitive kind");
}

std::string to_string(Arg arg) {
  static constexpr auto names = std::to_array<std::string_view>({"src",
                                                                 "weights",
                                                                 "bias",
                                                                 "dst",
                                                                 "diff_src",
                                                                 "diff_weights",
                                                                 "diff_bias",
                                                                 "diff_dst",
                                                                 "workspace",
                                                                 "scratchpad",
                                                                 "mean",
                                                                 "variance",
                                                                 "scale",
                                                                 "shift",
                                                                 "diff_scale",
                                                                 "diff_shift",
                                                                 "state_weights",
                                                                 "src_state",
                                                                 "src_cell",
                                                                 "dst_state",
                                                                 "dst_cell",
                                                                 "diff_state_weights",
                                                                 "diff_src_state",
                                                                 "diff_src_cell",
                                                                 "diff_dst_state",
                                                                 "diff_dst_cell",
                                                                 "keys",
                                                                 "values",
                                                                 "mask",
                                                                 "peephole_weights",
                                                                 "projection_weights",
                                                                 "attention",
                                                                 "diff_peephole_weights",
                                                                 "diff_projection_weights"});
  // Unsigned, so that a value before `first` is far out of range.
  const auto since = [arg](Arg first) {
    return static_cast<std::size_t>(arg) - static_cast<std::size_t>(first);
  };
  if (const auto i = since(Arg::src); i < names.size()) return std::string(names[i]);
  if (const auto i = since(post_op_arg(0)); i < max_post_ops) return fmt::format("post-op {}'s operand", i);
  if (const auto i = since(post_op_condition_arg(0)); i < max_post_ops) {
    return fmt::format("post-op {}'s condition", i);
  }
  if (const auto i = since(src_arg(1)); i < max_sources - 1) return fmt::format("source {}", i + 1);
  constexpr std::size_t tensors = 0x10000;
  if (const auto i = since(scales_arg(Arg{})); i < tensors)
    return "scales of " + to_string(static_cast<Arg>(i));
  if (const auto i = since(zero_points_arg(Arg{})); i < tensors)
    return "zero points of " + to_string(static_cast<Arg>(i));
  return fmt::format("argument {}", static_cast<int>(arg));
}

}  // namespace primjit
