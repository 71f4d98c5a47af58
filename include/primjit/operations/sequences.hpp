#pragma once

// The operations on sequences.

#include <primjit/attributes.hpp>
#include <primjit/memory_desc.hpp>
#include <primjit/operations/direction.hpp>

#include <string_view>

namespace primjit {

/// The gates are in oneDNN's order. With x the input, h the state, W the weights, U the state's weights,
/// b the bias, s the logistic function, and a_g = x W_g + h U_g + b_g:
enum class RnnAlgorithm {
  vanilla,  ///< One gate: h' = activation(a)
  lstm,     ///< Gates i, f, g, o: c' = s(a_f) c + s(a_i) tanh(a_g), and h' = s(a_o) tanh(c')
  /// Gates u, r, o: h' = s(a_u) h + (1 - s(a_u)) tanh(x W_o + (s(a_r) h) U_o + b_o)
  gru,
  /// The same with tanh(x W_o + s(a_r) (h U_o + b_3) + b_o), where b_3 is a fourth bias.
  linear_before_reset_gru,
};

/// With two orders, each goes through all the layers by itself, and they meet only in dst.
enum class RnnOrder { left_to_right, right_to_left, both_concatenated, both_summed };

/// The enumerator's name, as static text that ends in a null character. Each throws for other values.
PRIMJIT_API std::string_view to_string(RnnAlgorithm algorithm);
PRIMJIT_API std::string_view to_string(RnnOrder order);

inline constexpr int max_rnn_layers = 256;

/// L recurrent layers of H units and G gates, over T steps of N sequences, in D orders, which are 1 or 2.
/// The state has P values: H, unless an LSTM projects it. Between steps and layers it is rounded to the type
/// of src. A vanilla cell or an LSTM that takes one step may start from a state of another size.
///
/// forward_training writes a workspace. A backward pass reads that, the weights and the gradients of the
/// outputs. backward_data gives the gradients of src and of the first states. Direction::backward also
/// reads src, and gives the gradients of the weights and the bias.
struct Rnn {
  MemoryDesc src = {};            ///< T x N x I, where I is P if there are several layers
  MemoryDesc weights = {};        ///< L x D x I x G x H
  MemoryDesc state_weights = {};  ///< L x D x P x G x H
  MemoryDesc bias = {};           ///< L x D x G x H, or absent
  MemoryDesc dst = {};            ///< T x N x P, or T x N x 2P where the orders are concatenated
  MemoryDesc src_state = {};      ///< L x D x N x P: the first h; absent for zeros
  MemoryDesc src_cell = {};       ///< L x D x N x H: an LSTM's first c, likewise
  MemoryDesc dst_state = {};      ///< The last h; absent if it is not wanted
  MemoryDesc dst_cell = {};       ///< An LSTM's last c, likewise
  /// L x D x 3 x H, or absent. An LSTM adds them times c to a_i and a_f, and times c' to a_o.
  MemoryDesc peephole_weights = {};
  /// L x D x H x P, or absent. An LSTM's h' is multiplied by them.
  MemoryDesc projection_weights = {};
  /// T x N x 1, or absent. Either GRU takes (1 - attention) s(a_u) for s(a_u). It has no backward pass then.
  MemoryDesc attention = {};
  RnnAlgorithm algorithm = RnnAlgorithm::vanilla;
  RnnOrder order = RnnOrder::left_to_right;
  EltwiseAlgorithm activation = EltwiseAlgorithm::tanh;  ///< Of a vanilla cell, with the next two
  float alpha = 0;
  float beta = 0;
  Direction direction = Direction::forward;
  MemoryDesc diff_src = {};
  MemoryDesc diff_weights = {};
  MemoryDesc diff_state_weights = {};
  MemoryDesc diff_bias = {};
  MemoryDesc diff_dst = {};
  MemoryDesc diff_src_state = {};
  MemoryDesc diff_src_cell = {};
  MemoryDesc diff_dst_state = {};
  MemoryDesc diff_dst_cell = {};
  MemoryDesc diff_peephole_weights = {};
  MemoryDesc diff_projection_weights = {};
  bool accumulate =
      false;  ///< Adds to the gradients of the weights and the bias, instead of overwriting them.
};

/// Which keys j a query i sees, of K keys and Q queries.
enum class CausalMask {
  none,
  top_left,      ///< j <= i
  bottom_right,  ///< j <= i + K - Q: the queries are the last of the sequence
};

PRIMJIT_API std::string_view to_string(CausalMask mask);

/// dst[..., i, :] = sum over j of p[j] values[..., j, :], where p is the softmax along j of
/// scale (src[..., i, :] . keys[..., j, :]) + mask[..., i, j]. A query that sees no key gives zeros.
///
/// Up to three dimensions, such as the batch and the heads, come first. Each of those of the keys and values
/// divides that of src, and so many neighbours in src share one: that is how heads are grouped.
struct Attention {
  MemoryDesc src = {};     ///< The queries: ... x Q x D
  MemoryDesc keys = {};    ///< ... x K x D
  MemoryDesc values = {};  ///< ... x K x E
  MemoryDesc dst = {};     ///< ... x Q x E
  MemoryDesc mask = {};    ///< Broadcast to ... x Q x K as in NumPy, or absent. -infinity hides a key
  float scale = 0;         ///< 0 stands for 1 / sqrt(D)
  CausalMask causal = CausalMask::none;
};

}  // namespace primjit
