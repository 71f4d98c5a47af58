// The descriptors of the recurrent layers.

#include <cmath>

#include "bindings/dnnl/request.hpp"

using namespace primjit;
using namespace primjit::dnnl;

namespace {

// The tensors of a layer, or their gradients.
struct Tensors {
  Desc src;
  Desc src_state;
  Desc weights;
  Desc state_weights;
  Desc bias;
  Desc dst;
  Desc dst_state;
  Desc src_cell = nullptr;
  Desc dst_cell = nullptr;
  Desc peephole = nullptr;
  Desc projection = nullptr;
};

struct Cell {
  dnnl_alg_kind_t kind;
  dnnl_prop_kind_t pass;
  dnnl_rnn_direction_t order;
  unsigned flags;
  Desc attention = nullptr;
  dnnl_alg_kind_t activation = dnnl_alg_kind_undef;
  float alpha = 0;
  float beta = 0;
};

void take_cell(Request& r, Rnn& op, const Cell& cell) {
  const dnnl_alg_kind_t kind = r.answer(dnnl_query_cell_kind, cell.kind);
  op.algorithm = kind == dnnl_vanilla_rnn                         ? RnnAlgorithm::vanilla
                 : kind == dnnl_vanilla_lstm                      ? RnnAlgorithm::lstm
                 : kind == dnnl_lbr_gru || kind == dnnl_lbr_augru ? RnnAlgorithm::linear_before_reset_gru
                                                                  : RnnAlgorithm::gru;
  if (cell.order < dnnl_unidirectional_left2right || cell.order > dnnl_bidirectional_sum)
    invalid("direction is {}, which is none of oneDNN's values for it", static_cast<int>(cell.order));
  op.order =
      static_cast<RnnOrder>(r.answer(dnnl_query_direction, cell.order) - dnnl_unidirectional_left2right);
  if ((r.answer(dnnl_query_flags, cell.flags) & ~unsigned{dnnl_rnn_flags_diff_weights_overwrite}) != 0)
    invalid("flags are {:#x}, expected diff_weights_overwrite or none", cell.flags);
  r.answer(dnnl_query_activation_kind, cell.activation);
  r.answer(dnnl_query_alpha_f32, cell.alpha);
  r.answer(dnnl_query_beta_f32, cell.beta);
  if (kind == dnnl_vanilla_rnn) {
    op.activation = eltwise_algorithm(cell.activation);
    op.alpha = cell.alpha;
    op.beta = cell.beta;
  }
  op.attention = r.tensor(Arg::attention, cell.attention);
  if ((kind == dnnl_vanilla_augru || kind == dnnl_lbr_augru) && !op.attention)
    invalid("attention_desc describes no tensor");
}

void take_tensors(Request& r, Rnn& op, const Tensors& t) {
  op.src = r.tensor(Arg::src, t.src);
  op.src_state = r.tensor(Arg::src_state, t.src_state);
  op.weights = r.tensor(Arg::weights, t.weights);
  op.state_weights = r.tensor(Arg::state_weights, t.state_weights);
  op.bias = r.tensor(Arg::bias, t.bias);
  op.dst = r.tensor(Arg::dst, t.dst);
  op.dst_state = r.tensor(Arg::dst_state, t.dst_state);
  op.src_cell = r.tensor(Arg::src_cell, t.src_cell);
  op.dst_cell = r.tensor(Arg::dst_cell, t.dst_cell);
  op.peephole_weights = r.tensor(Arg::peephole_weights, t.peephole);
  op.projection_weights = r.tensor(Arg::projection_weights, t.projection);
}

void take_gradients(Request& r, Rnn& op, const Tensors& t) {
  op.diff_src = r.tensor(Arg::diff_src, t.src);
  op.diff_src_state = r.tensor(Arg::diff_src_state, t.src_state);
  op.diff_weights = r.tensor(Arg::diff_weights, t.weights);
  op.diff_state_weights = r.tensor(Arg::diff_state_weights, t.state_weights);
  op.diff_bias = r.tensor(Arg::diff_bias, t.bias);
  op.diff_dst = r.tensor(Arg::diff_dst, t.dst);
  op.diff_dst_state = r.tensor(Arg::diff_dst_state, t.dst_state);
  op.diff_src_cell = r.tensor(Arg::diff_src_cell, t.src_cell);
  op.diff_dst_cell = r.tensor(Arg::diff_dst_cell, t.dst_cell);
  op.diff_peephole_weights = r.tensor(Arg::diff_peephole_weights, t.peephole);
  op.diff_projection_weights = r.tensor(Arg::diff_projection_weights, t.projection);
}

// oneDNN's scales lead from real values to integers, and ours the other way.
void quantize(Request& r, const Rnn& op) {
  const auto is_byte = [](const MemoryDesc& desc) { return desc.type() == s8 || desc.type() == u8; };
  if (!is_byte(op.src)) return;
  if (op.attention || (op.algorithm != RnnAlgorithm::lstm && op.algorithm != RnnAlgorithm::gru))
    unimplemented(
        "oneDNN defines 8-bit integers only for the LSTM and the GRU; primjit's own API has them for all");
  const dnnl_primitive_attr& attr = r.take_rnn_scales();
  const auto add = [&](Arg arg, const MemoryDesc& desc, dnnl_primitive_attr::RnnScales scales) {
    if (!is_byte(desc)) return;
    for (float& value : scales.values) value = 1 / value;
    r.add_scales(arg, scales.mask, scales.values);
    if (scales.shift != std::trunc(scales.shift) || std::abs(scales.shift) > 256)
      unimplemented("the data's shift is {}, but only whole numbers from -256 to 256 are supported",
                    scales.shift);
    // oneDNN adds the two orders' integers as they are, each with its shift.
    const int count = arg == Arg::dst && op.order == RnnOrder::both_summed ? 2 : 1;
    if (scales.shift != 0) r.add_zero_point(arg, count * static_cast<int>(scales.shift));
  };
  add(Arg::src, op.src, attr.rnn_data);
  add(Arg::dst, op.dst, attr.rnn_data);
  add(Arg::weights, op.weights, attr.rnn_weights);
  add(Arg::state_weights, op.state_weights, attr.rnn_weights);
  add(Arg::projection_weights, op.projection_weights, attr.rnn_projection);
}

dnnl_status_t forward(dnnl_primitive_desc_t* pd, dnnl_engine_t engine, const Cell& cell,
                      const Tensors& tensors, const_dnnl_primitive_attr_t attr,
                      const char* function = __builtin_FUNCTION()) {
  const auto translate = [&](Request& r) {
    Rnn op{.direction = r.forward(cell.pass)};
    take_cell(r, op, cell);
    take_tensors(r, op, tensors);
    quantize(r, op);
    return op;
  };
  return describe(pd, engine, dnnl_rnn, attr, nullptr, translate, function);
}

dnnl_status_t backward(dnnl_primitive_desc_t* pd, dnnl_engine_t engine, const Cell& cell,
                       const Tensors& tensors, const Tensors& gradients, const_dnnl_primitive_desc_t hint,
                       const_dnnl_primitive_attr_t attr, const char* function = __builtin_FUNCTION()) {
  const auto translate = [&](Request& r) {
    Rnn op{.direction = r.backward(cell.pass),
           .accumulate = (cell.flags & dnnl_rnn_flags_diff_weights_overwrite) == 0};
    take_cell(r, op, cell);
    take_tensors(r, op, tensors);
    take_gradients(r, op, gradients);
    return op;
  };
  return describe(pd, engine, dnnl_rnn, attr, hint, translate, function);
}

}  // namespace

