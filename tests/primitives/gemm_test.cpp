#include "tests/support/fixtures.hpp"

namespace primjit::test {
namespace {

using GemmTest = IsaTest;
INSTANTIATE_TEST_SUITE_P(, GemmTest, each_isa(), isa_name);

std::vector<Gemm> in_every_orientation(Gemm op) {
  std::vector<Gemm> list;
  for (int flags = 0; flags < 8; ++flags) {
    op.column_major = flags & 1;
    op.transpose_a = flags & 2;
    op.transpose_b = flags & 4;
    list.push_back(op);
  }
  return list;
}

TEST_P(GemmTest, SmallInEveryOrientation) {
  for (const Gemm& op : in_every_orientation({.m = 9, .n = 21, .k = 13})) check({op});
}

TEST_P(GemmTest, HonoursLeadingDimensions) {
  const Gemm spread{.m = 19, .n = 21, .k = 13, .alpha = -0.5f, .lda = 25, .ldb = 32, .beta = 2, .ldc = 23};
  for (const Gemm& op : in_every_orientation(spread)) check({op});
}

TEST_P(GemmTest, ScalesByAlphaAndBeta) {
  for (const float alpha : {1.0f, -1.0f, 0.3f}) {
    for (const float beta : {0.0f, 1.0f, -0.7f}) {
      check({.operation = Gemm{.m = 7, .n = 19, .k = 5, .alpha = alpha, .beta = beta}, .data = Data::full});
    }
  }
}

TEST_P(GemmTest, DoesNotReadTheFactorsWhenAlphaIsZero) {
  for (const float beta : {0.0f, 1.0f, 0.5f}) {
    check({.operation = Gemm{.m = 7, .n = 19, .k = 5, .alpha = 0, .beta = beta},
           .values = {{Arg::src, Values(35, NAN)}, {Arg::weights, Values(95, NAN)}}});
  }
}

TEST_P(GemmTest, NeedsNoFactorsWhenAlphaIsZero) {
  for (const DataType type : {f32, f64, bf16, s8}) {
    for (const Gemm& op :
         in_every_orientation({.m = 7, .n = 19, .k = 5, .alpha = 0, .beta = 2, .type = type})) {
      const Solved solved({op});
      const Inputs dst_alone{{Arg::dst, solved.inputs.at(Arg::dst)}};
      for_each_impl({op}, [&](const Primitive& primitive) {
        Call call(primitive.desc(), dst_alone);
        call.run(primitive);
        EXPECT_EQ(call.mismatches(solved.expected), "");
      });
      Call call(describe({op}), dst_alone);
      gemm(stream, op, nullptr, nullptr, call[Arg::dst].memory().data_handle());
      EXPECT_EQ(call.mismatches(solved.expected), "");
    }
  }
}

TEST_P(GemmTest, TakesEmptyDimensions) {
  for (const Gemm& op : in_every_orientation({.m = 5, .n = 19, .k = 0, .beta = 0.5f})) check({op});
  check({Gemm{.m = 0, .n = 3, .k = 4}});
  check({Gemm{.m = 3, .n = 0, .k = 4, .beta = 1}});
}

TEST_P(GemmTest, RunsPostOpsAfterBeta) {
  check({Gemm{.m = 7, .n = 19, .k = 5, .alpha = 2, .beta = -1}, {.post_ops = {relu()}}});
}

TEST_P(GemmTest, LargeDepthAppliesBetaOnce) {
  for (const Gemm& op : in_every_orientation({.m = 37, .n = 75, .k = 3001, .alpha = 0.5f, .beta = -2})) {
    check({op});
  }
}

TEST_P(GemmTest, RunsOnPlainPointers) {
  const Gemm shape{.m = 6, .n = 17, .k = 4, .alpha = 2, .lda = 20, .ldb = 21, .beta = 1, .ldc = 22};
  for (const Gemm& op : in_every_orientation(shape)) {
    const Inputs inputs = make_inputs({op});
    Call call(describe({op}), inputs);
    const auto data = [&](Arg arg) { return call[arg].memory().data_handle(); };
    gemm(stream, op, data(Arg::src), data(Arg::weights), data(Arg::dst));
    EXPECT_EQ(call.mismatches(reference({op}, inputs)), "");
    EXPECT_EQ(call.damage(), "");
  }
}

}  // namespace
}  // namespace primjit::test
