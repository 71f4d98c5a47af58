#include <dlfcn.h>

#include <atomic>
#include <thread>

#include "tests/dnnl/support.hpp"
#include "tests/support/allocations.hpp"
#include "tests/support/child.hpp"

namespace drop_in {
namespace {

// Rows of two ones, by packed weights, plus an operand with as many rows, through a prelu.
class OpenProduct {
 public:
  OpenProduct()
      : pd_(cpu(), plain({runtime, 2}), any({2, 2}), plain({runtime, 2}), with_post_ops([](post_ops& chain) {
              chain.append_binary(algorithm::binary_add, plain({runtime, 1}));
              chain.append_prelu(0b01);
            })),
        code_(pd_),
        weights_(filled(pd_.weights_desc(), {1, -2, 3, -4})) {}

  const matmul& code() const { return code_; }

  Args args(int rows) const {
    return {{DNNL_ARG_SRC, filled(plain({rows, 2}), Values(2 * rows, 1))},
            {DNNL_ARG_WEIGHTS, weights_},
            {DNNL_ARG_ATTR_MULTIPLE_POST_OP(0) | DNNL_ARG_SRC_1, filled(plain({rows, 1}), Values(rows, 1))},
            {DNNL_ARG_ATTR_MULTIPLE_POST_OP(1) | DNNL_ARG_WEIGHTS, filled(plain({rows}), Values(rows, 2))},
            {DNNL_ARG_DST, memory(plain({rows, 2}), cpu())}};
  }

  bool is_right(int rows) const {
    const Args given = args(rows);
    execute(code_, given);
    Values expected;
    for (int row = 0; row < rows; ++row) expected.insert(expected.end(), {5, -10});
    return values_of(given.at(DNNL_ARG_DST)) == expected;
  }