dnnl_status_t dnnl_vanilla_rnn_forward_primitive_desc_create(
    dnnl_primitive_desc_t* pd, dnnl_engine_t engine, dnnl_prop_kind_t pass, const dnnl_alg_kind_t activation,
    const dnnl_rnn_direction_t order, Desc src, Desc src_state, Desc weights, Desc state_weights, Desc bias,
    Desc dst, Desc dst_state, unsigned flags, float alpha, float beta, const_dnnl_primitive_attr_t attr) {
  return forward(pd, engine, {dnnl_vanilla_rnn, pass, order, flags, nullptr, activation, alpha, beta},
                 {src, src_state, weights, state_weights, bias, dst, dst_state}, attr);
}

dnnl_status_t dnnl_vanilla_rnn_backward_primitive_desc_create(
    dnnl_primitive_desc_t* pd, dnnl_engine_t engine, dnnl_prop_kind_t pass, const dnnl_alg_kind_t activation,
    const dnnl_rnn_direction_t order, Desc src, Desc src_state, Desc weights, Desc state_weights, Desc bias,
    Desc dst, Desc dst_state, Desc diff_src, Desc diff_src_state, Desc diff_weights, Desc diff_state_weights,
    Desc diff_bias, Desc diff_dst, Desc diff_dst_state, unsigned flags, float alpha, float beta,
    const_dnnl_primitive_desc_t hint, const_dnnl_primitive_attr_t attr) {
  return backward(
      pd, engine, {dnnl_vanilla_rnn, pass, order, flags, nullptr, activation, alpha, beta},
      {src, src_state, weights, state_weights, bias, dst, dst_state},
      {diff_src, diff_src_state, diff_weights, diff_state_weights, diff_bias, diff_dst, diff_dst_state}, hint,
      attr);
}

