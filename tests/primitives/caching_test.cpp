#include <latch>
#include <thread>

#include "tests/support/fixtures.hpp"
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
  // Any tile of up to eight rows divides both batches, so that the second needs no new tail.
  for (const auto& [old, fresh] : {std::pair<Operation, Operation>{layer(840), layer(1680)},
                                   {matmul(840, 64, 128), matmul(1680, 64, 128)}}) {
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
       [](auto& op) { op.algorithm = ConvolutionAlgorithm::direct; }});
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
