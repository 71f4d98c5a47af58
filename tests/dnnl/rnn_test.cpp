#include <cmath>

#include "tests/dnnl/support.hpp"

namespace drop_in {
namespace {

constexpr auto rightwards = rnn_direction::unidirectional_left2right;

double logistic(double x) { return 1 / (1 + std::exp(-x)); }

TEST(Rnn, GradientsAccumulateUnlessTheFlagSaysOtherwise) {
  const memory::desc x = plain({2, 1, 1});
  const memory::desc w = plain({1, 1, 1, 1, 1});
  const memory::desc b = any({1, 1, 1, 1});
  const vanilla_rnn_forward::primitive_desc forward(cpu(), training, algorithm::eltwise_relu, rightwards, x,
                                                    {}, w, w, b, x, {}, 0.F);
  const Args done = check(forward,
                          {{DNNL_ARG_SRC, {1, 2}},
                           {DNNL_ARG_WEIGHTS_LAYER, {1}},
                           {DNNL_ARG_WEIGHTS_ITER, {10}},
                           {DNNL_ARG_BIAS, {0}}},
                          {{DNNL_ARG_DST, {1, 12}}});
  for (const unsigned flags : {dnnl_rnn_flags_undef, dnnl_rnn_flags_diff_weights_overwrite}) {
    dnnl_primitive_desc_t made = nullptr;
    ASSERT_EQ(dnnl_vanilla_rnn_backward_primitive_desc_create(
                  &made, cpu().get(), dnnl_backward, dnnl_eltwise_relu, dnnl_unidirectional_left2right,
                  x.get(), nullptr, w.get(), w.get(), b.get(), x.get(), nullptr, x.get(), nullptr, w.get(),
                  w.get(), b.get(), x.get(), nullptr, flags, 0, 0, forward.get(), nullptr),
              dnnl_success);
    const vanilla_rnn_backward::primitive_desc backward(made);
    dnnl_primitive_desc_destroy(made);
    EXPECT_EQ(backward.bias_desc(), forward.bias_desc());
    const double held = flags == 0 ? 100 : 0;
    check(backward,
          {{DNNL_ARG_DIFF_DST, {0, 1}},
           {DNNL_ARG_DIFF_WEIGHTS_LAYER, {100}},
           {DNNL_ARG_DIFF_WEIGHTS_ITER, {100}},
           {DNNL_ARG_DIFF_BIAS, {100}}},
          {{DNNL_ARG_DIFF_SRC, {10, 1}},
           {DNNL_ARG_DIFF_WEIGHTS_LAYER, {held + 12}},
           {DNNL_ARG_DIFF_WEIGHTS_ITER, {held + 1}},
           {DNNL_ARG_DIFF_BIAS, {held + 11}}},
          done);
  }
}

TEST(Rnn, LastStateMayReplaceTheStartOfAWiderFirstOne) {
  const memory::desc x = plain({1, 2, 1});
  const memory::desc wide = plain({2, 1, 2, 2});
  const vanilla_rnn_forward::primitive_desc pd(cpu(), inference, algorithm::eltwise_relu, rightwards, x, wide,
                                               any({2, 1, 1, 1, 1}), any({2, 1, 2, 1, 1}), {}, x,
                                               wide.submemory_desc({2, 1, 2, 1}, {0, 0, 0, 0}), 0.F);
  const memory states = filled(wide, {1, 2, 3, 4, 5, 6, 7, 8});
  execute(primitive(pd), {{DNNL_ARG_SRC, filled(x, {100, 200})},
                          {DNNL_ARG_DST, {x, cpu()}},
                          {DNNL_ARG_WEIGHTS_LAYER, filled(pd.weights_layer_desc(), {1, 1})},
                          {DNNL_ARG_WEIGHTS_ITER, filled(pd.weights_iter_desc(), {1, 10, 1, 10})},
                          {DNNL_ARG_SRC_ITER, states},
                          {DNNL_ARG_DST_ITER, states}});
  EXPECT_EQ(values_of(states), (Values{121, 2, 243, 4, 186, 6, 330, 8}));
}

TEST(Rnn, LstmTakesAPeepholeAndAProjection) {
  const memory::desc w = any({1, 1, 1, 4, 1});
  const memory::desc state = plain({1, 1, 1, 1});
  const lstm_forward::primitive_desc pd(cpu(), inference, rightwards, plain({1, 1, 1}), state, state, w, w,
                                        any({1, 1, 3, 1}), any({1, 1, 1, 1}), any({1, 1, 4, 1}),
                                        plain({1, 1, 1}), state, state);
  const double cell = logistic(2 + 0.5 * -1) * 0.5 + logistic(1 + 0.5 * 2) * std::tanh(0.25);
  const double h = 3 * logistic(-1 + 4 * cell) * std::tanh(cell);
  check(pd,
        {{DNNL_ARG_SRC_LAYER, {1}},
         {DNNL_ARG_SRC_ITER, {2}},
         {DNNL_ARG_SRC_ITER_C, {0.5}},
         {DNNL_ARG_WEIGHTS_LAYER, {1, 0, 0, 0}},
         {DNNL_ARG_WEIGHTS_ITER, {0, 1, 0, 0}},
         {DNNL_ARG_BIAS, {0, 0, 0.25, -1}},
         {DNNL_ARG_WEIGHTS_PEEPHOLE, {2, -1, 4}},
         {DNNL_ARG_WEIGHTS_PROJECTION, {3}}},
        {{DNNL_ARG_DST_LAYER, {h}}, {DNNL_ARG_DST_ITER, {h}}, {DNNL_ARG_DST_ITER_C, {cell}}});
  EXPECT_EQ(pd.query_md(query::weights_md, 4), pd.bias_desc());
}

TEST(Rnn, EachGruHasItsOwnStep) {
  const memory::desc x = plain({1, 1, 1});
  const memory::desc h = plain({1, 1, 1, 1});
  const memory::desc w = any({1, 1, 1, 3, 1});
  const auto expect = [&](const primitive_desc_base& pd, bool resets_late, double attention) {
    Tensors inputs{{DNNL_ARG_SRC_LAYER, {1}},
                   {DNNL_ARG_SRC_ITER, {0.5}},
                   {DNNL_ARG_WEIGHTS_LAYER, {1, 2, 0}},
                   {DNNL_ARG_WEIGHTS_ITER, {0, 0, 1}},
                   {DNNL_ARG_BIAS, resets_late ? Values{0, 0, 0, 1} : Values{0, 0, 0}}};
    if (attention != 0) inputs[DNNL_ARG_AUGRU_ATTENTION] = {attention};
    const double kept = (1 - attention) * logistic(1);
    check(pd, inputs,
          {{DNNL_ARG_DST_LAYER,
            {kept * 0.5 + (1 - kept) * std::tanh(logistic(2) * (resets_late ? 1.5 : 0.5))}}});
  };
  const memory::desc three = any({1, 1, 3, 1});
  const memory::desc four = any({1, 1, 4, 1});
  expect(gru_forward::primitive_desc(cpu(), inference, rightwards, x, h, w, w, three, x, {}), false, 0);
  expect(lbr_gru_forward::primitive_desc(cpu(), inference, rightwards, x, h, w, w, four, x, {}), true, 0);
  expect(augru_forward::primitive_desc(cpu(), inference, rightwards, x, h, x, w, w, three, x, {}), false,
         0.25);
  expect(lbr_augru_forward::primitive_desc(cpu(), inference, rightwards, x, h, x, w, w, four, x, {}), true,
         0.25);
}

TEST(Rnn, SummedOrdersOfBytesEachBringTheShift) {
  primitive_attr attr;
  attr.set_rnn_data_qparams(64, 30);
  attr.set_rnn_weights_qparams(0, {1});
  const memory::desc x = plain({1, 1, 1}, Type::u8);
  const memory::desc w = plain({1, 2, 1, 4, 1}, Type::s8);
  const double each = std::round(64 * logistic(1) * std::tanh(logistic(1) * std::tanh(1)) + 30);
  check(lstm_forward::primitive_desc(cpu(), inference, rnn_direction::bidirectional_sum, x, {}, {}, w, w, {},
                                     x, {}, {}, attr),
        {{DNNL_ARG_SRC_LAYER, {94}},
         {DNNL_ARG_WEIGHTS_LAYER, Values(8, 1)},
         {DNNL_ARG_WEIGHTS_ITER, Values(8, 0)}},
        {{DNNL_ARG_DST_LAYER, {2 * each}}});
}

TEST(Rnn, AttributesQuantizeTheLayerAndTheReordersOfItsTensors) {
  primitive_attr attr;
  attr.set_rnn_data_qparams(64, 128);
  attr.set_rnn_weights_qparams(0b11000, {10, 20, 40, 80});
  const memory::desc x = plain({1, 1, 1}, Type::u8);
  const memory::desc w = any({1, 1, 1, 4, 1}, Type::s8);
  const auto describe = [&] {
    return lstm_forward::primitive_desc(cpu(), inference, rightwards, x, {}, {}, w, w, {}, x, {}, {}, attr);
  };
  const lstm_forward::primitive_desc pd = describe();
  const auto quantized = [&](const memory::desc& desc, const Values& values) {
    const memory from = filled(plain(desc.get_dims()), values);
    memory to(desc, cpu());
    execute(reorder(from, to, attr), {{DNNL_ARG_FROM, from}, {DNNL_ARG_TO, to}});
    return to;
  };
  const Args args{{DNNL_ARG_SRC_LAYER, quantized(x, {0.5})},
                  {DNNL_ARG_WEIGHTS_LAYER, quantized(pd.weights_layer_desc(), {2, 0, 3, 1})},
                  {DNNL_ARG_WEIGHTS_ITER, quantized(pd.weights_iter_desc(), {0, 0, 0, 0})}};
  EXPECT_EQ(values_of(args.at(DNNL_ARG_SRC_LAYER)), Values{160});
  EXPECT_EQ(values_of(args.at(DNNL_ARG_WEIGHTS_LAYER)), (Values{20, 0, 120, 80}));
  const double h = logistic(0.5) * std::tanh(logistic(1) * std::tanh(1.5));
  check(pd, {}, {{DNNL_ARG_DST_LAYER, {std::round(64 * h + 128)}}}, args);

  EXPECT_EQ(status_of([&] { quantized(plain({1, 2}, Type::s8), {1, 2}); }), dnnl_unimplemented);
  const memory::desc one_gate = any({1, 1, 1, 1, 1}, Type::s8);
  EXPECT_EQ(status_of([&] {
              vanilla_rnn_forward::primitive_desc(cpu(), inference, algorithm::eltwise_tanh, rightwards, x,
                                                  {}, one_gate, one_gate, {}, x, {});
            }),
            dnnl_unimplemented);
  attr.set_rnn_data_qparams(64, 0.5F);
  EXPECT_EQ(status_of(describe), dnnl_unimplemented);
  attr.set_rnn_data_qparams(64, 0);
  attr.set_rnn_weights_qparams(0b11000, {10, 20});
  EXPECT_NE(status_of(describe), dnnl_success);
}

}  // namespace
}  // namespace drop_in