dnnl_status_t dnnl_lstm_forward_primitive_desc_create(dnnl_primitive_desc_t* pd, dnnl_engine_t engine,
                                                      dnnl_prop_kind_t pass, dnnl_rnn_direction_t order,
                                                      Desc src, Desc src_state, Desc src_cell, Desc weights,
                                                      Desc state_weights, Desc peephole, Desc projection,
                                                      Desc bias, Desc dst, Desc dst_state, Desc dst_cell,
                                                      unsigned flags, const_dnnl_primitive_attr_t attr) {
  return forward(pd, engine, {dnnl_vanilla_lstm, pass, order, flags},
                 {src, src_state, weights, state_weights, bias, dst, dst_state, src_cell, dst_cell, peephole,
                  projection},
                 attr);
}

dnnl_status_t dnnl_lstm_backward_primitive_desc_create(
    dnnl_primitive_desc_t* pd, dnnl_engine_t engine, dnnl_prop_kind_t pass, dnnl_rnn_direction_t order,
    Desc src, Desc src_state, Desc src_cell, Desc weights, Desc state_weights, Desc peephole, Desc projection,
    Desc bias, Desc dst, Desc dst_state, Desc dst_cell, Desc diff_src, Desc diff_src_state,
    Desc diff_src_cell, Desc diff_weights, Desc diff_state_weights, Desc diff_peephole, Desc diff_projection,
    Desc diff_bias, Desc diff_dst, Desc diff_dst_state, Desc diff_dst_cell, unsigned flags,
    const_dnnl_primitive_desc_t hint, const_dnnl_primitive_attr_t attr) {
  return backward(pd, engine, {dnnl_vanilla_lstm, pass, order, flags},
                  {src, src_state, weights, state_weights, bias, dst, dst_state, src_cell, dst_cell, peephole,
                   projection},
                  {diff_src, diff_src_state, diff_weights, diff_state_weights, diff_bias, diff_dst,
                   diff_dst_state, diff_src_cell, diff_dst_cell, diff_peephole, diff_projection},
                  hint, attr);
}

dnnl_status_t dnnl_gru_forward_primitive_desc_create(dnnl_primitive_desc_t* pd, dnnl_engine_t engine,
                                                     dnnl_prop_kind_t pass, dnnl_rnn_direction_t order,
                                                     Desc src, Desc src_state, Desc weights,
                                                     Desc state_weights, Desc bias, Desc dst, Desc dst_state,
                                                     unsigned flags, const_dnnl_primitive_attr_t attr) {
  return forward(pd, engine, {dnnl_vanilla_gru, pass, order, flags},
                 {src, src_state, weights, state_weights, bias, dst, dst_state}, attr);
}

