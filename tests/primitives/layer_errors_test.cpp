#include <climits>

#include "tests/support/refusals.hpp"
#include "tests/support/samples.hpp"
#include "tests/support/shapes.hpp"

namespace primjit::test {
namespace {

const Dims dims{2, 6, 5, 7};
const MemoryDesc x = tensor(dims);
const MemoryDesc other = tensor({2, 6, 5, 8});

// With `change` made to the output of its forward pass.
Operation with_dst(Operation operation, MemoryDesc (*change)(const MemoryDesc&)) {
  std::visit(
      [&](auto& op) {
        if constexpr (requires { op.dst; }) op.dst = change(op.dst);
      },
      operation);
  return operation;
}

TEST(LayerErrors, EveryOperationNamesABadDestination) {
  for (const Operation& operation : operations_on(dims, tagged("nchw"))) {
    const std::string kind(to_string(kind_of({operation})));
    SCOPED_TRACE(kind);
    const auto longer = [](const MemoryDesc& dst) {
      Dims more = dst.dims();
      more[0] = 97;
      return tensor(more);
    };
    const auto overlapping = [](const MemoryDesc& dst) {
      return MemoryDesc::strided(dst.dims(), f32, Dims::filled(dst.rank(), 0));
    };
    EXPECT_TRUE(is_refused(with_dst(operation, longer), {kind.c_str(), "dst", "97x"}));
    EXPECT_TRUE(is_refused(with_dst(operation, overlapping), {"dst", "overlap"}));
    EXPECT_TRUE(is_refused(with_dst(operation, [](const MemoryDesc&) { return MemoryDesc(); }), {"dst"}));
  }
}

TEST(LayerErrors, EveryDefaultOperationIsRefused) {
  for (const Operation& operation : std::initializer_list<Operation>{
           Deconvolution{}, Eltwise{}, Softmax{}, Pooling{}, Lrn{}, BatchNormalization{},
           LayerNormalization{}, GroupNormalization{}, Shuffle{}, Prelu{}, Resampling{}, Binary{},
           Reduction{}, Concat{}, Sum{}}) {
    EXPECT_TRUE(is_refused(operation, {to_string(kind_of({operation})).data()}));
  }
}

TEST(LayerErrors, EveryLayerNamesADirectionThatItLacks) {
  for (const Operation& operation : operations_on(dims, tagged("nchw"))) {
    if (passes_of(operation).size() == 1) continue;
    const Direction lacking =
        is_contraction(kind_of({operation})) ? Direction::backward : Direction::backward_weights;
    EXPECT_TRUE(is_refused(with_direction(operation, lacking), {to_string(lacking).data()}));
    EXPECT_TRUE(is_refused(with_direction(operation, static_cast<Direction>(77)), {"77"}));
    EXPECT_TRUE(is_refused(passes_of(operation).back(), {.post_ops = {relu()}}, {"post-op"}));
  }
}

TEST(LayerErrors, NamesATypeThatIsNotTaken) {
  EXPECT_TRUE(is_refused(Softmax{{dims, u32}, x}, {"src", "u32"}));
  EXPECT_TRUE(is_refused(Eltwise{x, {dims, boolean}}, {"dst", "bool"}));
  EXPECT_TRUE(
      is_refused(Eltwise{.src = {dims, s8}, .dst = x, .direction = Direction::backward}, {"src", "s8"}));
  EXPECT_TRUE(is_refused(changed(matmul(7, 5, 19), &Matmul::src, {{7, 5}, s4}), {"src", "s4"}));
  EXPECT_TRUE(is_refused(Gemm{.m = 2, .n = 2, .k = 2, .type = s64}, {"s64"}));
}

TEST(LayerErrors, NamesAGradientOfAnotherShape) {
  EXPECT_TRUE(
      is_refused(Softmax{x, x, 1, false, Direction::backward, other}, {"diff_src", "2x6x5x8", "2x6x5x7"}));
  EXPECT_TRUE(is_refused(Softmax{x, x, 1, false, Direction::backward, x, other}, {"diff_dst", "2x6x5x8"}));
  InnerProduct product = inner_product({3, 8}, 19);
  product.direction = Direction::backward_weights;
  EXPECT_TRUE(
      is_refused(changed(product, &InnerProduct::diff_weights, tensor({8, 19})), {"diff_weights", "8x19"}));
  EXPECT_TRUE(is_refused(changed(product, &InnerProduct::diff_bias, tensor({18})), {"diff_bias", "18"}));
}

TEST(LayerErrors, NamesAnAxisOutOfRange) {
  for (const int axis : {4, -5, INT_MIN}) {
    const std::string value = std::to_string(axis);
    EXPECT_TRUE(is_refused(Softmax{x, x, axis}, {"axis", value.c_str()}));
    EXPECT_TRUE(is_refused(Shuffle{x, x, axis}, {"axis", value.c_str()}));
    EXPECT_TRUE(is_refused(Concat{{x}, x, axis}, {"axis", value.c_str()}));
  }
}

TEST(LayerErrors, NamesAnUnknownAlgorithm) {
  EXPECT_TRUE(is_refused(Eltwise{x, x, static_cast<EltwiseAlgorithm>(77)}, {"77"}));
  EXPECT_TRUE(is_refused(Pooling{x, x, static_cast<PoolingAlgorithm>(77), {1, 1}}, {"77"}));
  EXPECT_TRUE(is_refused(Lrn{x, x, static_cast<LrnAlgorithm>(77)}, {"77"}));
  EXPECT_TRUE(is_refused(Resampling{x, x, static_cast<ResamplingAlgorithm>(77)}, {"77"}));
  EXPECT_TRUE(is_refused(Binary{x, x, x, static_cast<BinaryAlgorithm>(77)}, {"77"}));
  EXPECT_TRUE(is_refused(Reduction{x, x, static_cast<ReductionAlgorithm>(77)}, {"77"}));
  EXPECT_TRUE(is_refused(Eltwise{x, x}, {.math_mode = static_cast<MathMode>(77)}, {"77"}));
}

TEST(LayerErrors, NamesBadGeometry) {
  const Pooling pool{x, x, PoolingAlgorithm::max, {1, 1}};
  EXPECT_TRUE(is_refused(changed(pool, &Pooling::kernel, {}), {"kernel"}));
  EXPECT_TRUE(is_refused(changed(pool, &Pooling::kernel, {1, 0}), {"kernel", "0"}));
  EXPECT_TRUE(is_refused(changed(pool, &Pooling::kernel, {1, INT64_MAX}), {"kernel"}));
  EXPECT_TRUE(is_refused(changed(pool, &Pooling::strides, {1, 0}), {"stride", "0"}));
  EXPECT_TRUE(is_refused(changed(pool, &Pooling::padding, {INT64_MIN, 0}), {"padding"}));
  const Deconvolution spread{x, tensor({6, 6, 1, 1}), {}, x};
  EXPECT_TRUE(is_refused(changed(spread, &Deconvolution::strides, {1, INT64_MAX}), {"stride"}));
  EXPECT_TRUE(
      is_refused(changed(spread, &Deconvolution::weights, tensor({6, 5, 1, 1})), {"6x5x1x1", "2x6x5x7"}));
  EXPECT_TRUE(is_refused(Lrn{.src = x, .dst = x, .size = 0}, {"size", "0"}));
  EXPECT_TRUE(is_refused(Resampling{tensor({2, 6}), tensor({2, 6})}, {"src", "2x6"}));
  EXPECT_TRUE(is_refused(Resampling{tensor({2, 6, 0}), tensor({2, 6, 3})}, {"src", "2x6x0"}));
  for (const int groups : {0, -2, 4}) {
    const std::string value = std::to_string(groups);
    EXPECT_TRUE(is_refused(Shuffle{x, x, 1, groups}, {"groups", value.c_str()}));
    EXPECT_TRUE(
        is_refused(GroupNormalization{.src = x, .dst = x, .groups = groups}, {"groups", value.c_str()}));
  }
}

TEST(LayerErrors, NamesBadParameters) {
  EXPECT_TRUE(is_refused(Eltwise{x, x, EltwiseAlgorithm::clip, 6, 2}, {"clip", "6", "2"}));
  EXPECT_TRUE(is_refused(Prelu{x, tensor({6}), x}, {"weights", "6", "2x6x5x7"}));
  EXPECT_TRUE(is_refused(BatchNormalization{x, x, tensor({7})}, {"scale", "7", "6"}));
  EXPECT_TRUE(is_refused(LayerNormalization{x, x, {}, tensor({6})}, {"shift", "6", "7"}));
  EXPECT_TRUE(is_refused(LayerNormalization{x, x, {}, {}, tensor({2, 6}), 0, true}, {"2x6", "2x6x5"}));
  EXPECT_TRUE(is_refused(BatchNormalization{.src = x, .dst = x, .epsilon = -1}, {"epsilon", "-1"}));
  EXPECT_TRUE(is_refused(BatchNormalization{tensor({6}), tensor({6})}, {"src", "6"}));
  EXPECT_TRUE(is_refused(LayerNormalization{{{}, f32}, {{}, f32}}, {"src"}));
  for (const float p : {0.5f, INFINITY, NAN}) {
    EXPECT_TRUE(is_refused(Reduction{x, x, ReductionAlgorithm::norm, p}, {"p "}));
  }
}

TEST(LayerErrors, NamesSourcesThatDisagree) {
  EXPECT_TRUE(is_refused(Binary{x, other, x}, {"2x6x5x8", "2x6x5x7"}));
  EXPECT_TRUE(is_refused(Binary{x, x, x, BinaryAlgorithm::select}, {"condition"}));
  EXPECT_TRUE(is_refused(Concat{{x, other}, tensor({4, 6, 5, 7})}, {"2x6x5x8"}));
  EXPECT_TRUE(is_refused(Concat{{x, tensor({2, 6})}, tensor({4, 6, 5, 7})}, {"2x6"}));
  EXPECT_TRUE(is_refused(Sum{{x, other}, x}, {"2x6x5x8", "2x6x5x7"}));
  EXPECT_TRUE(is_refused(Sum{{x, x}, x, {1, 2, 3}}, {"factors", "3", "2"}));
  EXPECT_TRUE(is_refused(Sum{std::vector(max_sources + 1, x), x}, {"257", "256"}));
}

TEST(LayerErrors, NamesBadScalesAndZeroPoints) {
  const Reorder op{{dims, u8}, x};
  EXPECT_TRUE(is_refused(op, {.scales = {{Arg::weights}}}, {"scales", "weights"}));
  EXPECT_TRUE(is_refused(op, {.scales = {{Arg::src}, {Arg::src}}}, {"scales", "src"}));
  EXPECT_TRUE(is_refused(op, {.scales = {{Arg::src, 16}}}, {"mask", "16"}));
  EXPECT_TRUE(is_refused(op, {.scales = {{Arg::src, -1}}}, {"mask", "-1"}));
  EXPECT_TRUE(is_refused(op, {.scales = {{Arg::src, 8, {0}}}}, {"group", "0"}));
  EXPECT_TRUE(is_refused(op, {.scales = {{Arg::src, 15, {1, 1, 1, 1, 1}}}}, {"group"}));
  EXPECT_TRUE(is_refused(op, {.scales = {{Arg::src, 0, {}, s8}}}, {"scales", "s8"}));
  EXPECT_TRUE(is_refused(op, {.zero_points = {{Arg::src, 0, {}, f32}}}, {"zero points", "f32"}));
  EXPECT_TRUE(is_refused(op, {.post_ops = {prelu(tensor({6}))}}, {"post-op 0", "6", "2x6x5x7"}));
}

using LayerArguments = SettingsTest;

TEST_F(LayerArguments, AreAllCheckedBeforeAnythingIsWritten) {
  std::vector<Problem> problems = problems_on(dims, tagged("nhwc"));
  for (const Operation& pass : passes_of(rnn({}))) problems.push_back({pass});
  for (const Problem& problem : problems) {
    SCOPED_TRACE(to_string(problem));
    const Primitive primitive(describe(problem));
    Call call(primitive.desc(), Solved(problem).inputs);
    for (std::size_t i = 0; i < call.args().size(); ++i) {
      std::vector<Argument> args = call.args();
      const std::string name = to_string(args[i].arg);
      for (const Memory& wrong : {Memory(args[i].memory.desc(), cpu, nullptr), Memory(tensor({97}), cpu)}) {
        args[i].memory = wrong;
        EXPECT_TRUE(refuses([&] { primitive.execute(stream, args); }, {name.c_str()}));
      }
      args.erase(args.begin() + static_cast<std::ptrdiff_t>(i));
      EXPECT_TRUE(refuses([&] { primitive.execute(stream, args); }, {name.c_str()}));
    }
    for (const auto& [arg, desc] : operands_of(problem).outputs) EXPECT_TRUE(call[arg].untouched());
  }
}

TEST_F(LayerArguments, ScalesAreCheckedByTypeAndCountAlone) {
  const Primitive primitive({Reorder{tensor({6}), tensor({6})}, {.scales = {{Arg::src, 1}}}, cpu});
  const Tensor src(tensor({6}), Values(6, 2));
  const Tensor dst(tensor({6}));
  const auto run_with = [&](const MemoryDesc& desc) {
    const Tensor scales(desc, Values(desc.element_count(), 3));
    primitive.execute(
        stream,
        {{Arg::src, src.memory()}, {Arg::dst, dst.memory()}, {scales_arg(Arg::src), scales.memory()}});
  };
  EXPECT_TRUE(refuses([&] { run_with(tensor({5})); }, {"scales", "5", "6"}));
  EXPECT_TRUE(refuses([&] { run_with({{6}, f16}); }, {"scales", "f16", "f32"}));
  EXPECT_TRUE(refuses([&] { run_with(MemoryDesc::strided({6}, f32, {0})); }, {"scales"}));
  EXPECT_TRUE(dst.untouched());
  run_with(tensor({1, 2, 3}));
  EXPECT_EQ(dst.read(), Values(6, 6));
}

TEST_F(LayerArguments, MayNotShareABufferWhereThatWouldBeWrong) {
  const MemoryDesc turned = tensor(dims, "nhwc");
  const Memory buffer(x, cpu);
  for (const Operation& operation :
       std::initializer_list<Operation>{Eltwise{x, turned}, Shuffle{x, x, 1, 2}, Lrn{x, x},
                                        Pooling{x, x, PoolingAlgorithm::max, {3, 3}, {}, {}, {1, 1}}}) {
    const Primitive primitive({operation, cpu});
    const Memory dst(primitive.desc().dst_desc(), cpu, buffer.data_handle());
    EXPECT_TRUE(
        refuses([&] { primitive.execute(stream, {{Arg::src, buffer}, {Arg::dst, dst}}); }, {"dst", "src"}));
  }
}

}  // namespace
}  // namespace primjit::test
