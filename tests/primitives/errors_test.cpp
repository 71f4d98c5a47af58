#include "tests/support/refusals.hpp"
#include "tests/support/shapes.hpp"

namespace primjit::test {
namespace {

testing::AssertionResult are_refused(const Attributes& attributes, Words words) {
  return is_refused(matmul(7, 5, 19), attributes, words);
}

const Convolution layer = convolution({.src = {1, 64, 9, 9}, .outputs = 48, .kernel = {3, 3}});

TEST(PrimitiveErrors, ConvolutionNamesTensorsThatDisagree) {
  using C = Convolution;
  EXPECT_TRUE(is_refused(changed(layer, &C::weights, tensor({48, 32, 3, 3})),
                         {"convolution", "48x32x3x3", "1x64x9x9"}));
  EXPECT_TRUE(is_refused(changed(layer, &C::weights, tensor({5, 8, 12, 3, 3})), {"weights", "5x8x12x3x3"}));
  EXPECT_TRUE(is_refused(changed(layer, &C::weights, tensor({48, 64, 3})), {"weights", "48x64x3"}));
  EXPECT_TRUE(is_refused(changed(layer, &C::weights, tensor({48, 64, 11, 3})), {"11"}));
  EXPECT_TRUE(is_refused(changed(layer, &C::dst, tensor({1, 48, 7, 8})), {"dst", "1x48x7x8"}));
  EXPECT_TRUE(is_refused(changed(layer, &C::dst, tensor({2, 48, 7, 7})), {"dst", "2x48x7x7"}));
  EXPECT_TRUE(is_refused(changed(layer, &C::dst, tensor({1, 47, 7, 7})), {"dst", "1x47x7x7"}));
  EXPECT_TRUE(is_refused(changed(layer, &C::bias, tensor({47})), {"bias", "47", "48"}));
  EXPECT_TRUE(is_refused(changed(layer, &C::src, tensor({1, 64})), {"src", "1x64"}));
  EXPECT_TRUE(is_refused(changed(layer, &C::src, {}), {"src"}));
}

TEST(PrimitiveErrors, ConvolutionNamesBadGeometry) {
  using C = Convolution;
  EXPECT_TRUE(is_refused(changed(layer, &C::strides, {1, 0}), {"stride", "0"}));
  EXPECT_TRUE(is_refused(changed(layer, &C::strides, {-2, 1}), {"stride", "-2"}));
  EXPECT_TRUE(is_refused(changed(layer, &C::strides, {1, 1, 1}), {"stride"}));
  EXPECT_TRUE(is_refused(changed(layer, &C::dilation, {0, 1}), {"dilation", "0"}));
  EXPECT_TRUE(is_refused(changed(layer, &C::padding, {0}), {"padding"}));
  EXPECT_TRUE(
      is_refused(changed(layer, &C::algorithm, static_cast<ConvolutionAlgorithm>(9)), {"algorithm", "9"}));
  // Each of these wraps around to the right size of dst in 64-bit arithmetic.
  EXPECT_TRUE(is_refused(changed(layer, &C::padding, {INT64_MIN, 0}), {"padding"}));
  EXPECT_TRUE(
      is_refused(changed(changed(layer, &C::dilation, {INT64_MAX, 1}), &C::padding, {-2, 0}), {"dilation"}));
}

TEST(PrimitiveErrors, ConvolutionNeedsWeightsWithVolume) {
  EXPECT_TRUE(is_refused(convolution({.src = {1, 0, 5}, .outputs = 4, .kernel = {3}}), {"weights", "4x0x3"}));
  EXPECT_TRUE(is_refused(convolution({.src = {1, 2, 5}, .outputs = 0, .kernel = {3}}), {"weights", "0x2x3"}));
}

TEST(PrimitiveErrors, MatmulNamesTensorsThatDisagree) {
  const Matmul op{.src = tensor({2, 7, 5}), .weights = tensor({2, 5, 19}), .dst = tensor({2, 7, 19})};
  EXPECT_TRUE(is_refused(changed(op, &Matmul::weights, tensor({2, 6, 19})), {"matmul", "2x7x5", "2x6x19"}));
  EXPECT_TRUE(is_refused(changed(op, &Matmul::weights, tensor({3, 5, 19})), {"3x5x19"}));
  EXPECT_TRUE(is_refused(changed(op, &Matmul::dst, tensor({2, 7, 18})), {"dst", "2x7x18"}));
  EXPECT_TRUE(is_refused(changed(op, &Matmul::dst, tensor({1, 7, 19})), {"dst", "1x7x19"}));
  EXPECT_TRUE(is_refused(changed(op, &Matmul::bias, tensor({7})), {"bias", "7", "2x7x19"}));
  EXPECT_TRUE(is_refused(changed(op, &Matmul::bias, tensor({1, 1, 1, 19})), {"bias", "1x1x1x19"}));
  EXPECT_TRUE(is_refused(changed(op, &Matmul::src, tensor({5})), {"src", "5"}));
  EXPECT_TRUE(is_refused(Matmul{}, {"src"}));
}

TEST(PrimitiveErrors, InnerProductNamesTensorsThatDisagree) {
  using P = InnerProduct;
  const P op = inner_product({3, 8, 4}, 19);
  EXPECT_TRUE(is_refused(changed(op, &P::weights, tensor({19, 4, 8})), {"3x8x4", "19x4x8"}));
  EXPECT_TRUE(is_refused(changed(op, &P::dst, tensor({3, 18})), {"dst", "3x18"}));
  EXPECT_TRUE(is_refused(changed(op, &P::bias, tensor({18})), {"bias", "18", "19"}));
  EXPECT_TRUE(is_refused(inner_product({2, 2, 2, 2, 2, 2}, 3), {"src", "2x2x2x2x2x2"}));
}

TEST(PrimitiveErrors, GemmNamesBadSizes) {
  EXPECT_TRUE(is_refused(Gemm{.m = -3, .n = 4, .k = 5}, {"gemm", "-3"}));
  EXPECT_TRUE(is_refused(Gemm{.m = 3, .n = 4, .k = 5, .lda = 4}, {"lda", "4", "5"}));
  EXPECT_TRUE(is_refused(Gemm{.transpose_b = true, .m = 3, .n = 4, .k = 5, .ldb = 4}, {"ldb", "4", "5"}));
  EXPECT_TRUE(is_refused(Gemm{.column_major = true, .m = 9, .n = 4, .k = 5, .ldc = 8}, {"ldc", "8", "9"}));
  EXPECT_TRUE(is_refused(Gemm{.m = 1LL << 40, .n = 1LL << 40, .k = 1}, {"1099511627776"}));
}

TEST(PrimitiveErrors, ReorderNeedsTwoLayoutsOfOneShape) {
  EXPECT_TRUE(is_refused(Reorder{tensor({2, 3}), tensor({3, 2})}, {"reorder", "2x3", "3x2"}));
  EXPECT_TRUE(is_refused(Reorder{tensor({2, 3}, "any"), tensor({2, 3})}, {"src", "any"}));
  EXPECT_TRUE(is_refused(Reorder{tensor({2, 3}), tensor({2, 3}, "any")}, {"dst", "any"}));
}

TEST(PrimitiveErrors, DestinationMayNotOverlapItself) {
  for (const Dims& strides : {Dims{0, 1}, {18, 1}}) {
    const MemoryDesc dst = MemoryDesc::strided({7, 19}, f32, strides);
    EXPECT_TRUE(is_refused(changed(matmul(7, 5, 19), &Matmul::dst, dst), {"dst", "overlap"}));
    EXPECT_TRUE(is_refused(Reorder{tensor({7, 19}), dst}, {"dst", "overlap"}));
  }
}

TEST(PrimitiveErrors, NamesBadAttributes) {
  const auto with = [](const PostOp& post_op) { return Attributes{.post_ops = {relu(), post_op}}; };
  EXPECT_TRUE(are_refused(with(binary(BinaryAlgorithm::add, tensor({7}))), {"post-op 1", "7x19"}));
  EXPECT_TRUE(are_refused(with(binary(BinaryAlgorithm::add, tensor({2, 7, 19}))), {"post-op 1", "2x7x19"}));
  EXPECT_TRUE(are_refused(with(binary(BinaryAlgorithm::add, {})), {"post-op 1"}));
  EXPECT_TRUE(are_refused(with(binary(BinaryAlgorithm::select, tensor({19}))), {"post-op 1", "condition"}));
  EXPECT_TRUE(are_refused(with(binary(static_cast<BinaryAlgorithm>(77), tensor({19}))), {"77"}));
  EXPECT_TRUE(are_refused(with(eltwise(static_cast<EltwiseAlgorithm>(77))), {"77"}));
  EXPECT_TRUE(are_refused(with(eltwise(EltwiseAlgorithm::clip, 6, 2)), {"clip", "6", "2"}));
  EXPECT_TRUE(are_refused(with(eltwise(EltwiseAlgorithm::softplus, 0)), {"softplus", "alpha"}));
  EXPECT_TRUE(are_refused(Attributes{.post_ops = std::vector(max_post_ops + 1, relu())}, {"33", "32"}));
  EXPECT_TRUE(are_refused(Attributes{.store_mode = static_cast<StoreMode>(77)}, {"77"}));
  EXPECT_TRUE(are_refused(Attributes{.scratchpad = static_cast<ScratchpadMode>(77)}, {"77"}));
}

class PrimitiveArguments : public SettingsTest {
 protected:
  std::vector<Argument> without(Arg arg) const {
    std::vector<Argument> args = call.args();
    std::erase_if(args, [&](const Argument& argument) { return argument.arg == arg; });
    return args;
  }

