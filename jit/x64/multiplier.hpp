#pragma once

#include <primjit/types.hpp>

namespace primjit::detail::x64 {

inline constexpr int word_bytes = 4;

// How `contract` multiplies. Each lane takes a word of both factors at a time, which holds one f32, or
// neighbouring terms of the sum: two of bf16, or four bytes. Bytes are summed exactly, in s32.
struct Multiplier {
  DataType left = f32;
  DataType right = f32;
  bool has_dot = false;  // It uses the CPU's dot product for the type: AVX512-BF16, or VNNI.
  // One integer is subtracted from every left byte. A further row of ones in each tile sums the right bytes,
  // of just the terms that the tile has, so padding needs no care.
  bool has_zero_point = false;

  int terms() const { return left == f32 ? 1 : left == bf16 ? 2 : 4; }
  bool is_integer() const { return terms() == 4; }
  // Whether a word takes two steps, each with half of its terms widened in registers. VNNI takes whole words
  // only of unsigned by signed bytes.
  bool widens() const { return terms() > 1 && (!has_dot || (is_integer() && left == right)); }
  int extra_rows() const { return has_zero_point ? 1 : 0; }
  // Beyond the accumulators and the factors.
  int extra_registers() const { return is_integer() && !has_dot ? 1 : 0; }
};

}  // namespace primjit::detail::x64
