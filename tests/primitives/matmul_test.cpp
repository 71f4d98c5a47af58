#include "tests/support/fixtures.hpp"
#include "tests/support/shapes.hpp"

namespace primjit::test {
namespace {

using MatmulTest = IsaTest;
INSTANTIATE_TEST_SUITE_P(, MatmulTest, each_isa(), isa_name);

Matmul with_bias(Matmul op, const MemoryDesc& bias) {
  op.bias = bias;
  return op;
}

TEST_P(MatmulTest, SmallProductIsTheKnownOne) {
  check({.operation = matmul(2, 3, 2),
         .values = {{Arg::src, {1, 2, 3, 4, 5, 6}}, {Arg::weights, {7, 8, 9, 10, 11, 12}}}},
        {58, 64, 139, 154});
}

TEST_P(MatmulTest, SmallTilesWithTailsOnEverySide) {
  for (const char* weights : {"any", "ab", "ba"}) {
    check({with_bias(matmul(15, 19, 83, {.weights = weights}), tensor({83}))});
  }
}

TEST_P(MatmulTest, HandlesEveryColumnTail) {
  for (int n = 1; n <= 82; ++n) check({matmul(7, 3, n, {.weights = n % 2 ? "ab" : "any"})});
  for (int n = 1; n <= 34; ++n) check({matmul(2, 3, n, {.weights = n % 2 ? "any" : "ab"})});
}

TEST_P(MatmulTest, HandlesEveryRowTail) {
  for (int m = 1; m <= 33; ++m) {
    for (const int n : {8, 70}) check({matmul(m, 5, n)});
  }
}

TEST_P(MatmulTest, HandlesEveryDepthTail) {
  for (int k = 1; k <= 35; ++k) {
    check({matmul(7, k, 19)});
    check({matmul(3, k, 2, {.weights = "ba"})});
  }
}

TEST_P(MatmulTest, SmallVectorsAndScalars) {
  for (const char* weights : {"any", "ab", "ba"}) {
    check({matmul(1, 67, 131, {.weights = weights})});
    check({matmul(37, 67, 1, {.weights = weights})});
    check({matmul(1, 131, 1, {.weights = weights})});
    check({matmul(9, 1, 17, {.weights = weights})});
    check({matmul(1, 1, 1, {.weights = weights})});
  }
}

TEST_P(MatmulTest, TakesAnyMixOfLayouts) {
  for (const char* src : {"ab", "ba", "aB8b", "Ab4a", "any", "window"}) {
    for (const char* weights : {"ab", "ba", "Ba16b", "AB4a8b2a", "any", "ba window"}) {
      for (const char* dst : {"ab", "ba", "aB16b", "AB4b4a", "any", "window"}) {
        check({matmul(9, 13, 21, {src, weights, dst})});
      }
    }
  }
}

TEST_P(MatmulTest, LeavesTheGapsBetweenElementsUntouched) {
  for (const Dims& strides : {Dims{40, 1}, {1, 29}, {75, 3}, {2, 61}}) {
    const auto spread = [&](const Dims& dims) { return MemoryDesc::strided(dims, f32, strides); };
    check({Matmul{.src = spread({13, 17}), .weights = spread({17, 23}), .dst = spread({13, 23})}});
  }
  const auto pitched = [](const Dims& dims) { return MemoryDesc::pitched(dims, f32, 64, 0); };
  check({Matmul{.src = pitched({13, 17}), .weights = pitched({17, 23}), .dst = pitched({13, 23})}});
}

TEST_P(MatmulTest, SmallWindowIsAllThatChanges) {
  Matmul op = matmul(3, 5, 21);
  op.dst = tensor({8, 21}).submemory({3, 21}, {2, 0});
  check({op});
  op = matmul(5, 32, 16);
  op.src = tensor({9, 64}, "aB16b").submemory({5, 32}, {3, 16});
  op.dst = tensor({9, 48}, "aB16b").submemory({5, 16}, {1, 16});
  check({op});
}

TEST_P(MatmulTest, ReadsInputsThatOverlapThemselves) {
  for (const Dims& strides : {Dims{0, 1}, {1, 0}, {0, 0}, {1, 1}}) {
    Matmul op = matmul(7, 11, 19);
    op.src = MemoryDesc::strided({7, 11}, f32, strides);
    check({op});
    op = with_bias(matmul(7, 11, 19), MemoryDesc::strided({7, 19}, f32, strides));
    op.weights = MemoryDesc::strided({11, 19}, f32, strides);
    check({op});
  }
}

TEST_P(MatmulTest, BroadcastsBatches) {
  const std::vector<std::array<Dims, 3>> shapes = {
      {{{3, 7, 5}, {3, 5, 19}, {3, 7, 19}}},
      {{{3, 7, 5}, {1, 5, 19}, {3, 7, 19}}},
      {{{1, 7, 5}, {3, 5, 19}, {3, 7, 19}}},
      {{{2, 1, 7, 5}, {1, 3, 5, 19}, {2, 3, 7, 19}}},
      {{{2, 3, 7, 5}, {5, 19}, {2, 3, 7, 19}}},
      {{{7, 5}, {2, 3, 5, 19}, {2, 3, 7, 19}}},
      {{{3, 1, 5}, {2, 1, 5, 19}, {2, 3, 1, 19}}},
      {{{4, 7, 33}, {4, 33, 1}, {4, 7, 1}}},
      {{{2, 1, 2, 1, 2, 1, 1, 2, 1, 1, 3, 4},
        {2, 1, 1, 2, 1, 1, 2, 1, 1, 4, 5},
        {2, 2, 2, 1, 2, 1, 1, 2, 1, 1, 3, 5}}},
  };
  for (const auto& [src, weights, dst] : shapes) {
    for (const char* tag : {"abx", "any"}) {
      check({Matmul{.src = tensor(src), .weights = tensor(weights, tag), .dst = tensor(dst)}});
    }
  }
}

TEST_P(MatmulTest, TakesBatchesInAnyPosition) {
  for (const char* tag : {"acbd", "abdc", "cdab", "dcba", "aBcd2b", "Abcd4a"}) {
    check({Matmul{
        .src = tensor({2, 3, 7, 9}, tag), .weights = tensor({2, 3, 9, 18}), .dst = tensor({2, 3, 7, 18})}});
    check({Matmul{.src = tensor({2, 3, 7, 9}),
                  .weights = tensor({2, 3, 9, 18}, tag),
                  .dst = tensor({2, 3, 7, 18}, tag)}});
  }
}

TEST_P(MatmulTest, BroadcastsTheBias) {
  const Matmul op{.src = tensor({2, 7, 5}), .weights = tensor({5, 19}, "any"), .dst = tensor({2, 7, 19})};
  for (const Dims& dims :
       {Dims{}, {1}, {19}, {7, 1}, {7, 19}, {2, 1, 1}, {2, 1, 19}, {2, 7, 1}, {2, 7, 19}}) {
    check({with_bias(op, {dims, f32})});
  }
  for (const MemoryDesc& bias : {tensor({2, 7, 19}, "cba"), tensor({7, 19}, "aB8b"), tensor({19}, "any"),
                                 MemoryDesc::strided({19}, f32, {3})}) {
    check({with_bias(op, bias)});
  }
}

TEST_P(MatmulTest, KeepsFullPrecision) {
  for (const int k : {1, 2, 9, 70}) check({.operation = matmul(13, k, 37), .data = Data::full});
}

TEST_P(MatmulTest, LargeDepthRunsThePostOpsOnce) {
  const Attributes attributes{.post_ops = {sum(0.5f), relu(0.25f)}, .store_mode = StoreMode::sub};
  for (const Tags& tags : {Tags{}, {"ab", "ab", "ab"}, {"ba", "ba", "ba"}}) {
    check({matmul(13, 4099, 35, tags)});
    check({with_bias(matmul(20, 5003, 70, tags), tensor({70})), attributes});
    check({with_bias(matmul(1, 9001, 33, tags), tensor({33})), attributes});
    check({matmul(5, 9001, 1, tags), attributes});
  }
}

TEST_P(MatmulTest, LargeProductsSplitAmongThreads) {
  for (const int threads : {1, 2, 5}) {
    check({.operation = with_bias(matmul(131, 259, 301), tensor({301})), .threads = threads});
  }
  check({matmul(301, 1030, 139, {"ba", "ab", "window"})});
  check({matmul(67, 300, 1100, {.weights = "ba"})});
  check({matmul(1, 515, 1031)});
  check({matmul(2051, 130, 1)});
  check({Matmul{.src = tensor({2, 6, 33, 64}, "acbd"),
                .weights = tensor({2, 6, 64, 33}, "adbc"),
                .dst = tensor({2, 6, 33, 33})}});
}

TEST_P(MatmulTest, LargeDepthWithFewResultsIsSplit) {
  for (const Problem& problem :
       {Problem{matmul(3, 40001, 5), {.post_ops = {sum(), relu()}}}, Problem{matmul(1, 70000, 1)}}) {
    check(problem);
    EXPECT_TRUE(std::ranges::any_of(candidates(describe(problem)), [](const PrimitiveDesc& desc) {
      return desc.impl_info_str().find(":split") != std::string::npos;
    }));
  }
}

TEST_P(MatmulTest, LargeSumOfEqualTermsDoesNotDrift) {
  constexpr int terms = 1 << 22;
  const auto repeated = [](const Dims& dims) { return MemoryDesc::strided(dims, f32, {0, 0}); };
  const Tensor tenth(tensor({1, terms}), Values(terms, 0.1f));
  const Tensor one(tensor({1}), {1});
  const Memory ones(repeated({terms, 1}), engine, one.memory().data_handle());
  for_each_impl(
      {Matmul{.src = tenth.desc(), .weights = ones.desc(), .dst = tensor({1, 1})}}, [&](const Primitive& p) {
        const Tensor dst(p.desc().dst_desc());
        p.execute(stream, {{Arg::src, tenth.memory()}, {Arg::weights, ones}, {Arg::dst, dst.memory()}});
        EXPECT_NEAR(dst.read()[0], 0.1 * terms, 1e-5 * 0.1 * terms);
      });
}

TEST_P(MatmulTest, NoDepthGivesZerosThenBiasAndPostOps) {
  for (const char* weights : {"any", "ab"}) {
    check({matmul(16, 0, 16, {.weights = weights})}, Values(256, 0));
    check({with_bias(matmul(5, 0, 19, {.weights = weights}), tensor({19})), {.post_ops = {sum(), relu()}}});
  }
}

TEST_P(MatmulTest, EmptyResultNeedsNoBuffers) {
  check({matmul(0, 4, 3)});
  check({matmul(4, 3, 0)});
  check({matmul(0, 0, 0)});
  check({Matmul{.src = tensor({0, 2, 4}), .weights = tensor({1, 4, 3}), .dst = tensor({0, 2, 3})}});
}

TEST_P(MatmulTest, NanStaysInItsRowAndColumn) {
  for (const char* weights : {"any", "ab", "ba"}) {
    for (const int n : {1, 19}) {
      Problem problem{matmul(7, 33, n, {.weights = weights})};
      problem.values = make_inputs(problem);
      Values& src = problem.values[Arg::src];
      std::fill(src.begin() + 33, src.end() - 33, NAN);
      if (n > 1) problem.values[Arg::weights][32 * n + 17] = NAN;
      problem.values[Arg::weights][0] = INFINITY;
      check(problem);
    }
  }
}

TEST_P(MatmulTest, SmallTensorsWithHugeStrides) {
  for (const std::int64_t far : {(1LL << 27) + 3, (1LL << 29) + 3, (1LL << 32) + 3}) {
    const auto rows_apart = [&](const Dims& dims) { return MemoryDesc::strided(dims, f32, {far, 1}); };
    const auto columns_apart = [&](const Dims& dims) { return MemoryDesc::strided(dims, f32, {1, far}); };
    const Attributes add_rows{.post_ops = {binary(BinaryAlgorithm::add, rows_apart({7, 19})), sum()}};
    check({Matmul{.src = rows_apart({7, 9}), .weights = rows_apart({9, 19}), .dst = rows_apart({7, 19})},
           add_rows});
    check({Matmul{
        .src = columns_apart({7, 9}), .weights = columns_apart({9, 19}), .dst = columns_apart({7, 19})}});
    const auto batches_apart = [&](const Dims& dims) { return MemoryDesc::strided(dims, f32, {far, 32, 1}); };
    check({Matmul{.src = batches_apart({3, 2, 5}),
                  .weights = batches_apart({3, 5, 19}),
                  .dst = batches_apart({3, 2, 19})}});
  }
}

TEST_P(MatmulTest, AScaleWithoutAFiniteReciprocalSaturatesBytes) {
  check({.operation = in_types(matmul(2, 1, 1), f32, f32, s8),
         .attributes = {.scales = {{Arg::dst}}},
         .values = {{Arg::src, {1, -1}}, {Arg::weights, {1}}, {scales_arg(Arg::dst), {0x1p-130}}}},
        {127, -128});
}

TEST_P(MatmulTest, RefusesToWriteOverAFactorButNotOverAPostOpsOperand) {
  const MemoryDesc square = tensor({2, 2});
  std::vector<float> a{1, 2, 3, 4};
  std::vector<float> c{10, 20, 30, 40};
  const Memory x(square, cpu, a.data());
  const Memory y(square, cpu, c.data());
  const Primitive primitive(PrimitiveDesc(Matmul{.src = square, .weights = square, .dst = square},
                                          {.post_ops = {binary(BinaryAlgorithm::add, square)}}, cpu));
  const auto run_into = [&](const Memory& dst) {
    primitive.execute(Stream(cpu), {{Arg::src, x}, {Arg::weights, x}, {post_op_arg(0), y}, {Arg::dst, dst}});
  };
  EXPECT_TRUE(refuses([&] { run_into(x); }, {"dst", "data handle of src"}));
  run_into(y);
  EXPECT_EQ(c, (std::vector<float>{17, 30, 45, 62}));
}

TEST_P(MatmulTest, LargeScratchGoesBackWithThePool) {
  if (engine != cpu) GTEST_SKIP() << "a GPU's scratch memory is in the driver's pool";
  Storage::release_pool();
  const std::size_t before = Storage::usage().used_bytes;
  check({matmul(40, 300, 200, {.weights = "ba"})});
  EXPECT_GT(Storage::usage().used_bytes, before);
  Storage::release_pool();
  EXPECT_EQ(Storage::usage().used_bytes, before);
}

}  // namespace
}  // namespace primjit::test
