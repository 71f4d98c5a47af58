// Each kind of primitive on an example small enough to work out, where oneDNN's parameters differ from ours.

#include <cmath>

#include "tests/dnnl/support.hpp"

namespace drop_in {
namespace {

TEST(Primitives, ConvolutionCountsDilationFromZeroInEveryPass) {
  const memory::desc x = any({1, 1, 5});
  const memory::desc w = any({1, 1, 2});
  const memory::desc y = any({1, 1, 2});
  const convolution_forward::primitive_desc forward(cpu(), training, algorithm::convolution_auto, x, w,
                                                    any({1}), y, {2}, {1}, {1}, memory::dims{0});
  const Tensors inputs{
      {DNNL_ARG_SRC, {1, 2, 3, 4, 5}}, {DNNL_ARG_WEIGHTS, {10, 100}}, {DNNL_ARG_BIAS, {0.5}}};
  check(forward, inputs, {{DNNL_ARG_DST, {200.5, 420.5}}});
  EXPECT_EQ(forward.get_algorithm(), algorithm::convolution_direct);
  EXPECT_EQ(forward.get_dilations(), memory::dims{1});
  EXPECT_EQ(forward.get_padding_r(), memory::dims{0});
  EXPECT_EQ(forward.bias_desc(), plain({1}));
  const auto direct = algorithm::convolution_direct;
  check(convolution_backward_data::primitive_desc(cpu(), direct, x, w, y, {2}, {1}, {1}, {0}, forward),
        {{DNNL_ARG_DIFF_DST, {1, 2}}, {DNNL_ARG_WEIGHTS, {10, 100}}},
        {{DNNL_ARG_DIFF_SRC, {0, 120, 0, 200, 0}}});
  check(convolution_backward_weights::primitive_desc(cpu(), direct, x, w, any({1}), y, {2}, {1}, {1}, {0},
                                                     forward),
        {{DNNL_ARG_DIFF_DST, {1, 2}}, {DNNL_ARG_SRC, {1, 2, 3, 4, 5}}},
        {{DNNL_ARG_DIFF_WEIGHTS, {4, 10}}, {DNNL_ARG_DIFF_BIAS, {3}}});
}

TEST(Primitives, DeconvolutionMayHaveADstThatRoundsDownToItsSrc) {
  check(deconvolution_forward::primitive_desc(cpu(), inference, algorithm::deconvolution_direct,
                                              any({1, 1, 2}), any({1, 1, 2}), any({1, 1, 5}), {2}, {0}, {0}),
        {{DNNL_ARG_SRC, {1, 2}}, {DNNL_ARG_WEIGHTS, {10, 100}}}, {{DNNL_ARG_DST, {10, 100, 20, 200, 0}}});
}

TEST(Primitives, InnerProductRunsEveryPass) {
  const inner_product_forward::primitive_desc forward(cpu(), training, any({1, 2}), any({1, 2}), any({1, 1}));
  check(forward, {{DNNL_ARG_SRC, {1, 2}}, {DNNL_ARG_WEIGHTS, {10, 100}}}, {{DNNL_ARG_DST, {210}}});
  check(inner_product_backward_data::primitive_desc(cpu(), any({1, 2}), any({1, 2}), any({1, 1}), forward),
        {{DNNL_ARG_DIFF_DST, {2}}, {DNNL_ARG_WEIGHTS, {10, 100}}}, {{DNNL_ARG_DIFF_SRC, {20, 200}}});
  check(inner_product_backward_weights::primitive_desc(cpu(), any({1, 2}), any({1, 2}), any({1, 1}), forward),
        {{DNNL_ARG_DIFF_DST, {2}}, {DNNL_ARG_SRC, {1, 2}}}, {{DNNL_ARG_DIFF_WEIGHTS, {2, 4}}});
}

TEST(Primitives, EltwiseGradientReadsSrcOrDstAsItsAlgorithmSays) {
  const memory::desc x = plain({3});
  for (const auto& [kind, data, slopes] :
       {std::tuple(algorithm::eltwise_clip, DNNL_ARG_SRC, Values{0, 1, 1}),
        {algorithm::eltwise_clip_v2, DNNL_ARG_SRC, {0, 1, 0}},
        {algorithm::eltwise_clip_v2_use_dst_for_bwd, DNNL_ARG_DST, {0, 1, 0}},
        {algorithm::eltwise_tanh_use_dst_for_bwd, DNNL_ARG_DST, {1, 0.75, 0}}}) {
    const eltwise_forward::primitive_desc forward(cpu(), training, kind, x, x, 0.F, 1.F);
    check(eltwise_backward::primitive_desc(cpu(), kind, x, x, x, 0.F, 1.F, forward),
          {{data, {0, 0.5, 1}}, {DNNL_ARG_DIFF_DST, {1, 1, 1}}}, {{DNNL_ARG_DIFF_SRC, slopes}});
  }
}

TEST(Primitives, NanAndWideIntegersPassUnharmed) {
  for (const auto& [type, src, dst] :
       {std::tuple(Type::f32, Values{NAN, -1}, Values{NAN, 0}), {Type::s32, {16777217, -1}, {16777217, 0}}}) {
    const memory::desc x = plain({2}, type);
    check(eltwise_forward::primitive_desc(cpu(), inference, algorithm::eltwise_relu, x, x, 0.F),
          {{DNNL_ARG_SRC, src}}, {{DNNL_ARG_DST, dst}});
  }
  check(matmul::primitive_desc(cpu(), plain({1, 600}, Type::u8), any({600, 1}, Type::s8),
                               plain({1, 1}, Type::s32)),
        {{DNNL_ARG_SRC, Values(600, 255)}, {DNNL_ARG_WEIGHTS, Values(600, 127)}},
        {{DNNL_ARG_DST, {600 * 255 * 127}}});
}

TEST(Primitives, SoftmaxPreluAndLrnRunBothWays) {
  const memory::desc x = plain({1, 2});
  const softmax_forward::primitive_desc softmax(cpu(), training, algorithm::softmax_log, x, any({1, 2}), 1);
  const double half = std::log(0.5);
  check(softmax, {{DNNL_ARG_SRC, {3, 3}}}, {{DNNL_ARG_DST, {half, half}}});
  check(softmax_backward::primitive_desc(cpu(), algorithm::softmax_log, x, x, x, 1, softmax),
        {{DNNL_ARG_DST, {half, half}}, {DNNL_ARG_DIFF_DST, {1, 3}}}, {{DNNL_ARG_DIFF_SRC, {-1, 1}}});

  const prelu_forward::primitive_desc prelu(cpu(), training, x, any({1, 1}), x);
  check(prelu, {{DNNL_ARG_SRC, {-2, 3}}, {DNNL_ARG_WEIGHTS, {0.5}}}, {{DNNL_ARG_DST, {-1, 3}}});
  check(prelu_backward::primitive_desc(cpu(), x, any({1, 1}), x, any({1, 1}), x, prelu),
        {{DNNL_ARG_SRC, {-2, 3}}, {DNNL_ARG_WEIGHTS, {0.5}}, {DNNL_ARG_DIFF_DST, {4, 5}}},
        {{DNNL_ARG_DIFF_SRC, {2, 5}}, {DNNL_ARG_DIFF_WEIGHTS, {-8}}});

  // x / (1 + x^2)
  const lrn_forward::primitive_desc lrn(cpu(), training, algorithm::lrn_across_channels, x, x, 1, 1, 1, 1);
  check(lrn, {{DNNL_ARG_SRC, {1, 2}}}, {{DNNL_ARG_DST, {0.5, 0.4}}});
  check(lrn_backward::primitive_desc(cpu(), algorithm::lrn_across_channels, x, x, x, 1, 1, 1, 1, lrn),
        {{DNNL_ARG_SRC, {1, 2}}, {DNNL_ARG_DIFF_DST, {1, 1}}}, {{DNNL_ARG_DIFF_SRC, {0, -0.12}}});
}

TEST(Primitives, PoolingPassesItsWorkspaceOn) {
  const memory::desc x = plain({1, 1, 4});
  const memory::desc y = any({1, 1, 2});
  const pooling_forward::primitive_desc forward(cpu(), training, algorithm::pooling_max, x, y, {1}, {2}, {1},
                                                {0}, {0});
  const Args done = check(forward, {{DNNL_ARG_SRC, {5, 1, 2, 7}}}, {{DNNL_ARG_DST, {5, 7}}});
  EXPECT_EQ(forward.get_kernel(), memory::dims{2});
  check(
      pooling_backward::primitive_desc(cpu(), algorithm::pooling_max, x, y, {1}, {2}, {1}, {0}, {0}, forward),
      {{DNNL_ARG_DIFF_DST, {1, 2}}}, {{DNNL_ARG_DIFF_SRC, {1, 0, 0, 2}}},
      {{DNNL_ARG_WORKSPACE, done.at(DNNL_ARG_WORKSPACE)}});
  // Another algorithm's hint has no workspace to give, but may serve a pass that needs none.
  const auto average = algorithm::pooling_avg_include_padding;
  const pooling_forward::primitive_desc other(cpu(), training, average, x, y, {1}, {2}, {1}, {0}, {0});
  EXPECT_NE(status_of([&] {
              pooling_backward::primitive_desc(cpu(), algorithm::pooling_max, x, y, {1}, {2}, {1}, {0}, {0},
                                               other);
            }),
            dnnl_success);
  check(pooling_backward::primitive_desc(cpu(), average, x, y, {1}, {2}, {1}, {0}, {0}, forward),
        {{DNNL_ARG_DIFF_DST, {2, 4}}}, {{DNNL_ARG_DIFF_SRC, {1, 2, 1, 2}}});
}

TEST(Primitives, ShuffleTakesTheSizeOfAGroupAndResamplingFactors) {
  const memory::desc x = plain({1, 6});
  const shuffle_forward::primitive_desc shuffle(cpu(), training, x, x, 1, 2);
  check(shuffle, {{DNNL_ARG_SRC, {0, 1, 2, 3, 4, 5}}}, {{DNNL_ARG_DST, {0, 2, 4, 1, 3, 5}}});
  check(shuffle_backward::primitive_desc(cpu(), x, x, 1, 2, shuffle),
        {{DNNL_ARG_DIFF_DST, {0, 2, 4, 1, 3, 5}}}, {{DNNL_ARG_DIFF_SRC, {0, 1, 2, 3, 4, 5}}});

  const resampling_forward::primitive_desc resampling(cpu(), training, algorithm::resampling_linear,
                                                      std::vector{2.F}, plain({1, 1, 2}));
  check(resampling, {{DNNL_ARG_SRC, {0, 4}}}, {{DNNL_ARG_DST, {0, 1, 3, 4}}});
  EXPECT_EQ(resampling.get_factors(), std::vector{2.F});
  check(resampling_backward::primitive_desc(cpu(), algorithm::resampling_linear, plain({1, 1, 2}),
                                            plain({1, 1, 4}), resampling),
        {{DNNL_ARG_DIFF_DST, {1, 4, 0, 0}}}, {{DNNL_ARG_DIFF_SRC, {4, 1}}});
}

TEST(Primitives, NormalizationsNameTheirStatisticsAndParameters) {
  using Flags = normalization_flags;
  const Flags both = Flags::use_scale | Flags::use_shift;
  const memory::desc column = plain({2, 1});
  const Tensors inputs{{DNNL_ARG_SRC, {1, 5}}, {DNNL_ARG_SCALE, {3}}, {DNNL_ARG_SHIFT, {1}}};
  const batch_normalization_forward::primitive_desc batch(cpu(), training, column, column, 0,
                                                          both | Flags::fuse_norm_relu);
  Args done = check(batch, inputs, {{DNNL_ARG_DST, {0, 4}}, {DNNL_ARG_MEAN, {3}}, {DNNL_ARG_VARIANCE, {4}}});
  EXPECT_EQ(batch.mean_desc(), plain({1}));
  EXPECT_EQ(batch.weights_desc(), plain({1}));
  EXPECT_TRUE(batch.query_md(query::src_md, 1).is_zero());
  const batch_normalization_backward::primitive_desc back(cpu(), prop_kind::backward, column, column, column,
                                                          0, both | Flags::fuse_norm_relu, batch);
  check(back, {{DNNL_ARG_DIFF_DST, {7, 2}}},
        {{DNNL_ARG_DIFF_SRC, {0, 0}}, {DNNL_ARG_DIFF_SCALE, {2}}, {DNNL_ARG_DIFF_SHIFT, {2}}}, done);
  EXPECT_EQ(back.variance_desc(), plain({1}));

  const memory::desc image = plain({1, 1, 2});
  const group_normalization_forward::primitive_desc group(cpu(), training, image, image, 1, 0, both);
  done = check(group, inputs, {{DNNL_ARG_DST, {-2, 4}}, {DNNL_ARG_MEAN, {3}}, {DNNL_ARG_VARIANCE, {4}}});
  check(group_normalization_backward::primitive_desc(cpu(), prop_kind::backward, image, image, image, 1, 0,
                                                     both, group),
        {{DNNL_ARG_DIFF_DST, {7, 2}}},
        {{DNNL_ARG_DIFF_SRC, {0, 0}}, {DNNL_ARG_DIFF_SCALE, {-5}}, {DNNL_ARG_DIFF_SHIFT, {9}}}, done);
}

TEST(Primitives, AnAutomaticConvolutionNamesItsAlgorithmAndItsWeights) {
  const memory::desc x({1, 64, 16, 16}, Type::f32, Tag::nhwc);
  convolution_forward::primitive_desc pd(cpu(), training, algorithm::convolution_auto, x, any({64, 64, 3, 3}),
                                         x, {1, 1}, {1, 1}, {1, 1});
  for (int i = 0; i < 4; ++i, pd.next_impl()) {
    const bool transforms = std::string_view(pd.impl_info_str()).starts_with("x64:winograd");
    EXPECT_EQ(pd.get_algorithm(),
              transforms ? algorithm::convolution_winograd : algorithm::convolution_direct);
    EXPECT_EQ(pd.weights_desc().get_format_kind() == memory::format_kind::opaque, transforms);
    const memory dst(x, cpu());
    execute(primitive(pd), {{DNNL_ARG_SRC, filled(x, Values(16384, 1))},
                            {DNNL_ARG_WEIGHTS, filled(pd.weights_desc(), Values(36864, 1))},
                            {DNNL_ARG_DST, dst}});
    EXPECT_NEAR(values_of(dst)[17], 576, 0.01);
  }
}

TEST(Primitives, StatisticsOfALayerFollowTheOrderOfSrc) {
  const memory::desc x({3, 4, 8}, Type::f32, Tag::bac);
  const auto none = normalization_flags::none;
  const memory::desc turned({3, 4}, Type::f32, Tag::ba);
  EXPECT_EQ(layer_normalization_forward::primitive_desc(cpu(), training, x, x, 0, none).mean_desc(), turned);
  EXPECT_EQ(
      layer_normalization_forward::primitive_desc(cpu(), training, x, x, any({3, 4}), 0, none).mean_desc(),
      turned);
  EXPECT_EQ(
      layer_normalization_forward::primitive_desc(cpu(), training, x, x, plain({3, 4}), 0, none).mean_desc(),
      plain({3, 4}));
}

// y = x / r with r^2 the mean of x^2, so dy_0 / dx = (1, 0) / r - x_0 x / 2 r^3.
TEST(Primitives, RmsNormalizationHasItsTrueGradient) {
  const memory::desc x = plain({1, 2});
  const layer_normalization_forward::primitive_desc forward(cpu(), training, x, x, 0,
                                                            normalization_flags::rms_norm);
  const Args done =
      check(forward, {{DNNL_ARG_SRC, {1, 7}}}, {{DNNL_ARG_DST, {0.2, 1.4}}, {DNNL_ARG_VARIANCE, {25}}});
  EXPECT_EQ(forward.mean_desc(), plain({1}));
  check(layer_normalization_backward::primitive_desc(cpu(), prop_kind::backward_data, x, x, x, 0,
                                                     normalization_flags::rms_norm, forward),
        {{DNNL_ARG_DIFF_DST, {1, 0}}}, {{DNNL_ARG_DIFF_SRC, {0.2 - 1.0 / 250, -7.0 / 250}}}, done);
}

TEST(Primitives, ConcatAndSumDeriveTheirDst) {
  const int first = DNNL_ARG_MULTIPLE_SRC;
  const concat::primitive_desc joined(cpu(), 1, {plain({1, 2}), plain({1, 0}), plain({1, 1})});
  check(joined, {{first, {1, 2}}, {first + 2, {3}}}, {{DNNL_ARG_DST, {1, 2, 3}}});
  EXPECT_EQ(joined.src_desc(2), plain({1, 1}));
  EXPECT_EQ(dnnl_primitive_desc_query_s32(joined.get(), dnnl_query_num_of_inputs_s32, 0), 3);
  check(sum::primitive_desc(cpu(), {2.F, -1.F}, {plain({2}), plain({2}, Type::s8)}),
        {{first, {1, 2}}, {first + 1, {3, 1}}}, {{DNNL_ARG_DST, {-1, 3}}});
  EXPECT_EQ(status_of([] { concat::primitive_desc(cpu(), 0, std::vector(257, plain({1}))); }),
            dnnl_unimplemented);
}

TEST(Primitives, BinarySelectsAndReductionTakesNorms) {
  const memory::desc x = plain({1, 2});
  check(binary::primitive_desc(cpu(), algorithm::binary_select, x, plain({1, 1}), plain({1, 2}, Type::s8), x),
        {{DNNL_ARG_SRC_0, {1, 2}}, {DNNL_ARG_SRC_1, {9}}, {DNNL_ARG_SRC_2, {1, 0}}},
        {{DNNL_ARG_DST, {1, 9}}});
  check(reduction::primitive_desc(cpu(), algorithm::reduction_norm_lp_sum, x, any({1, 1}), 2, 11),
        {{DNNL_ARG_SRC, {3, 4}}}, {{DNNL_ARG_DST, {6}}});
}

TEST(Primitives, DescriptorNamesOurImplementationsInTurn) {
  matmul::primitive_desc pd(cpu(), plain({8, 8}), plain({8, 8}), plain({8, 8}));
  EXPECT_EQ(pd.get_kind(), primitive::kind::matmul);
  EXPECT_EQ(pd.get_prop_kind(), prop_kind::undef);
  EXPECT_TRUE(pd.bias_desc().is_zero());
  double seconds = 0;
  ASSERT_EQ(dnnl_primitive_desc_query(pd.get(), dnnl_query_time_estimate_f64, 0, &seconds), dnnl_success);
  EXPECT_GT(seconds, 0);
  EXPECT_STRNE(pd.impl_info_str(), "ref:interpreter");
  while (pd.next_impl()) {
  }
  EXPECT_STREQ(pd.impl_info_str(), "ref:interpreter");
}

TEST(Primitives, WrongShapesAreInvalidAndWhatWeLackIsUnimplemented) {
  const auto product = [](const memory::desc& src) {
    return status_of([&] { matmul::primitive_desc(cpu(), src, plain({2, 2}), plain({2, 2})); });
  };
  EXPECT_EQ(product(plain({2, 3})), dnnl_invalid_arguments);
  EXPECT_EQ(product(plain({2, 2}, Type::s32)), dnnl_unimplemented);
  EXPECT_EQ(product(plain({2, 2}, Type::f8_e4m3)), dnnl_unimplemented);
  const memory::desc open = plain({runtime});
  EXPECT_EQ(status_of([&] {
              eltwise_forward::primitive_desc(cpu(), inference, algorithm::eltwise_abs, open, open);
            }),
            dnnl_unimplemented);
  EXPECT_EQ(status_of([] { memory::desc::csr({2, 2}, Type::f32, 1, Type::s32, Type::s32); }),
            dnnl_unimplemented);
  EXPECT_EQ(status_of([] { engine(engine::kind::gpu, 0); }), dnnl_unimplemented);
  EXPECT_EQ(engine::get_count(engine::kind::gpu), 0);
}

}  // namespace
}  // namespace drop_in