 private:
  matmul::primitive_desc pd_;
  matmul code_;
  memory weights_;
};

TEST(Execution, ChecksEveryArgumentBeforeItWrites) {
  const memory::desc x = plain({2, 3});
  const matmul code({cpu(), x, plain({3, 3}), plain({1, 3}), x});
  const Args right{
      {DNNL_ARG_SRC, filled(x, Values(6, 1))},
      {DNNL_ARG_WEIGHTS, filled(plain({3, 3}), Values(9, 1))},
      {DNNL_ARG_BIAS, filled(plain({3}), {0, 1, 2})},  // A dimension of size 1 makes no difference.
      {DNNL_ARG_DST, filled(x, Values(6, 7))},
      {DNNL_ARG_MEAN, memory(plain({9}), cpu())}};
  for (const memory& wrong : {memory(plain({3, 2}), cpu()), memory(plain({2, 3}, Type::s32), cpu()),
                              memory({{2, 3}, Type::f32, Tag::ba}, cpu()), memory(x, cpu(), DNNL_MEMORY_NONE),
                              memory(), right.at(DNNL_ARG_DST)}) {
    Args args = right;
    args[DNNL_ARG_SRC] = wrong;
    EXPECT_EQ(status_of([&] { execute(code, args); }), dnnl_invalid_arguments);
  }
  EXPECT_EQ(dnnl_primitive_execute(code.get(), nullptr, 0, nullptr), dnnl_invalid_arguments);
  EXPECT_EQ(dnnl_primitive_execute(code.get(), stream(cpu()).get(), 3, nullptr), dnnl_invalid_arguments);
  EXPECT_EQ(values_of(right.at(DNNL_ARG_DST)), Values(6, 7));
  execute(code, right);
  EXPECT_EQ(values_of(right.at(DNNL_ARG_DST)), (Values{3, 4, 5, 3, 4, 5}));
}

TEST(Execution, TakesAParentForItsSubmemoryAndAnotherRankForRowMajor) {
  const memory whole = filled(plain({2, 3}), {1, 2, 3, 4, 5, 6});
  const memory flat = filled(plain({4}), {0, 0, 0, 0});
  const reorder code({cpu(), whole.get_desc().submemory_desc({2, 2}, {0, 1}), cpu(), plain({2, 2})});
  execute(code, {{DNNL_ARG_FROM, whole}, {DNNL_ARG_TO, flat}});
  EXPECT_EQ(values_of(flat), (Values{2, 3, 5, 6}));
  const reorder beyond({cpu(), plain({3, 3}).submemory_desc({2, 2}, {1, 1}), cpu(), plain({2, 2})});
  EXPECT_EQ(status_of([&] { execute(beyond, {{DNNL_ARG_FROM, whole}, {DNNL_ARG_TO, flat}}); }),
            dnnl_invalid_arguments);
}

TEST(Execution, RunTimeDimensionsTakeAnySizeThatAgrees) {
  const OpenProduct product;
  for (const int rows : {3, 3, 1, 0, 70, 3}) EXPECT_TRUE(product.is_right(rows)) << rows;
  for (const memory::desc& wrong : {plain({4, 2}), plain({3, 5}), plain({3, 2}, Type::bf16),
                                    memory::desc({3, 2}, Type::f32, Tag::ba), plain({6})}) {
    Args args = product.args(3);
    args[DNNL_ARG_SRC] = memory(wrong, cpu());
    EXPECT_EQ(status_of([&] { execute(product.code(), args); }), dnnl_invalid_arguments);
  }
}

TEST(Execution, RunTimeStridesServeMatmulAndReorder) {
  const memory::desc open({runtime, runtime}, Type::f32, {runtime, runtime});
  const memory a = filled({{2, 2}, Type::f32, {5, 1}}, {1, 2, 3, 4});
  const memory b = filled({{2, 2}, Type::f32, Tag::ba}, {1, 0, 10, 1});
  const memory c(plain({2, 2}), cpu());
  execute(matmul({cpu(), open, open, open}), {{DNNL_ARG_SRC, a}, {DNNL_ARG_WEIGHTS, b}, {DNNL_ARG_DST, c}});
  EXPECT_EQ(values_of(c), (Values{21, 2, 43, 4}));
  execute(reorder({cpu(), open, cpu(), open}), {{DNNL_ARG_FROM, b}, {DNNL_ARG_TO, c}});
  EXPECT_EQ(values_of(c), (Values{1, 0, 10, 1}));
}

TEST(Execution, AllocatesNothingOnceWarm) {
  if (!primjit::test::allocation_count()) GTEST_SKIP() << "a sanitizer has replaced the allocator";
  const stream queue(cpu());
  const auto listed = [](const Args& args) {
    std::vector<dnnl_exec_arg_t> list;
    for (const auto& [id, tensor] : args) list.push_back({id, tensor.get()});
    return list;
  };
  const OpenProduct open;
  const matmul fixed({cpu(), plain({2, 2}), plain({2, 2}), plain({2, 2})});
  Args all[] = {open.args(2), open.args(9), open.args(2)};
  all[2][DNNL_ARG_WEIGHTS] = all[2][DNNL_ARG_SRC];
  const std::vector<dnnl_exec_arg_t> lists[] = {listed(all[0]), listed(all[1]), listed(all[2])};
  const float x[4] = {};
  const std::int8_t bytes[4] = {};
  const int offset = 0;
  float alpha = 2;
  float y[4];
  int sums[4];
  const auto calls_succeed = [&] {
    int failures = 0;
    for (int i = 0; i < 3; ++i)
      failures +=
          dnnl_primitive_execute((i < 2 ? open.code() : fixed).get(), queue.get(), 5, lists[i].data());
    failures += dnnl_sgemm('N', 'N', 2, 2, 2, ++alpha, x, 2, x, 2, 0, y, 2);
    return failures +
               dnnl_gemm_s8s8s32('N', 'N', 'F', 2, 2, 2, 2, bytes, 2, 1, bytes, 2, 1, 0, sums, 2, &offset) ==
           0;
  };
  ASSERT_TRUE(calls_succeed());
  const auto before = primjit::test::allocation_count();
  const bool succeeded = calls_succeed();
  EXPECT_EQ(primjit::test::allocation_count(), before);
  EXPECT_TRUE(succeeded);
}

TEST(Execution, SeveralThreadsShareAPrimitive) {
  const OpenProduct open;
  const LargeProduct large;
  std::atomic<int> wrong = 0;
  std::vector<std::jthread> threads;
  for (int thread = 0; thread < 4; ++thread) {
    threads.emplace_back([&, thread] {
      for (int i = 0; i < 200; ++i)
        wrong += open.is_right(1 + (thread + i) % 5) && (i % 40 != 0 || large()) ? 0 : 1;
    });
  }
  threads.clear();
  EXPECT_EQ(wrong, 0);
}

TEST(Execution, OpenMpThatIsLoadedLaterIsFound) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto follows_it = [] {
    const int before = thread_count();
    const LargeProduct unused;
    void* runtime = dlopen("libgomp.so.1", RTLD_NOW | RTLD_GLOBAL);
    reinterpret_cast<void (*)(int)>(dlsym(runtime, "omp_set_num_threads"))(7);
    return LargeProduct()() && thread_count() == before + 6;
  };
  EXPECT_EXIT(_exit(follows_it() ? 0 : 1), testing::ExitedWithCode(0), "");
}

TEST(Execution, WithoutOpenMpThePoolRunsAlsoInAForkedChild) {
  setenv("PRIMJIT_NUM_THREADS", "3", 1);
  const LargeProduct product;
  EXPECT_TRUE(product());
  EXPECT_GT(thread_count(), 1);
  EXPECT_TRUE(primjit::test::holds_in_child(
      [&] { return product() && thread_count() > 1 && OpenProduct().is_right(11); }));
}

}  // namespace
}  // namespace drop_in
