#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <type_traits>
#include <utility>

// The fields of the operations and the attributes, for bindings that translate them one by one.
namespace primjit::bindings {

// Converts to any field, so that it can count them.
template <std::size_t> struct AnyField {
  template <class T> operator T() const;
};
template <class T, std::size_t... i> constexpr bool takes_fields(std::index_sequence<i...> /*fields*/) {
  return requires { T{AnyField<i>{}...}; };
}

// Every field of every struct: its name in C++, how it is translated, and what the C form has for it.
// `defaulted` is for those in which 0 is no valid value, and so stands for the default.
// clang-format off
#define PRIMJIT_FIELDS(VALUE, ARRAY, OTHER)                                                                \
  VALUE(src) VALUE(weights) VALUE(bias) VALUE(dst) VALUE(left) VALUE(right) VALUE(operand)                 \
  VALUE(condition) VALUE(scale) VALUE(shift) VALUE(statistics) VALUE(direction) VALUE(diff_src)            \
  VALUE(diff_weights) VALUE(diff_bias) VALUE(diff_dst) VALUE(algorithm) VALUE(kernel) VALUE(strides)       \
  VALUE(dilation) VALUE(padding) VALUE(padding_end) VALUE(alpha) VALUE(beta) VALUE(epsilon) VALUE(axis)    \
  VALUE(logarithm) VALUE(given_statistics) VALUE(relu) VALUE(rms) VALUE(column_major) VALUE(transpose_a)   \
  VALUE(transpose_b) VALUE(m) VALUE(n) VALUE(k) VALUE(lda) VALUE(ldb) VALUE(ldc) VALUE(store_mode)         \
  VALUE(deterministic) VALUE(math_mode) VALUE(mask) VALUE(state_weights) VALUE(src_state) VALUE(src_cell)  \
  VALUE(dst_state) VALUE(dst_cell) VALUE(order) VALUE(activation) VALUE(diff_state_weights) VALUE(keys)    \
  VALUE(diff_src_state) VALUE(diff_src_cell) VALUE(diff_dst_state) VALUE(diff_dst_cell) VALUE(values)      \
  VALUE(causal) VALUE(peephole_weights) VALUE(projection_weights) VALUE(attention) VALUE(accumulate)       \
  VALUE(diff_peephole_weights) VALUE(diff_projection_weights) VALUE(from_dst) VALUE(zero_point)            \
  VALUE(threads) VALUE(f32_positions)                                                                      \
  ARRAY(sources, max_sources) ARRAY(factors, max_sources) ARRAY(post_ops, max_post_ops)                    \
  ARRAY(scales, max_quantized) ARRAY(zero_points, max_quantized)                                           \
  OTHER(size, defaulted, size) OTHER(groups, defaulted, groups) OTHER(p, defaulted, p)                     \
  OTHER(tensor, defaulted, tensor) OTHER(type, defaulted, data_type) OTHER(scratchpad, value, scratchpad_mode)
// clang-format on

// False if the list lacks a field of T.
template <class T> constexpr bool lists_fields_of() {
#define PRIMJIT_HAS(name, ...) (requires(T record) { record.name; }),
  constexpr std::size_t listed =
      std::ranges::count(std::array{PRIMJIT_FIELDS(PRIMJIT_HAS, PRIMJIT_HAS, PRIMJIT_HAS)}, true);
  return !takes_fields<std::remove_const_t<T>>(std::make_index_sequence<listed + 1>());
}

}  // namespace primjit::bindings
