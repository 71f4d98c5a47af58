#include <latch>
#include <thread>

#include "tests/support/fixtures.hpp"
#include "tests/support/samples.hpp"
#include "tests/support/shapes.hpp"

namespace primjit::test {
namespace {

class PrimitiveCache : public SettingsTest {
 protected:
  PrimitiveCache() {
    set_cache_capacity(0);
    set_cache_capacity(64 << 20);
  }

  static std::string faults(const Problem& problem, const Primitive& primitive) {
    return Solved(problem).faults(primitive);
  }

  // Each problem is new to the cache, stays in it, and gets code that is right for it.
  static void expect_separate_entries(const std::vector<Problem>& problems) {
    for (const std::uint64_t new_misses : {1, 0}) {
      for (const Problem& problem : problems) {
        SCOPED_TRACE(to_string(problem));
        if (is_backward(direction_of(problem.operation)) && has_workspace(problem.operation))
          describe(forward_of(problem));
        const std::uint64_t before = cache_stats().descriptors.misses;
        const PrimitiveDesc desc = describe(problem);
        EXPECT_EQ(cache_stats().descriptors.misses - before, new_misses);
        EXPECT_EQ(faults(problem, Primitive(desc)), "");
      }
    }
  }

  template <class Op>
  static void expect_separate_entries(const Op& base, std::initializer_list<void (*)(Op&)> changes) {
    std::vector<Problem> problems{{base}};
    for (const auto change : changes) change(std::get<Op>(problems.emplace_back(Problem{base}).operation));
    expect_separate_entries(problems);
  }

  // Also changes the fields that all layers have.
  template <class Op>
  static void expect_separate_layers(Op base, std::initializer_list<void (*)(Op&)> changes) {
    static constexpr auto turned = [](const MemoryDesc& desc) { return tensor(desc.dims(), "xba"); };
    expect_separate_entries(base, changes);
    base.direction = Direction::backward_data;
    expect_separate_entries<Op>(
        base, {[](Op& op) { op.src = turned(op.src); }, [](Op& op) { op.dst = turned(op.dst); },
               [](Op& op) { op.diff_src = turned(op.src); }, [](Op& op) { op.diff_dst = turned(op.dst); }});
  }

