// Inputs on which libraries of this kind have gone wrong, on every implementation.

#include <sys/mman.h>

#include <cmath>

#include "tests/dnnl/support.hpp"

namespace drop_in {
namespace {

constexpr double infinity = INFINITY;
constexpr auto direct = algorithm::convolution_direct;

void check_layer(const primitive_desc_base& pd, const Values& src, const Values& dst) {
  check(pd, {{DNNL_ARG_SRC, src}}, {{DNNL_ARG_DST, dst}});
}

void check_product(const primitive_desc_base& pd, const Values& src, const Values& weights,
                   const Values& dst) {
  check(pd, {{DNNL_ARG_SRC, src}, {DNNL_ARG_WEIGHTS, weights}}, {{DNNL_ARG_DST, dst}});
}

eltwise_forward::primitive_desc function(algorithm kind, memory::dim count) {
  return {cpu(), inference, kind, plain({count}), plain({count}), kind == algorithm::eltwise_clip ? 0.F : 1.F,
          1.F};
}

Values joined(Values first, const Values& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

TEST(HardCases, BytesDoNotSaturateOrPassThroughFloats) {
  check_product(
      matmul::primitive_desc(cpu(), plain({1, 2}, Type::u8), any({2, 1}, Type::s8), plain({1, 1}, Type::s32)),
      {255, 255}, {127, 127}, {64770});
  const auto convolution = [](const memory::dims& dims) {
    return convolution_forward::primitive_desc(cpu(), inference, direct, any(dims, Type::s8),
                                               any(dims, Type::s8), any({1, 1, 1, 1}, Type::s32), {1, 1},
                                               {0, 0}, {0, 0});
  };
  check_product(convolution({1, 3, 5, 5}), Values(75, 1), Values(75, 1), {75});
  check_product(convolution({1, 8192, 1, 1}), Values(8192, 50), joined({-87}, Values(8191, -128)),
                {-52426750});
}

TEST(HardCases, NanStaysInItsRow) {
  check_product(
      matmul::primitive_desc(cpu(), plain({3, 33}, Type::bf16), any({33, 1}, Type::bf16), plain({3, 1})),
      joined(Values(33, 1), Values(66, NAN)), Values(33, 1), {33, NAN, NAN});
}

TEST(HardCases, NanGoesThroughFunctionsAloneOrFused) {
  const memory::desc x = plain({1, 1});
  for (const algorithm kind :
       {algorithm::eltwise_relu, algorithm::eltwise_clip, algorithm::eltwise_elu, algorithm::eltwise_exp}) {
    check_layer(function(kind, 1), {NAN}, {NAN});
    const primitive_attr fused = with_post_ops([&](post_ops& chain) { chain.append_eltwise(kind, 0, 1); });
    check_product(matmul::primitive_desc(cpu(), x, x, x, fused), {NAN}, {1}, {NAN});
  }
  for (const algorithm kind : {algorithm::binary_min, algorithm::binary_max}) {
    check(binary::primitive_desc(cpu(), kind, plain({2}), plain({2}), plain({2})),
          {{DNNL_ARG_SRC_0, {NAN, 1}}, {DNNL_ARG_SRC_1, {1, NAN}}}, {{DNNL_ARG_DST, {NAN, NAN}}});
  }
}

TEST(HardCases, MaximumKeepsNanAndMinusInfinity) {
  const Values src{1, NAN, NAN, 1, -infinity, -infinity};
  check_layer(pooling_forward::primitive_desc(cpu(), inference, algorithm::pooling_max, plain({1, 3, 2}),
                                              plain({1, 3, 1}), {1}, {2}, {0}, {0}, {0}),
              src, {NAN, NAN, -infinity});
  check_layer(reduction::primitive_desc(cpu(), algorithm::reduction_max, plain({3, 2}), plain({3, 1}), 0, 0),
              src, {NAN, NAN, -infinity});
}

TEST(HardCases, FunctionsHoldAtTheEndsOfTheirRange) {
  for (const algorithm kind :
       {algorithm::eltwise_gelu_erf, algorithm::eltwise_gelu_tanh, algorithm::eltwise_soft_relu})
    check_layer(function(kind, 4), {infinity, 5e30F, 75, 100}, {infinity, 5e30F, 75, 100});
  for (const auto& [kind, x, y] : {std::tuple(algorithm::eltwise_exp, -87.F, std::exp(-87.0)),
                                   {algorithm::eltwise_exp, 88.7F, std::exp(double{88.7F})},
                                   {algorithm::eltwise_log, 1e-40F, std::log(double{1e-40F})}}) {
    const Args args = check(function(kind, 1), {{DNNL_ARG_SRC, {x}}, {DNNL_ARG_DST, {0}}}, {});
    EXPECT_NEAR(values_of(args.at(DNNL_ARG_DST))[0] / y, 1, 1e-6) << x;
  }
}

TEST(HardCases, SoftmaxAndNormalizationSurviveExtremeRows) {
  const memory::desc rows = plain({3, 2});
  check_layer(softmax_forward::primitive_desc(cpu(), inference, algorithm::softmax_accurate, rows, rows, 1),
              {-1e30, -1e30, 1, NAN, -infinity, -infinity}, {0.5, 0.5, NAN, NAN, NAN, NAN});
  const auto normalization = [](memory::dim size) {
    return layer_normalization_forward::primitive_desc(cpu(), inference, plain({1, size}), plain({1, size}),
                                                       1e-9F, normalization_flags::none);
  };
  check_layer(normalization(4), {40000, 40001, 40002, 40003}, {-1.341641, -0.447214, 0.447214, 1.341641});
  check_layer(normalization(256), Values(256, 1234), Values(256, 0));
}

TEST(HardCases, ALongSumDoesNotDrift) {
  constexpr memory::dim count = 1 << 22;
  check_layer(reduction::primitive_desc(cpu(), algorithm::reduction_mean, plain({count}), plain({1}), 0, 0),
              Values(count, 1.1), {1.1});
}

TEST(HardCases, ConversionsRoundToEvenAndSaturate) {
  for (const auto& [type, x, y] :
       {std::tuple(Type::s32, 3e9, 2147483647.0), {Type::s8, 2.5, 2}, {Type::f16, 65520, infinity}})
    check_layer(reorder::primitive_desc(cpu(), plain({1}), cpu(), plain({1}, type)), {x}, {y});
}

TEST(HardCases, DimensionsMayBeEmpty) {
  check_product(matmul::primitive_desc(cpu(), plain({16, 0}), plain({0, 16}), plain({16, 16})), {}, {},
                Values(256, 0));
  const memory::desc weights = plain({4, 3});
  const auto null = [](const memory::dims& dims) { return memory(plain(dims), cpu(), nullptr); };
  check(matmul::primitive_desc(cpu(), plain({0, 4}), weights, plain({0, 3})),
        {{DNNL_ARG_WEIGHTS, Values(12, 1)}}, {},
        {{DNNL_ARG_SRC, null({0, 4})}, {DNNL_ARG_DST, null({0, 3})}});
  const Values image = joined(Values(4 * 169, 1), Values(169, 2));
  check(
      concat::primitive_desc(cpu(), 1, {plain({3, 4, 13, 13}), plain({3, 0, 13, 13}), plain({3, 1, 13, 13})}),
      {{DNNL_ARG_MULTIPLE_SRC, Values(12 * 169, 1)},
       {DNNL_ARG_MULTIPLE_SRC + 1, {}},
       {DNNL_ARG_MULTIPLE_SRC + 2, Values(3 * 169, 2)}},
      {{DNNL_ARG_DST, joined(image, joined(image, image))}});
}

TEST(HardCases, WindowsMayLieInThePadding) {
  // The one column lies between the windows, whose stride is 2.
  check(convolution_forward::primitive_desc(cpu(), inference, direct, any({100, 64, 1, 1}),
                                            any({1, 64, 125, 1}), any({1}), any({100, 1, 2, 64}), {2, 2},
                                            {63, 63}, {63, 63}),
        {{DNNL_ARG_SRC, Values(6400, 1)}, {DNNL_ARG_WEIGHTS, Values(8000, 1)}, {DNNL_ARG_BIAS, {7}}},
        {{DNNL_ARG_DST, Values(12800, 7)}});
  check_layer(pooling_forward::primitive_desc(cpu(), inference, algorithm::pooling_avg_exclude_padding,
                                              plain({1, 1, 3}), plain({1, 1, 2}), {2}, {2}, {0}, {0}, {1}),
              {1, 2, 3}, {1.5, 3});
}

TEST(HardCases, GroupsStayApart) {
  check_product(
      convolution_forward::primitive_desc(cpu(), inference, direct, any({1, 4, 1, 1}), any({2, 8, 2, 1, 1}),
                                          any({1, 16, 1, 1}), {1, 1}, {0, 0}, {0, 0}),
      {0, 0, 0, 1}, Values(32, 1), joined(Values(8, 0), Values(8, 1)));
}

TEST(HardCases, OnlyAWindowOfTheParentChanges) {
  const memory::desc rows = plain({3, 21});
  const memory::desc window = plain({8, 21}).submemory_desc({3, 21}, {2, 0});
  const auto expect_ones = [&](const primitive_desc_base& pd, const Tensors& inputs) {
    const memory parent = filled(plain({8, 21}), Values(168, 9));
    check(pd, inputs, {}, {{DNNL_ARG_DST, {window, cpu(), parent.get_data_handle()}}});
    EXPECT_EQ(values_of(parent), joined(Values(42, 9), joined(Values(63, 1), Values(63, 9))));
  };
  expect_ones(matmul::primitive_desc(cpu(), plain({3, 1}), plain({1, 21}), window),
              {{DNNL_ARG_SRC, Values(3, 1)}, {DNNL_ARG_WEIGHTS, Values(21, 1)}});
  expect_ones(binary::primitive_desc(cpu(), algorithm::binary_add, rows, rows, window),
              {{DNNL_ARG_SRC_0, Values(63, 3)}, {DNNL_ARG_SRC_1, Values(63, -2)}});
  expect_ones(eltwise_forward::primitive_desc(cpu(), inference, algorithm::eltwise_abs, rows, window),
              {{DNNL_ARG_SRC, Values(63, -1)}});
}

TEST(HardCases, ThePaddingOfABlockStaysZero) {
  const memory::desc blocked({1, 5, 1, 1}, Type::f32, Tag::nChw16c);
  const primitive_attr plus_seven =
      with_post_ops([](post_ops& chain) { chain.append_eltwise(algorithm::eltwise_linear, 1, 7); });
  const Args args =
      check(binary::primitive_desc(cpu(), algorithm::binary_add, blocked, blocked, blocked, plus_seven),
            {{DNNL_ARG_SRC_0, Values(5, 0)}, {DNNL_ARG_SRC_1, Values(5, 0)}}, {{DNNL_ARG_DST, Values(5, 7)}});
  const float* stored = args.at(DNNL_ARG_DST).map_data<float>();
  EXPECT_EQ(Values(stored + 5, stored + 16), Values(11, 0));
}

TEST(HardCases, ElementsMayLieBeyondFourGibibytes) {
  const memory::desc far({2, 2}, Type::f32, {(memory::dim{1} << 31) + 5, 1});
  const auto unmap = [&](void* pages) { munmap(pages, far.get_size()); };
  const auto sparse = [&] {
    void* pages = mmap(nullptr, far.get_size(), PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return std::unique_ptr<void, decltype(unmap)>(pages, unmap);
  };
  const std::array pages{sparse(), sparse()};
  for (const auto& each : pages) ASSERT_NE(each.get(), MAP_FAILED);
  const memory src(far, cpu(), pages[0].get());
  const memory given = filled(plain({2, 2}), {1, 2, 3, 4});
  execute(reorder(given, src), {{DNNL_ARG_FROM, given}, {DNNL_ARG_TO, src}});
  EXPECT_EQ(static_cast<const float*>(pages[0].get())[far.get_strides()[0] + 1], 4);
  const Args args{{DNNL_ARG_SRC, src}, {DNNL_ARG_WEIGHTS, src}, {DNNL_ARG_DST, {far, cpu(), pages[1].get()}}};
  check(matmul::primitive_desc(cpu(), far, far, far), {}, {{DNNL_ARG_DST, {7, 10, 15, 22}}}, args);
  check(eltwise_forward::primitive_desc(cpu(), inference, algorithm::eltwise_square, far, far), {},
        {{DNNL_ARG_DST, {1, 4, 9, 16}}}, args);
}

TEST(HardCases, ImpossibleShapesAreInvalid) {
  constexpr memory::dim huge = memory::dim{1} << 40;
  const auto convolution = [](memory::dim inputs, memory::dim stride) {
    convolution_forward::primitive_desc(cpu(), inference, direct, any({1, 4, 3, 3}), any({2, inputs, 1, 1}),
                                        any({1, 2, 3, 3}), {stride, stride}, {0, 0}, {0, 0});
  };
  EXPECT_EQ(status_of([] { plain({huge, huge}); }), dnnl_invalid_arguments);
  EXPECT_EQ(status_of([] { plain({2, -3}); }), dnnl_invalid_arguments);
  EXPECT_EQ(status_of([&] { convolution(4, 0); }), dnnl_invalid_arguments);
  EXPECT_EQ(status_of([&] { convolution(5, 1); }), dnnl_invalid_arguments);
  EXPECT_EQ(status_of([&] { convolution(4, 1); }), dnnl_success);
}

TEST(HardCases, RequestsThatDifferInOneFieldShareNoCode) {
  const memory::desc x = plain({2, 2});
  const Values src{1, 2, 3, 4};
  const auto linear = [&](float alpha, float beta) {
    return eltwise_forward::primitive_desc(cpu(), inference, algorithm::eltwise_linear, x, x, alpha, beta);
  };
  check_layer(linear(1, 0), src, src);
  check_layer(linear(2, 0), src, {2, 4, 6, 8});
  check_layer(linear(1, 2), src, {3, 4, 5, 6});
  for (const memory::desc& weights : {x, plain({2, 2}, Type::bf16), memory::desc({2, 2}, Type::f32, Tag::ba)})
    check_product(matmul::primitive_desc(cpu(), x, weights, x), src, src, {7, 10, 15, 22});
}

}  // namespace
}  // namespace drop_in
