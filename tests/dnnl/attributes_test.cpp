#include "tests/dnnl/support.hpp"

namespace drop_in {
namespace {

constexpr int scales = DNNL_ARG_ATTR_SCALES;
constexpr int zero_points = DNNL_ARG_ATTR_ZERO_POINTS;

memory scalar(float value) { return filled(plain({1}), {value}); }

TEST(Attributes, PostOpsTakeTheirOperandsByPosition) {
  const primitive_attr attr = with_post_ops([](post_ops& chain) {
    chain.append_sum(0.5F, 2, Type::u8);
    chain.append_binary(algorithm::binary_sub, any({1, 2}));
    chain.append_prelu(0b10);
    chain.append_eltwise(algorithm::eltwise_linear, 2, 1);
  });
  const matmul::primitive_desc pd(cpu(), plain({1, 1}), plain({1, 2}), plain({1, 2}, Type::s8), attr);
  // (1 + (254 - 2) / 2 - 120) 2 + 1, and (2 + (4 - 2) / 2 - 13) 3 2 + 1
  check(pd,
        {{DNNL_ARG_SRC, {1}},
         {DNNL_ARG_WEIGHTS, {1, 2}},
         {DNNL_ARG_DST, {-2, 4}},
         {DNNL_ARG_ATTR_MULTIPLE_POST_OP(1) | DNNL_ARG_SRC_1, {120, 13}}},
        {{DNNL_ARG_DST, {15, -59}}},
        {{DNNL_ARG_ATTR_MULTIPLE_POST_OP(2) | DNNL_ARG_WEIGHTS, filled(plain({2}), {9, 3})}});
  const post_ops kept = pd.get_primitive_attr().get_post_ops();
  ASSERT_EQ(kept.len(), 4);
  EXPECT_EQ(kept.kind(2), primitive::kind::prelu);
  float scale = 0;
  EXPECT_EQ(status_of([&] { kept.get_params_sum(1, scale); }), dnnl_invalid_arguments);
  kept.get_params_sum(0, scale);
  EXPECT_EQ(scale, 0.5F);
}

TEST(Attributes, PreluWeightsAreChannelsLast) {
  const memory::desc x = plain({1, 2, 3});
  const primitive_attr attr = with_post_ops([](post_ops& chain) { chain.append_prelu(0b110); });
  check(eltwise_forward::primitive_desc(cpu(), inference, algorithm::eltwise_linear, x, x, 1.F, 0.F, attr),
        {{DNNL_ARG_SRC, Values(6, -1)}}, {{DNNL_ARG_DST, {-1, -3, -5, -2, -4, -6}}},
        {{DNNL_ARG_ATTR_MULTIPLE_POST_OP(0) | DNNL_ARG_WEIGHTS, filled(plain({6}), {1, 2, 3, 4, 5, 6})}});
}

TEST(Attributes, ScalesAndZeroPointsComeInAnyShapeOrAsScalars) {
  primitive_attr attr;
  attr.set_host_scale(DNNL_ARG_SRC);
  attr.set_scales(DNNL_ARG_WEIGHTS, 0b11, {2, 1});
  attr.set_scales_mask(DNNL_ARG_DST, 0);
  attr.set_zero_points_mask(DNNL_ARG_SRC, 0);
  const matmul::primitive_desc pd(cpu(), plain({1, 4}, Type::u8), any({4, 1}, Type::s8), plain({1, 1}), attr);
  Args args{{scales | DNNL_ARG_SRC, memory(memory::desc::host_scalar(Type::f32), 0.5F)},
            {scales | DNNL_ARG_WEIGHTS, filled({{2, 1, 1}, Type::f32, Tag::cba}, {1, 10})},
            {scales | DNNL_ARG_DST, scalar(2)},
            {zero_points | DNNL_ARG_SRC, filled(plain({1}, Type::s32), {1})}};
  args = check(pd, {{DNNL_ARG_SRC, {2, 3, 4, 5}}, {DNNL_ARG_WEIGHTS, {1, 1, 1, 1}}},
               {{DNNL_ARG_DST, {73.0 / 4}}}, args);
  EXPECT_TRUE(pd.query_md(query::exec_arg_md, scales | DNNL_ARG_WEIGHTS).is_zero());
  EXPECT_EQ(dnnl_primitive_desc_query_s32(pd.get(), dnnl_query_num_of_inputs_s32, 0), 2);
  args[scales | DNNL_ARG_WEIGHTS] = scalar(1);
  EXPECT_EQ(status_of([&] { execute(matmul(pd), args); }), dnnl_invalid_arguments);
}

TEST(Attributes, ScaleOfSrcMultipliesTheResultOfSoftmaxAndNormalizations) {
  primitive_attr attr =
      with_post_ops([](post_ops& chain) { chain.append_binary(algorithm::binary_add, plain({1, 1})); });
  attr.set_scales_mask(DNNL_ARG_SRC, 0);
  const Args args{{scales | DNNL_ARG_SRC, scalar(8)},
                  {DNNL_ARG_ATTR_MULTIPLE_POST_OP(0) | DNNL_ARG_SRC_1, scalar(1)}};
  const memory::desc x = plain({1, 2}, Type::s8);
  const auto none = normalization_flags::none;
  check(softmax_forward::primitive_desc(cpu(), inference, algorithm::softmax_accurate, x, x, 1, attr),
        {{DNNL_ARG_SRC, {3, 3}}}, {{DNNL_ARG_DST, {5, 5}}}, args);
  check(layer_normalization_forward::primitive_desc(cpu(), inference, x, x, 0, none, attr),
        {{DNNL_ARG_SRC, {1, 5}}}, {{DNNL_ARG_DST, {-7, 9}}}, args);
  check(group_normalization_forward::primitive_desc(cpu(), inference, x, x, 1, 0, none, attr),
        {{DNNL_ARG_SRC, {1, 5}}}, {{DNNL_ARG_DST, {-7, 9}}}, args);
}

// The masks are those that oneDNN 3.13 draws.
TEST(Attributes, DropoutComesBeforeThePostOpsWithOneDnnsMask) {
  const memory::desc x = plain({1, 14});
  for (const auto& [offset, mask] : {std::pair(0, Values{1, 1, 1, 1, 0, 0, 0, 0, 1, 1, 1, 1, 0, 0}),
                                     {5, {0, 0, 0, 0, 1, 1, 1, 0, 0, 0, 1, 1, 1, 1}}}) {
    Values dst;
    for (const double kept : mask) dst.push_back(kept * 6 + 1);
    for (const bool gives_mask : {true, false}) {
      primitive_attr attr =
          with_post_ops([](post_ops& chain) { chain.append_eltwise(algorithm::eltwise_linear, 1, 1); });
      attr.set_dropout(gives_mask ? any({1, 14}, Type::u8) : memory::desc(), Type::s64, true, false);
      const eltwise_forward::primitive_desc pd(cpu(), training, algorithm::eltwise_abs, x, x, attr);
      Tensors expected{{DNNL_ARG_DST, dst}};
      if (gives_mask) expected[DNNL_ARG_ATTR_DROPOUT_MASK] = mask;
      Args args = check(
          pd, {{DNNL_ARG_SRC, Values(14, -3)}}, expected,
          {{DNNL_ARG_ATTR_DROPOUT_PROBABILITY, scalar(0.5F)},
           {DNNL_ARG_ATTR_DROPOUT_SEED, filled(plain({1}, Type::s64), {-0x1p40 - 7})},
           {DNNL_ARG_ATTR_DROPOUT_OFFSET, filled(plain({1}, Type::s64), {static_cast<double>(offset)})}});
      args.erase(DNNL_ARG_ATTR_DROPOUT_SEED);
      EXPECT_EQ(status_of([&] { execute(primitive(pd), args); }), dnnl_invalid_arguments);
    }
  }
}

TEST(Attributes, ReorderIgnoresTheBitsOfAMaskBeyondItsRank) {
  primitive_attr attr;
  attr.set_scales_mask(DNNL_ARG_SRC, 0b110);
  check(reorder::primitive_desc(cpu(), plain({2, 2}), cpu(), plain({2, 2}, Type::s8), attr),
        {{DNNL_ARG_SRC, {1, 2, 3, 4}}}, {{DNNL_ARG_DST, {2, 20, 6, 40}}},
        {{scales | DNNL_ARG_SRC, filled(plain({2}), {2, 10})}});
}

TEST(Attributes, NoneIsSilentlyIgnored) {
  const std::function<void(primitive_attr&)> changes[] = {
      [](primitive_attr& attr) { attr.set_dropout({{2, 2}, Type::u8, Tag::ba}); },
      [](primitive_attr& attr) { attr.set_rounding_mode(DNNL_ARG_DST, rounding_mode::stochastic); },
      [](primitive_attr& attr) { attr.set_accumulation_mode(accumulation_mode::f16); },
      [](primitive_attr& attr) { attr.set_accumulation_mode(accumulation_mode::s32); },
      [](primitive_attr& attr) { attr.set_precomputed_reductions(DNNL_ARG_SRC, 3, {1, 2}); },
      [](primitive_attr& attr) {
        attr.set_scales(DNNL_ARG_DST, 3, {1, 2}, Type::f32, false, quantization_mode::dynamic_mx);
      },
      [](primitive_attr& attr) { attr.set_scales(DNNL_ARG_SRC, 0, {}, Type::e8m0); },
      [](primitive_attr& attr) { attr.set_scales_mask(DNNL_ARG_SRC_1, 0); },
      [](primitive_attr& attr) { attr.set_rnn_data_qparams(2, 0); },
      [](primitive_attr& attr) { attr.set_rnn_weights_qparams(0, {2}); },
      [](primitive_attr& attr) {
        attr = with_post_ops([](post_ops& chain) { chain.append_sum(1, 0, Type::s32); });
      },
      [](primitive_attr& attr) {
        attr =
            with_post_ops([](post_ops& chain) { chain.append_dw(Type::f32, Type::f32, Type::f32, 3, 1, 1); });
      }};
  const memory::desc x = plain({2, 2});
  for (const auto& change : changes) {
    primitive_attr attr;
    change(attr);
    EXPECT_EQ(status_of([&] { matmul::primitive_desc(cpu(), x, x, x, attr); }), dnnl_unimplemented)
        << &change - changes;
  }
}

TEST(Attributes, UserScratchpadIsAskedForAndChecked) {
  primitive_attr attr;
  attr.set_scratchpad_mode(scratchpad_mode::user);
  const memory::desc x = plain({2, 1, 1});
  const memory::desc w = plain({1, 1, 1, 1, 1});
  const vanilla_rnn_forward::primitive_desc pd(cpu(), inference, algorithm::eltwise_relu,
                                               rnn_direction::unidirectional_left2right, x, {}, w, w, {}, x,
                                               {}, 0.F, attr);
  EXPECT_GT(pd.scratchpad_desc().get_size(), 0);
  EXPECT_EQ(pd.query_s64(query::memory_consumption_s64), 0);
  Args args =
      check(pd, {{DNNL_ARG_SRC, {1, 2}}, {DNNL_ARG_WEIGHTS_LAYER, {1}}, {DNNL_ARG_WEIGHTS_ITER, {10}}},
            {{DNNL_ARG_DST, {1, 12}}});
  args[DNNL_ARG_SCRATCHPAD] = memory(plain({3}, Type::u8), cpu());
  EXPECT_EQ(status_of([&] { execute(primitive(pd), args); }), dnnl_invalid_arguments);
  args.erase(DNNL_ARG_SCRATCHPAD);
  EXPECT_EQ(status_of([&] { execute(primitive(pd), args); }), dnnl_invalid_arguments);
}

}  // namespace
}  // namespace drop_in
