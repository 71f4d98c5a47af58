// Fails each allocation, mapping and start of a thread in turn.

#include <primjit/primjit.h>

#include <algorithm>
#include <cstring>

#include "tests/faults/sweep.hpp"
#include "tests/support/child.hpp"
#include "tests/support/fixtures.hpp"
#include "tests/support/folder.hpp"
#include "tests/support/samples.hpp"
#include "tests/support/shapes.hpp"

// C structs start from zeros.
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

namespace primjit::test {
namespace {

constexpr std::array failures{Effect::fails_once, Effect::keeps_failing};

class Shortage : public SettingsTest {
 protected:
  // LLVM then compiles each kernel once.
  Shortage() { set_cache_directory(folder_.path("cache")); }
  ~Shortage() override { set_cache_directory(""); }

  // Describes, makes and runs the problem under each fault, with the first implementation or the one named.
  void expect_survival(const Problem& problem, Effect effect, const std::string& impl = "") const {
    SCOPED_TRACE(to_string(problem));
    const auto make = [&] {
      PrimitiveDesc desc = describe(problem);
      if (!impl.empty()) desc.select_impl(impl);
      return Primitive(desc);
    };
    const Solved solved(problem);
    Call call(make().desc(), solved.inputs);
    call.run(make());
    ASSERT_EQ(call.mismatches(solved.expected), "");
    const Memory& result = call[operands_of(problem).outputs.begin()->first].memory();
    const std::span bytes(result.map<char>(), result.desc().size_bytes());
    const std::vector right(bytes.begin(), bytes.end());
    const Job job{[&] { make().execute(stream, call.args()); },
                  [&] { return std::ranges::equal(bytes, right); }, [&] { std::ranges::fill(bytes, -1); }};
    EXPECT_GT(sweep(job, Resource::allocation, effect), 50);
    EXPECT_EQ(sweep(job, Resource::mapping, effect) > 0, impl != "ref");
  }

