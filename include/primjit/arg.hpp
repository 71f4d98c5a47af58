#pragma once

#include <primjit/memory.hpp>

#include <string>

namespace primjit {

/// The role of a tensor in a call.
enum class Arg {
  src = 1,
  weights,
  bias,
  dst,
  diff_src,
  diff_weights,
  diff_bias,
  diff_dst,
  workspace,
  scratchpad,
  mean,
  variance,
  scale,  ///< Of a normalization, like the three after it.
  shift,
  diff_scale,
  diff_shift,
  state_weights,  ///< Of an rnn, like the nine after it.
  src_state,
  src_cell,
  dst_state,
  dst_cell,
  diff_state_weights,
  diff_src_state,
  diff_src_cell,
  diff_dst_state,
  diff_dst_cell,
  keys,  ///< Of attention, like the two after it.
  values,
  mask,
  peephole_weights,  ///< Of an rnn, like the four after it.
  projection_weights,
  attention,
  diff_peephole_weights,
  diff_projection_weights,
};

/// The most tensors that a concat or a sum takes.
inline constexpr int max_sources = 256;

/// One of several sources, counted from 0. The first is Arg::src.
constexpr Arg src_arg(int index) { return index == 0 ? Arg::src : static_cast<Arg>(0x3000 + index); }

/// The right operand of the binary post-op, or the weights of the prelu, at `position` in the chain.
constexpr Arg post_op_arg(int position) { return static_cast<Arg>(0x1000 + position); }
/// The condition of the select post-op at `position`.
constexpr Arg post_op_condition_arg(int position) { return static_cast<Arg>(0x2000 + position); }
/// The values of the scales and of the zero points that the attributes give a tensor.
constexpr Arg scales_arg(Arg tensor) { return static_cast<Arg>(0x10000 + static_cast<int>(tensor)); }
constexpr Arg zero_points_arg(Arg tensor) { return static_cast<Arg>(0x20000 + static_cast<int>(tensor)); }

/// "src", "post-op 2's operand", ...
PRIMJIT_API std::string to_string(Arg arg);

struct Argument {
  Arg arg = Arg::src;
  Memory memory = {};
};

}  // namespace primjit
