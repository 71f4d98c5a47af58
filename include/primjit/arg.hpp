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
};

/// The right operand of the binary post-op at `position` in the chain, counted from 0.
constexpr Arg post_op_arg(int position) { return static_cast<Arg>(0x1000 + position); }
/// The condition of the select post-op at `position`.
constexpr Arg post_op_condition_arg(int position) { return static_cast<Arg>(0x2000 + position); }

/// "src", "post-op 2's operand", ...
PRIMJIT_API std::string to_string(Arg arg);

struct Argument {
  Arg arg = Arg::src;
  Memory memory = {};
};

}  // namespace primjit