 private:
  Folder folder_;
};

TEST_F(Shortage, InEveryPrimitiveIsAnErrorAndLeavesNothingBehind) {
  if (!has_backend("x64") || !has_backend("llvm")) GTEST_SKIP() << "some would be interpreted";
  for (const Problem& problem : problems_on({1, 6, 2, 3}, tagged("axb")))
    expect_survival(problem, Effect::fails_once);
  expect_survival({rnn({.steps = 2})}, Effect::fails_once);
}

TEST_F(Shortage, InWinogradsCandidateIsAnError) {
  if (!has_backend("x64")) GTEST_SKIP() << "there is none";
  Convolution op =
      convolution({.src = {1, 8, 5, 5}, .outputs = 8, .kernel = {3, 3}}, {"nhwc", "any", "nhwc"});
  op.algorithm = ConvolutionAlgorithm::automatic;
  op.src = typed(op.src, u8);
  op.weights = {op.weights.dims(), s8, "any"};
  expect_survival({op}, Effect::fails_once, "x64:winograd");
}

TEST_F(Shortage, ThatLastsIsAnErrorInEveryBackEnd) {
  const Problem problem{matmul(5, 9, 7), {.post_ops = {eltwise(EltwiseAlgorithm::tanh)}}};
  for (const char* backend : {"x64", "llvm", "ref"}) {
    if (has_backend(backend)) expect_survival(problem, Effect::keeps_failing, backend);
  }
}

TEST_F(Shortage, IsAnErrorWhileAnotherPrimitiveKeepsWorking) {
  const Problem problem{matmul(5, 9, 7)};
  const Solved solved(problem);
  const Primitive kept(describe(problem));
  const Call call(kept.desc(), solved.inputs);
  set_verbose_callback([](std::string_view) {});
  set_verbose(true);
  const auto act = [&] {
    const Memory large({{1 << 20}, f32}, cpu);
    const Memory small({{2, 5, 3}, s8, "aBc16b"}, cpu);
    reorder(stream, small, {{2, 5, 3}, f32});
    kept.bind(stream, call.args())();
    EXPECT_FALSE(describe({matmul(3, 4, 5)}).explain().empty());
  };
  for (const Effect effect : failures) {
    EXPECT_GT(sweep({act}, Resource::allocation, effect), 50);
    EXPECT_GT(sweep({act}, Resource::mapping, effect), 0);
  }
  EXPECT_EQ(solved.faults(kept), "");
}

// A product of ones through the C API, on so many threads.
Job product_in_c(std::vector<float>& dst, std::int64_t size, int threads) {
  dst.resize(size * size);
  const auto act = [&dst, size, threads, ones = std::vector<float>(size * size, 1)]() mutable {
    const primjit_memory_desc_t square{.ndims = 2, .dims = {size, size}, .data_type = primjit_f32};
    const primjit_matmul_desc_t op{.kind = primjit_matmul, .src = square, .weights = square, .dst = square};
    const primjit_primitive_attr_t attr{.threads = threads};
    primjit_engine_t engine = nullptr;
    primjit_stream_t stream = nullptr;
    primjit_primitive_desc_t desc = nullptr;
    primjit_primitive_t primitive = nullptr;
    primjit_memory_t factor = nullptr;
    primjit_memory_t result = nullptr;
    const primjit_memory_desc_t* answer = nullptr;
    primjit_status_t status = primjit_engine_create(&engine, primjit_cpu, 0);
    if (status == primjit_success) status = primjit_stream_create(&stream, engine, nullptr);
    if (status == primjit_success) status = primjit_primitive_desc_create(&desc, &op, &attr, engine, nullptr);
    if (status == primjit_success)
      status = primjit_primitive_desc_query(desc, primjit_query_dst_md, 0, &answer);
    if (status == primjit_success) status = primjit_primitive_create(&primitive, desc);
    if (status == primjit_success) status = primjit_memory_create(&factor, &square, engine, ones.data());
    if (status == primjit_success) status = primjit_memory_create(&result, answer, engine, dst.data());
    const std::array<primjit_exec_arg_t, 3> args{
        {{PRIMJIT_ARG_SRC, factor}, {PRIMJIT_ARG_WEIGHTS, factor}, {PRIMJIT_ARG_DST, result}}};
    if (status == primjit_success) status = primjit_primitive_execute(primitive, stream, 3, args.data());
    primjit_memory_destroy(result);
    primjit_memory_destroy(factor);
    primjit_primitive_destroy(primitive);
    primjit_primitive_desc_destroy(desc);
    primjit_stream_destroy(stream);
    primjit_engine_destroy(engine);
    if (status == primjit_out_of_memory) throw std::bad_alloc();
  };
  return {act, [&dst, size] { return std::ranges::count(dst, static_cast<float>(size)) == size * size; },
          [&dst] { std::ranges::fill(dst, 0); }};
}

TEST(ShortageInC, IsAStatus) {
  std::vector<float> dst;
  for (const Effect effect : failures)
    EXPECT_GT(sweep(product_in_c(dst, 9, 1), Resource::allocation, effect), 50);
  EXPECT_TRUE(contains(primjit_last_error(), "out of memory"));
}

// Each in a child, which meets what the library does only once in a process, if this test runs alone.
std::int64_t sweep_in_children(const Job& job, Resource resource, Effect effect) {
  std::int64_t number = 0;
  while (holds_in_child([&] { return survives(job, resource, number, effect) && Fault::has_struck(); }))
    ++number;
  EXPECT_TRUE(holds_in_child([&] { return survives(job, resource, number, effect) && !Fault::has_struck(); }))
      << "at call " << number;
  return counted(number);
}

TEST(ShortageInC, InTheFirstCallOfAProcessIsForgotten) {
  if (!__builtin_cpu_supports("avx2")) GTEST_SKIP() << "LLVM would start, which allocates";
  std::vector<float> dst;
  EXPECT_GT(sweep_in_children(product_in_c(dst, 9, 0), Resource::allocation, Effect::fails_once), 50);
  EXPECT_GT(sweep_in_children(product_in_c(dst, 10, 0), Resource::mapping, Effect::fails_once), 0);
}

TEST(ShortageOfThreads, CostsOnlySpeed) {
  if (!threads_after_fork) GTEST_SKIP() << "ThreadSanitizer allows no new threads after fork";
  std::vector<float> dst;
  Job job = product_in_c(dst, 160, 4);
  job.is_unharmed = [] { return false; };
  for (const Effect effect : failures) EXPECT_EQ(sweep_in_children(job, Resource::thread, effect), 3);
}

}  // namespace
}  // namespace primjit::test