  template <class Op> static void expect_separate_normalizations(void (*own_change)(Op&)) {
    static const MemoryDesc x = tensor({4, 4});
    expect_separate_layers<Op>(
        {.src = x, .dst = x, .direction = Direction::forward_training},
        {[](Op& op) { op.scale = tensor({4}); }, [](Op& op) { op.shift = tensor({4}); },
         [](Op& op) { op.statistics = window(declared_args({op}).at(Arg::mean).dims()); },
         [](Op& op) { op.epsilon = 1; }, [](Op& op) { op.given_statistics = true; }, own_change});
  }
};

TEST_F(PrimitiveCache, SecondRequestHitsAtEveryLevel) {
  const CacheStats start = cache_stats();
  const Primitive first(describe({matmul(20, 30, 40)}));
  const CacheStats cold = cache_stats();
  EXPECT_EQ(cold.descriptors.misses, start.descriptors.misses + 1);
  EXPECT_EQ(cold.primitives.misses, start.primitives.misses + 1);
  EXPECT_EQ(cold.descriptors.entries, 1U);
  EXPECT_GT(cold.descriptors.bytes, 0U);

  const Primitive second(describe({matmul(20, 30, 40)}));
  const CacheStats warm = cache_stats();
  EXPECT_EQ(warm.descriptors.hits, cold.descriptors.hits + 1);
  EXPECT_EQ(warm.primitives.hits, cold.primitives.hits + 1);
  EXPECT_EQ(warm.descriptors.misses, cold.descriptors.misses);
  EXPECT_EQ(warm.primitives.misses, cold.primitives.misses);
  EXPECT_EQ(warm.kernels.hits + warm.kernels.misses, cold.kernels.hits + cold.kernels.misses);
}

TEST_F(PrimitiveCache, NewBatchReusesTheKernels) {
  if (max_cpu_isa() < Isa::avx2) GTEST_SKIP() << "avx2 is not available";
  const auto layer = [](std::int64_t batch) {
    return convolution({.src = {batch, 32, 14, 14}, .outputs = 64, .kernel = {3, 3}, .padding = {1, 1}});
  };
  // Any tile of up to eight rows divides both batches, so that the second needs no new tail. No L2 cache
  // holds either result, so that both kernels prefetch it.
  for (const auto& [old, fresh] : {std::pair<Operation, Operation>{layer(840), layer(1680)},
                                   {matmul(84'000, 64, 128), matmul(168'000, 64, 128)}}) {
    const Primitive first(describe({.operation = old, .threads = 1}));
    const CacheStats before = cache_stats();
    const Primitive second(describe({.operation = fresh, .threads = 1}));
    const CacheStats after = cache_stats();
    SCOPED_TRACE(to_string(Problem{.operation = fresh, .threads = 1}) + "\n" + first.desc().impl_info_str() +
                 " and then " + second.desc().impl_info_str());
    EXPECT_EQ(after.primitives.misses, before.primitives.misses + 1);
    EXPECT_EQ(after.kernels.misses, before.kernels.misses);
    EXPECT_GT(after.kernels.hits, before.kernels.hits);
  }
}

TEST_F(PrimitiveCache, NewLengthsSoonNeedFewNewKernels) {
  if (max_cpu_isa() < Isa::avx2) GTEST_SKIP() << "avx2 is not available";
  using Maker = Operation (*)(std::int64_t);
  for (const Maker make : std::initializer_list<Maker>{
           [](std::int64_t length) -> Operation { return matmul(length, 768, 768); },
           [](std::int64_t length) -> Operation {
             return attention({.heads = {1, 12}, .queries = length, .keys = length, .key_size = 64});
           },
           [](std::int64_t length) -> Operation {
             return attention({.heads = {1, 12}, .keys = length, .key_size = 64});
           },
           [](std::int64_t length) -> Operation {
             Attention op = attention({.heads = {1, 2}, .queries = length, .keys = length, .key_size = 64});
             op.mask = tensor({length, length});
             return op;
           },
           [](std::int64_t length) -> Operation {
             return rnn({.steps = length, .batch = 1, .units = 64});
           }}) {
    const auto kernels_for = [&](std::int64_t first, std::int64_t end) {
      const std::uint64_t before = cache_stats().kernels.misses;
      for (std::int64_t length = first; length < end; ++length)
        const Primitive primitive(describe({make(length)}));
      return cache_stats().kernels.misses - before;
    };
    EXPECT_GT(kernels_for(1, 400), 0U);
    // A primitive has several kernels, so code for each length would add hundreds.
    EXPECT_LE(kernels_for(400, 500), 25U) << to_string(Problem{make(400)});
  }
}

TEST_F(PrimitiveCache, PackedWeightsServeEveryLength) {
  const Problem first{matmul(1, 70, 90)};
  const Tensor weights(describe(first).weights_desc(), make_inputs(first).at(Arg::weights));
  ASSERT_EQ(weights.desc().format(), Format::packed);
  const PrimitiveDesc layer = describe({rnn({.steps = 1, .batch = 1, .units = 40})});
  for (const std::int64_t length : {2, 7, 64, 301}) {
    const Problem problem{.operation = matmul(length, 70, 90), .threads = length == 7 ? 1 : 3};
    const Solved solved(problem);
    const PrimitiveDesc desc = describe(problem);
    Call call(desc, solved.inputs);
    Primitive(desc).execute(stream, {{Arg::src, call[Arg::src].memory()},
                                     {Arg::weights, weights.memory()},
                                     {Arg::dst, call[Arg::dst].memory()}});
    EXPECT_EQ(call.mismatches(solved.expected), "") << length;

    const PrimitiveDesc longer = describe({rnn({.steps = length, .batch = length % 9, .units = 40})});
    for (const Arg arg : {Arg::weights, Arg::state_weights})
      EXPECT_EQ(longer.arg_desc(arg), layer.arg_desc(arg));
  }
}

TEST_F(PrimitiveCache, ExecutionGeneratesNothing) {
  const Problem problem{
      convolution({.src = {1, 5, 7, 7}, .outputs = 19, .kernel = {3, 3}}, {"nchw", "oihw", "nChw8c"})};
  const Primitive primitive(describe(problem));
  const std::uint64_t misses = cache_stats().kernels.misses;
  EXPECT_EQ(faults(problem, primitive), "");
  EXPECT_EQ(cache_stats().kernels.misses, misses);
}

TEST_F(PrimitiveCache, PrimitiveOutlivesItsEviction) {
  const Problem problem{matmul(20, 30, 40, {.weights = "ab"})};
  const Primitive primitive(describe(problem));
  const std::uint64_t evictions = cache_stats().primitives.evictions;
  set_cache_capacity(0);
  const CacheStats empty = cache_stats();
  EXPECT_EQ(empty.primitives.evictions, evictions + 1);
  EXPECT_EQ(empty.descriptors.bytes + empty.primitives.bytes + empty.kernels.bytes, 0U);
  // These would take over its pages, if they had been freed.
  for (int n = 1; n < 20; ++n) {
    const Problem other{matmul(3, 4, n)};
    EXPECT_EQ(faults(other, Primitive(describe(other))), "");
  }
  EXPECT_EQ(faults(problem, primitive), "");
}

TEST_F(PrimitiveCache, ConcurrentRequestsBuildOnce) {
  const CacheStats before = cache_stats();
  std::latch start(4);
  std::vector<std::jthread> threads;
  for (int i = 0; i < 4; ++i) {
    threads.emplace_back([&] {
      start.arrive_and_wait();
      const Primitive primitive({matmul(100, 90, 80), cpu});
    });
  }
  threads.clear();
  EXPECT_EQ(cache_stats().descriptors.misses, before.descriptors.misses + 1);
  EXPECT_EQ(cache_stats().primitives.misses, before.primitives.misses + 1);
}

TEST_F(PrimitiveCache, RefusedRequestIsNotKept) {
  EXPECT_TRUE(refuses([] { return describe({Gemm{.m = -1}}); }, {"-1"}));
  EXPECT_EQ(cache_stats().descriptors.entries, 0U);
}

TEST_F(PrimitiveCache, TellsConvolutionsApart) {
  // The stride leaves so much slack that each change gives the same dst.
  const ConvolutionShape shape{
      .src = {1, 3, 11}, .outputs = 4, .kernel = {2}, .strides = {7}, .padding = {0}, .padding_end = {0}};
  expect_separate_entries<Convolution>(
      convolution(shape, {"abc", "abc", "abc"}),
      {[](auto& op) { op.src = tensor({1, 3, 12}); }, [](auto& op) { op.src = tensor({1, 3, 11}, "acb"); },
       [](auto& op) { op.weights = tensor({4, 3, 3}); },
       [](auto& op) { op.weights = tensor({4, 3, 2}, "cba"); }, [](auto& op) { op.bias = {}; },
       [](auto& op) { op.dst = tensor({1, 4, 2}, "acb"); }, [](auto& op) { op.strides = {6}; },
       [](auto& op) { op.dilation = {2}; }, [](auto& op) { op.padding = {1}; },
       [](auto& op) { op.padding_end = {1}; },
       [](auto& op) { op.algorithm = ConvolutionAlgorithm::automatic; }});
}

TEST_F(PrimitiveCache, TellsProductsApart) {
  const MemoryDesc square = tensor({6, 6});
  const MemoryDesc turned = tensor({6, 6}, "ba");
  std::vector<Problem> problems;
  for (const auto& [src, weights, bias, dst] : {std::array{square, square, MemoryDesc(), square},
                                                {turned, square, {}, square},
                                                {square, turned, {}, square},
                                                {square, square, tensor({6}), square},
                                                {square, square, {}, turned}}) {
    problems.push_back({Matmul{src, weights, bias, dst}});
    problems.push_back({InnerProduct{src, weights, bias, dst}});
  }
  expect_separate_entries(problems);
}

TEST_F(PrimitiveCache, TellsGemmsApart) {
  expect_separate_entries<Gemm>(
      {.m = 4, .n = 5, .k = 6, .lda = 8, .ldb = 8, .ldc = 8},
      {[](auto& op) { op.column_major = true; }, [](auto& op) { op.transpose_a = true; },
       [](auto& op) { op.transpose_b = true; }, [](auto& op) { ++op.m; }, [](auto& op) { ++op.n; },
       [](auto& op) { ++op.k; }, [](auto& op) { op.alpha = 2; }, [](auto& op) { op.beta = 2; },
       [](auto& op) { ++op.lda; }, [](auto& op) { ++op.ldb; }, [](auto& op) { ++op.ldc; }});
}

TEST_F(PrimitiveCache, TellsLayersApart) {
  const MemoryDesc x = tensor({2, 4, 11});
  const MemoryDesc y = tensor({2, 4, 2});
  expect_separate_layers<Eltwise>({x, x, EltwiseAlgorithm::linear, 1, 2},
                                  {[](auto& op) { op.algorithm = EltwiseAlgorithm::clip; },
                                   [](auto& op) { op.alpha = 3; }, [](auto& op) { op.beta = 3; }});
  expect_separate_layers<Prelu>(
      {x, tensor({11}), x, Direction::backward},
      {[](auto& op) { op.weights = tensor({4, 1}); }, [](auto& op) { op.diff_weights = window({11}); }});
  expect_separate_layers<Softmax>({x, x},
                                  {[](auto& op) { op.axis = 1; }, [](auto& op) { op.logarithm = true; }});
  expect_separate_layers<Pooling>(
      {x, y, PoolingAlgorithm::average, {2}, {7}, {1}, {0}, {0}},
      {[](auto& op) { op.algorithm = PoolingAlgorithm::max; }, [](auto& op) { op.kernel = {3}; },
       [](auto& op) { op.strides = {6}; }, [](auto& op) { op.dilation = {2}; },
       [](auto& op) { op.padding = {1}; }, [](auto& op) { op.padding_end = {1}; }});
  expect_separate_layers<Lrn>(
      {x, x}, {[](auto& op) { op.algorithm = LrnAlgorithm::within_channel; }, [](auto& op) { op.size = 3; },
               [](auto& op) { op.alpha = 1; }, [](auto& op) { op.beta = 1; }, [](auto& op) { op.k = 2; }});
  expect_separate_layers<Resampling>({x, y}, {[](auto& op) { op.algorithm = ResamplingAlgorithm::linear; }});
  expect_separate_layers<Shuffle>({x, x, 1, 2},
                                  {[](auto& op) { op.axis = 0; }, [](auto& op) { op.groups = 4; }});
  expect_separate_normalizations<BatchNormalization>([](auto& op) { op.relu = true; });
  expect_separate_normalizations<LayerNormalization>([](auto& op) { op.rms = true; });
  expect_separate_normalizations<GroupNormalization>([](auto& op) { op.groups = 2; });
}

TEST_F(PrimitiveCache, TellsTransposedAndBackwardProductsApart) {
  const MemoryDesc x = tensor({2, 2, 1});
  const MemoryDesc weights = tensor({2, 2, 3});
  expect_separate_layers<Deconvolution>(
      {x,
       weights,
       {},
       tensor({2, 2, 3}),
       {1},
       {1},
       {0},
       {0},
       ConvolutionAlgorithm::automatic,
       Direction::backward_weights},
      {[](auto& op) { op.weights = tensor({2, 2, 3}, "cba"); }, [](auto& op) { op.bias = tensor({2}); },
       [](auto& op) { op.strides = {2}; }, [](auto& op) { op.dilation = op.padding = {2}; },
       [](auto& op) { op.dilation = op.padding_end = {2}; },
       [](auto& op) { op.algorithm = ConvolutionAlgorithm::direct; },
       [](auto& op) { op.diff_weights = tensor({2, 2, 3}, "cba"); },
       [](auto& op) { op.diff_bias = tensor({2}); }});
  // All fields of these two are equal.
  expect_separate_entries({{Convolution{x, x, {}, x}}, {Deconvolution{x, x, {}, x}}});
}

TEST_F(PrimitiveCache, TellsOperationsOnTensorsApart) {
  static const MemoryDesc x = tensor({4, 4});
  static const MemoryDesc turned = tensor({4, 4}, "ba");
  expect_separate_entries<Binary>(
      {x, x, x, BinaryAlgorithm::select, x},
      {[](auto& op) { op.left = turned; }, [](auto& op) { op.right = turned; },
       [](auto& op) { op.dst = turned; }, [](auto& op) { op.condition = turned; }});
  expect_separate_entries<Binary>({x, x, x}, {[](auto& op) { op.algorithm = BinaryAlgorithm::sub; }});
  expect_separate_entries<Reduction>(
      {x, tensor({4, 1}), ReductionAlgorithm::norm},
      {[](auto& op) { op.src = turned; }, [](auto& op) { op.dst = tensor({1, 4}); },
       [](auto& op) { op.algorithm = ReductionAlgorithm::max; }, [](auto& op) { op.p = 1; },
       [](auto& op) { op.epsilon = 1; }});
  expect_separate_entries<Concat>(
      {{x}, x}, {[](auto& op) { op.sources = {turned}; }, [](auto& op) { op.dst = turned; },
                 [](auto& op) { op.sources.push_back(tensor({0, 4})); }, [](auto& op) { op.axis = 1; }});
  expect_separate_entries<Sum>(
      {{x, x}, x}, {[](auto& op) { op.sources[1] = turned; }, [](auto& op) { op.dst = turned; },
                    [](auto& op) { op.sources.push_back(x); }, [](auto& op) { op.factors = {1, 2}; }});
}

TEST_F(PrimitiveCache, TellsOperationsOnSequencesApart) {
  expect_separate_layers<Rnn>(
      rnn({.algorithm = RnnAlgorithm::vanilla}),
      {[](auto& op) { op.weights = tensor(op.weights.dims()); },
       [](auto& op) { op.state_weights = tensor(op.weights.dims()); }, [](auto& op) { op.bias = {}; },
       [](auto& op) { op.src_state = {}; }, [](auto& op) { op.dst_state = {}; },
       [](auto& op) { op.order = RnnOrder::right_to_left; },
       [](auto& op) { op.activation = EltwiseAlgorithm::relu; }, [](auto& op) { op.alpha = 1; },
       [](auto& op) { op.beta = 1; }});
  expect_separate_entries<Rnn>(rnn({}),
                               {[](auto& op) { op.src_cell = {}; }, [](auto& op) { op.dst_cell = {}; }});
  static const MemoryDesc turned = tensor({4, 4}, "ba");
  expect_separate_entries<Attention>(attention({.queries = 4, .keys = 4, .key_size = 4}, {.weights = "ab"}),
                                     {[](auto& op) { op.src = turned; }, [](auto& op) { op.keys = turned; },
                                      [](auto& op) { op.values = turned; }, [](auto& op) { op.dst = turned; },
                                      [](auto& op) { op.mask = turned; }, [](auto& op) { op.scale = 2; },
                                      [](auto& op) { op.causal = CausalMask::top_left; }});
}

TEST_F(PrimitiveCache, TellsHintsApart) {
  const MemoryDesc open = tensor({4, 5}, "any");
  for (const char* tag : {"ab", "ba"}) {
    const MemoryDesc x = tensor({4, 5}, tag);
    const PrimitiveDesc forward(Softmax{x, x}, cpu);
    EXPECT_EQ(PrimitiveDesc(with_direction(Softmax{open, open}, Direction::backward), {}, cpu, forward)
                  .diff_src_desc(),
              x);
  }
}

TEST_F(PrimitiveCache, TellsLayoutsApart) {
  const Dims dims{8, 8};
  std::vector<Problem> problems;
  for (const MemoryDesc& desc :
       {tensor(dims), tensor(dims, "ba"), tensor(dims, "Ba4b"), tensor(dims, "Ba2b"), tensor(dims, "AB2a2b"),
        tensor(dims, "AB2b2a"), MemoryDesc(dims, f16), MemoryDesc(dims, bf16), window(dims, "ab", 1, 2),
        window(dims, "ab", 2, 1)}) {
    problems.push_back({Reorder{desc, {dims, f64}}});
    problems.push_back({Reorder{{dims, f64}, desc}});
  }
  expect_separate_entries(problems);
}

TEST_F(PrimitiveCache, TellsAttributesApart) {
  using enum EltwiseAlgorithm;
  const auto pick = [](const Dims& condition) {
    return binary(BinaryAlgorithm::select, tensor({6}), tensor(condition));
  };
  std::vector<Problem> problems;
  for (const Attributes& attributes :
       std::initializer_list<Attributes>{{},
                                         {.store_mode = StoreMode::add},
                                         {.store_mode = StoreMode::sub},
                                         {.scratchpad = ScratchpadMode::user},
                                         {.deterministic = true},
                                         {{eltwise(linear, 2, 3)}},
                                         {{eltwise(linear, 1, 3)}},
                                         {{eltwise(linear, 2, 4)}},
                                         {{eltwise(clip, 2, 3)}},
                                         {{sum(1)}},
                                         {{sum(2)}},
                                         {{sum(2), eltwise(abs)}},
                                         {{eltwise(abs), sum(2)}},
                                         {{binary(BinaryAlgorithm::add, tensor({6}))}},
                                         {{binary(BinaryAlgorithm::mul, tensor({6}))}},
                                         {{binary(BinaryAlgorithm::add, tensor({6, 1}))}},
                                         {{binary(BinaryAlgorithm::add, {{6}, s8})}},
                                         {{prelu(tensor({6}))}},
                                         {{prelu(tensor({6, 1}))}},
                                         {.scales = {{Arg::src}}},
                                         {.scales = {{Arg::dst}}},
                                         {.scales = {{Arg::src, 2}}},
                                         {.scales = {{Arg::src, 2, {3}}}},
                                         {.scales = {{Arg::src, 0, {}, f16}}},
                                         {.zero_points = {{Arg::src}}},
                                         {.math_mode = MathMode::bf16},
                                         {{pick({6})}},
                                         {{pick({6, 1})}}}) {
    problems.push_back({matmul(6, 6, 6), attributes});
  }
  problems.push_back({.operation = matmul(6, 6, 6), .threads = 1});
  expect_separate_entries(problems);
}

TEST_F(PrimitiveCache, TellsInstructionSetsApart) {
  if (max_cpu_isa() < Isa::avx2) GTEST_SKIP() << "avx2 is not available";
  for (const Isa isa : {Isa::avx2, Isa::baseline}) {
    set_max_cpu_isa(isa);
    expect_separate_entries({{matmul(6, 6, 6)}});
  }
}

}  // namespace
}  // namespace primjit::test