dnnl_status_t dnnl_gru_backward_primitive_desc_create(
    dnnl_primitive_desc_t* pd, dnnl_engine_t engine, dnnl_prop_kind_t pass, dnnl_rnn_direction_t order,
    Desc src, Desc src_state, Desc weights, Desc state_weights, Desc bias, Desc dst, Desc dst_state,
    Desc diff_src, Desc diff_src_state, Desc diff_weights, Desc diff_state_weights, Desc diff_bias,
    Desc diff_dst, Desc diff_dst_state, unsigned flags, const_dnnl_primitive_desc_t hint,
    const_dnnl_primitive_attr_t attr) {
  return backward(
      pd, engine, {dnnl_vanilla_gru, pass, order, flags},
      {src, src_state, weights, state_weights, bias, dst, dst_state},
      {diff_src, diff_src_state, diff_weights, diff_state_weights, diff_bias, diff_dst, diff_dst_state}, hint,
      attr);
}

dnnl_status_t dnnl_lbr_gru_forward_primitive_desc_create(dnnl_primitive_desc_t* pd, dnnl_engine_t engine,
                                                         dnnl_prop_kind_t pass, dnnl_rnn_direction_t order,
                                                         Desc src, Desc src_state, Desc weights,
                                                         Desc state_weights, Desc bias, Desc dst,
                                                         Desc dst_state, unsigned flags,
                                                         const_dnnl_primitive_attr_t attr) {
  return forward(pd, engine, {dnnl_lbr_gru, pass, order, flags},
                 {src, src_state, weights, state_weights, bias, dst, dst_state}, attr);
}

dnnl_status_t dnnl_lbr_gru_backward_primitive_desc_create(
    dnnl_primitive_desc_t* pd, dnnl_engine_t engine, dnnl_prop_kind_t pass, dnnl_rnn_direction_t order,
    Desc src, Desc src_state, Desc weights, Desc state_weights, Desc bias, Desc dst, Desc dst_state,
    Desc diff_src, Desc diff_src_state, Desc diff_weights, Desc diff_state_weights, Desc diff_bias,
    Desc diff_dst, Desc diff_dst_state, unsigned flags, const_dnnl_primitive_desc_t hint,
    const_dnnl_primitive_attr_t attr) {
  return backward(
      pd, engine, {dnnl_lbr_gru, pass, order, flags},
      {src, src_state, weights, state_weights, bias, dst, dst_state},
      {diff_src, diff_src_state, diff_weights, diff_state_weights, diff_bias, diff_dst, diff_dst_state}, hint,
      attr);
}

dnnl_status_t dnnl_augru_forward_primitive_desc_create(dnnl_primitive_desc_t* pd, dnnl_engine_t engine,
                                                       dnnl_prop_kind_t pass, dnnl_rnn_direction_t order,
                                                       Desc src, Desc src_state, Desc attention, Desc weights,
                                                       Desc state_weights, Desc bias, Desc dst,
                                                       Desc dst_state, unsigned flags,
                                                       const_dnnl_primitive_attr_t attr) {
  return forward(pd, engine, {dnnl_vanilla_augru, pass, order, flags, attention},
                 {src, src_state, weights, state_weights, bias, dst, dst_state}, attr);
}

dnnl_status_t dnnl_lbr_augru_forward_primitive_desc_create(dnnl_primitive_desc_t* pd, dnnl_engine_t engine,
                                                           dnnl_prop_kind_t pass, dnnl_rnn_direction_t order,
                                                           Desc src, Desc src_state, Desc attention,
                                                           Desc weights, Desc state_weights, Desc bias,
                                                           Desc dst, Desc dst_state, unsigned flags,
                                                           const_dnnl_primitive_attr_t attr) {
  return forward(pd, engine, {dnnl_lbr_augru, pass, order, flags, attention},
                 {src, src_state, weights, state_weights, bias, dst, dst_state}, attr);
}