  std::vector<Argument> with(Arg arg, const Memory& memory) const {
    std::vector<Argument> args = without(arg);
    args.push_back({arg, memory});
    return args;
  }

  void expect_refusal(const std::vector<Argument>& args, Words words) {
    EXPECT_TRUE(refuses([&] { primitive.execute(stream, args); }, words));
    EXPECT_TRUE(refuses([&] { return primitive.bind(stream, args); }, words));
    EXPECT_TRUE(call[Arg::dst].untouched());
  }

  const Problem problem{
      convolution({.src = {2, 5, 6, 6}, .outputs = 19, .kernel = {3, 3}}, {"aBcd4b", "oihw", "chwn"}),
      {.post_ops = {relu(), binary(BinaryAlgorithm::select, tensor({4}), {{4}, boolean})},
       .scratchpad = ScratchpadMode::user}};
  const Inputs inputs = make_inputs(problem);
  const Primitive primitive{describe(problem)};
  Call call{primitive.desc(), inputs};
};

TEST_F(PrimitiveArguments, MustAllBePresentOnce) {
  for (const Arg arg : primitive.desc().args()) {
    const std::string name = to_string(arg);
    expect_refusal(without(arg), {name.c_str()});
    expect_refusal(with(arg, Memory()), {name.c_str()});
    expect_refusal(with(arg, Memory(primitive.desc().arg_desc(arg), cpu, nullptr)), {name.c_str()});
    std::vector<Argument> twice = call.args();
    twice.push_back({arg, call[arg].memory()});
    expect_refusal(twice, {name.c_str()});
  }
}

TEST_F(PrimitiveArguments, MustHaveTheExpectedDescriptor) {
  const std::string expected = to_string(primitive.desc().src_desc());
  for (const MemoryDesc& other :
       {tensor({1, 5, 6, 6}, "aBcd4b"), tensor({2, 5, 6, 6}), MemoryDesc({2, 5, 6, 6}, s32, "aBcd4b")}) {
    expect_refusal(with(Arg::src, Memory(other, cpu)), {"src", to_string(other).c_str(), expected.c_str()});
  }
  expect_refusal(with(post_op_arg(1), Memory(tensor({3}), cpu)), {"post-op 1"});
}

TEST_F(PrimitiveArguments, ScratchpadMustBeBigEnough) {
  const auto bytes = static_cast<std::int64_t>(primitive.desc().memory_consumption());
  if (bytes == 0) GTEST_SKIP() << primitive.desc().impl_info_str() << " needs no scratchpad";
  expect_refusal(without(Arg::scratchpad), {"scratchpad"});
  expect_refusal(with(Arg::scratchpad, Memory({{bytes - 1}, u8}, cpu)),
                 {"scratchpad", std::to_string(bytes).c_str()});
  primitive.execute(stream, with(Arg::scratchpad, Memory({{bytes + 100}, u8}, cpu)));
  EXPECT_EQ(call.mismatches(reference(problem, inputs)), "");
}

TEST_F(PrimitiveArguments, UnusedOnesAreIgnored) {
  std::vector<Argument> args = call.args();
  for (const Arg unused :
       {Arg::diff_dst, Arg::workspace, post_op_arg(0), post_op_arg(500), static_cast<Arg>(-7)}) {
    args.push_back({unused, Memory(tensor({3}), cpu, nullptr)});
  }
  primitive.execute(stream, args);
  EXPECT_EQ(call.mismatches(reference(problem, inputs)), "");
}

TEST_F(PrimitiveArguments, GemmRefusesANullPointer) {
  const float one = 1;
  float result = 7;
  EXPECT_TRUE(refuses([&] { gemm(stream, {.m = 1, .n = 1, .k = 1}, &one, nullptr, &result); }, {}));
  EXPECT_EQ(result, 7);
}

}  // namespace
}  // namespace primjit::test
