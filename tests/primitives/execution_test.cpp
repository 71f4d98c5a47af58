#include <pthread.h>
#include <xmmintrin.h>

#include <algorithm>
#include <cfenv>
#include <primjit/unstable.hpp>
#include <thread>

#include "tests/support/allocations.hpp"
#include "tests/support/fixtures.hpp"
#include "tests/support/samples.hpp"
#include "tests/support/shapes.hpp"

namespace primjit::test {
namespace {

using ExecutionTest = IsaTest;
INSTANTIATE_TEST_SUITE_P(, ExecutionTest, each_isa(), isa_name);

// Runs the jobs last to first: on the calling thread, or each on a thread of its own.
class HostExecutor : public Executor {
 public:
  HostExecutor(int width, bool threaded) : width_(width), threaded_(threaded) {}

  int num_threads() const override { return width_; }
  void parallel_for(int count, Job job, void* context) override {
    most_jobs = std::max(most_jobs, count);
    std::vector<std::jthread> threads;
    for (int index = count - 1; index >= 0; --index) {
      if (threaded_) {
        threads.emplace_back(job, context, index);
      } else {
        job(context, index);
      }
    }
  }

  int most_jobs = 0;

 private:
  int width_;
  bool threaded_;
};

// Each has work for several threads, and the first two need scratch memory.
std::vector<Problem> threaded_problems(Data data = Data::exact) {
  const ConvolutionShape shape{.src = {1, 40, 20, 20}, .outputs = 50, .kernel = {3, 3}, .padding = {1, 1}};
  return {{.operation = convolution(shape, {"nchw", "oihw", "nChw8c"}), .data = data},
          {.operation = matmul(90, 700, 130, {.weights = "ba"}), .data = data},
          {.operation = matmul(2, 9000, 40), .data = data},
          {.operation = Reorder{tensor({400, 300}), tensor({400, 300}, "ba")}, .data = data},
          {.operation = rnn({.steps = 6, .batch = 4, .units = 100, .inputs = 9}), .data = data},
          {.operation = rnn({RnnAlgorithm::gru, RnnOrder::both_summed, 1, 5, 4, 80, 9}), .data = data},
          {.operation = attention({.heads = {4}, .keys = 5000, .key_size = 24, .shared_heads = {1}}),
           .data = data}};
}

// Those, every pass of every layer, and sums that are long for the few results that they give.
std::vector<Problem> problems_of_every_kind() {
  std::vector<Problem> problems = threaded_problems();
  for (const Problem& problem : problems_on({2, 36, 24, 24}, tagged("nhwc"))) problems.push_back(problem);
  for (const Operation& pass : passes_of(rnn({.layers = 2, .steps = 6, .batch = 6, .units = 130})))
    problems.push_back({pass});
  problems.push_back(
      {attention({.heads = {2}, .queries = 200, .keys = 300, .causal = CausalMask::bottom_right})});
  problems.push_back({Reduction{tensor({2, 100'000}), tensor({2, 1})}});
  problems.push_back({Reduction{tensor({10'000, 20}), tensor({1, 20})}});
  problems.push_back({Softmax{tensor({1, 100'000}), tensor({1, 100'000})}});
  for (Problem& problem : problems) problem.data = Data::full;
  return problems;
}

TEST_P(ExecutionTest, LargeWorkTakesItsThreadCountFromTheAttributes) {
  for (const int threads : {1, 5}) {
    const Problem problem{matmul(300, 300, 300, {.weights = "ab"}), {.threads = threads}};
    const PrimitiveDesc desc = describe(problem);
    const Memory x(desc.src_desc(), cpu);
    std::fill_n(x.map<float>(), 300 * 300, 1.0F);
    const auto host = std::make_shared<HostExecutor>(8, false);
    Primitive(desc).execute(Stream(cpu, host),
                            {{Arg::src, x}, {Arg::weights, x}, {Arg::dst, {desc.dst_desc(), cpu}}});
    EXPECT_EQ(host->most_jobs, threads == 1 ? 0 : threads);
  }
  EXPECT_TRUE(
      refuses([&] { return PrimitiveDesc(matmul(2, 2, 2), {.threads = -1}, cpu); }, {"-1", "threads"}));
}

TEST_P(ExecutionTest, LargePackingTakesItsThreadCountFromTheAttributes) {
  if (GetParam() < Isa::avx2) GTEST_SKIP() << "only tuned kernels have weights with derived bytes";
  set_num_threads(8);
  for (const DataType type : {f32, s8}) {
    const MemoryDesc image({1, 256, 14, 14}, type, "nhwc");
    const Memory weights({{256, 256, 3, 3}, type}, cpu);
    std::fill_n(static_cast<char*>(weights.data_handle()), weights.desc().size_bytes(), 0);
    const Convolution layer{
        .src = image, .weights = {weights.desc().dims(), type, "any"}, .dst = image, .padding = {1, 1}};
    for (const PrimitiveDesc& user : candidates({layer, cpu})) {
      for (const int threads : {1, 3}) {
        const auto host = std::make_shared<HostExecutor>(8, false);
        Primitive({Reorder{weights.desc(), user.weights_desc()}, {.threads = threads}, cpu})
            .execute(Stream(cpu, host), {{Arg::src, weights}, {Arg::dst, {user.weights_desc(), cpu}}});
        EXPECT_LE(host->most_jobs, threads == 1 ? 0 : threads) << user.impl_info_str();
      }
    }
  }
}

TEST_P(ExecutionTest, SmallCallTakesBareHandlesInTheOrderOfItsArguments) {
  const PrimitiveDesc desc(matmul(1, 2, 1), cpu);
  ASSERT_EQ(desc.args(), (std::vector{Arg::src, Arg::weights, Arg::dst}));
  float x[] = {2, 3};
  float w[] = {10, 100};
  float y = 0;
  const auto run = [&](const std::vector<void*>& handles) {
    Primitive(desc).execute_on_handles(Stream(cpu), handles);
  };
  EXPECT_TRUE(refuses([&] { run({x, w}); }, {"2 handles", "3 arguments"}));
  EXPECT_TRUE(refuses([&] { run({x, nullptr, &y}); }, {"weights", "no buffer"}));
  EXPECT_EQ(y, 0);
  run({x, w, &y});
  EXPECT_EQ(y, 320);
}

TEST_P(ExecutionTest, LargeWorkRunsOnAnyHostExecutor) {
  int most_jobs = 0;
  for (Problem& problem : threaded_problems()) {
    problem.attributes.scratchpad = ScratchpadMode::user;
    const Solved solved(problem);
    for_each_impl(problem, [&](const Primitive& primitive) {
      for (const auto& [width, threaded] : {std::pair{1, false}, {2, false}, {3, true}, {16, true}}) {
        const auto executor = std::make_shared<HostExecutor>(width, threaded);
        Call call(primitive.desc(), solved.inputs);
        call.run(primitive, Stream(cpu, executor));
        EXPECT_EQ(call.mismatches(solved.expected), "") << width << " threads";
        EXPECT_EQ(call.damage(), "");
        EXPECT_LE(executor->most_jobs, problem.threads);
        most_jobs = std::max(most_jobs, executor->most_jobs);
      }
    });
  }
  EXPECT_GT(most_jobs, 1);
}

void on_a_stack_of(std::size_t bytes, std::function<void()> body) {
  pthread_attr_t attributes;
  ASSERT_EQ(pthread_attr_init(&attributes) | pthread_attr_setstacksize(&attributes, bytes), 0);
  const auto start = [](void* function) -> void* {
    (*static_cast<std::function<void()>*>(function))();
    return nullptr;
  };
  pthread_t thread{};
  ASSERT_EQ(pthread_create(&thread, &attributes, start, &body), 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

TEST_P(ExecutionTest, LargeWorkFitsASmallStack) {
  if (!allocation_count()) GTEST_SKIP() << "a sanitizer makes frames larger";
  for (const Problem& problem : threaded_problems()) {
    const Solved solved(problem);
    for (const PrimitiveDesc& desc : candidates(describe(problem))) {
      if (!is_judged_by_reference(desc, problem)) continue;
      const Primitive primitive(desc);
      on_a_stack_of(128 << 10, [&] { EXPECT_EQ(solved.faults(primitive), "") << desc.impl_info_str(); });
    }
  }
}

TEST_P(ExecutionTest, LargestChainsAreMadeWithinTheStatedStack) {
  if (!allocation_count()) GTEST_SKIP() << "a sanitizer makes frames larger";
  for (const DataType type : {f32, f64}) {
    const MemoryDesc x({4, 4}, type);
    Attributes attributes;
    attributes.post_ops.assign(32, eltwise(EltwiseAlgorithm::mish));
    for (const Operation& operation :
         {Operation(Matmul{x, x, {}, x}), Operation(Sum{.sources = std::vector(256, x), .dst = x})}) {
      on_a_stack_of(1 << 20, [&] { EXPECT_NO_THROW(Primitive(PrimitiveDesc(operation, attributes, cpu))); });
    }
  }
}

TEST_P(ExecutionTest, AScratchpadMayShareAHandleOnlyWithAViewPastIt) {
  const MemoryDesc x({2, 64, 8}, f32);
  const MemoryDesc far = MemoryDesc({1002, 64, 8}, f32).submemory(x.dims(), {1000, 0, 0});
  std::vector<float> input(x.element_count(), 3);
  std::vector<float> arena(far.size_bytes() / 4);
  const auto run = [&](const MemoryDesc& dst) {
    const PrimitiveDesc desc(Attention{.src = x, .keys = x, .values = x, .dst = dst},
                             {.scratchpad = ScratchpadMode::user, .threads = 1}, cpu);
    const Memory threes(x, cpu, input.data());
    Primitive(desc).execute(Stream(cpu), {{Arg::src, threes},
                                          {Arg::keys, threes},
                                          {Arg::values, threes},
                                          {Arg::dst, {dst, cpu, arena.data()}},
                                          {Arg::scratchpad, {desc.scratchpad_desc(), cpu, arena.data()}}});
  };
  EXPECT_TRUE(refuses([&] { run(x); }, {"scratchpad", "data handle of dst"}));
  run(far);
  EXPECT_FLOAT_EQ(arena.back(), 3);
}

TEST_P(ExecutionTest, LargePrimitiveRunsOnFourThreadsAtOnce) {
  std::vector<Problem> problems = threaded_problems();
  // These keep what one stage finds in scratch memory for the next.
  const MemoryDesc x = tensor({8, 20, 100});
  problems.push_back({Softmax{x, x}});
  problems.push_back({BatchNormalization{x, x}});
  for (const Problem& problem : problems) {
    // With the same inputs in every thread, shared scratch memory would go unnoticed.
    std::vector<Solved> variants;
    for (int i = 0; i < 4; ++i) {
      Problem variant = problem;
      variant.values = make_inputs(problem);
      std::ranges::rotate(variant.values[Arg::src], variant.values[Arg::src].begin() + i);
      variants.emplace_back(variant);
    }
    for_each_impl(problem, [&](const Primitive& primitive) {
      std::vector<std::jthread> threads;
      for (const Solved& solved : variants) {
        threads.emplace_back([&] {
          Call call(primitive.desc(), solved.inputs);
          for (int round = 0; round < 4; ++round) {
            call.run(primitive);
            EXPECT_EQ(call.mismatches(solved.expected), "");
          }
        });
      }
    });
  }
}

// The bytes of every output.
std::string outputs_of(const Primitive& primitive, Call& call) {
  primitive.execute(Stream(Engine::cpu()), call.args());
  const PrimitiveDesc& desc = primitive.desc();
  std::string bytes;
  for (const Arg arg : std::span(desc.args()).last(desc.num_outputs())) {
    // A guarded buffer ends at the last element, which may be before the end of a row's pitch.
    const MemoryDesc& output = call[arg].desc();
    const std::int64_t last = output.offset_of(index_at(output.element_count() - 1, output.dims()));
    bytes.append(call[arg].memory().map<char>(), size_of(output.type(), last + 1));
  }
  return bytes;
}

TEST_P(ExecutionTest, LargeWarmExecutionRepeatsItsBitsAndAllocatesNothing) {
  for (Problem& problem : problems_of_every_kind()) {
    SCOPED_TRACE(to_string(problem));
    const Inputs inputs = inputs_with_workspace(problem);
    for (const int threads : {1, 3}) {
      problem.threads = threads;
      for_each_impl(problem, [&](const Primitive& primitive) {
        Call call(primitive.desc(), inputs);
        const BoundCall bound = primitive.bind(stream, call.args());
        const std::string first = outputs_of(primitive, call);
        bound();
        const auto before = allocation_count();
        primitive.execute(stream, call.args());
        bound();
        const auto after = allocation_count();
        EXPECT_EQ(after, before) << threads << " threads";
        EXPECT_TRUE(outputs_of(primitive, call) == first) << threads << " threads";
      });
    }
  }
}

TEST_P(ExecutionTest, LargeDeterministicResultsIgnoreTheThreadCount) {
  for (Problem& problem : problems_of_every_kind()) {
    problem.attributes.deterministic = true;
    SCOPED_TRACE(to_string(problem));
    const Inputs inputs = inputs_with_workspace(problem);
    using Outcome = std::pair<std::string, std::string>;
    const auto outcomes_with = [&](int threads) {
      problem.threads = threads;
      std::vector<Outcome> outcomes;
      for_each_impl(problem, [&](const Primitive& primitive) {
        Call call(primitive.desc(), inputs);
        outcomes.emplace_back(primitive.desc().impl_info_str(), outputs_of(primitive, call));
      });
      return outcomes;
    };
    const std::vector<Outcome> alone = outcomes_with(1);
    for (const int threads : {3, 16}) EXPECT_TRUE(outcomes_with(threads) == alone) << threads << " threads";
  }
}

TEST_P(ExecutionTest, LargeWorkIgnoresAndKeepsTheCallersFloatMode) {
  constexpr unsigned status_flags = 0x3f;
  constexpr unsigned flush_subnormals = 0x8040;
  const unsigned usual = _mm_getcsr();
  const MemoryDesc x = tensor({200, 300});
  for (Problem problem : {Problem{matmul(3, 5, 7)}, {matmul(90, 300, 130)}, {Softmax{x, x}}}) {
    problem.data = Data::full;
    // Every result is rounded, and is subnormal.
    problem.attributes.post_ops = {eltwise(EltwiseAlgorithm::linear, 1e-20f),
                                   eltwise(EltwiseAlgorithm::linear, 1e-21f)};
    const Inputs inputs = make_inputs(problem);
    for_each_impl(problem, [&](const Primitive& primitive) {
      const Values expected = Call(primitive.desc(), inputs).run(primitive);
      const Stream inheriting(cpu, std::make_shared<HostExecutor>(3, true));
      for (const unsigned mode : {usual | flush_subnormals, usual | _MM_ROUND_UP, usual & ~_MM_MASK_MASK}) {
        for (int route = 0; route < 3; ++route) {
          Call call(primitive.desc(), inputs);
          const BoundCall bound = primitive.bind(stream, call.args());
          _mm_setcsr(mode & ~status_flags);
          route == 0 ? bound() : primitive.execute(route == 1 ? stream : inheriting, call.args());
          const unsigned afterwards = _mm_getcsr();
          _mm_setcsr(usual);
          EXPECT_EQ(afterwards | status_flags, mode | status_flags);
          EXPECT_TRUE(call[Arg::dst].read() == expected) << "mode " << mode << ", route " << route;
        }
      }
    });
  }
}

TEST_P(ExecutionTest, TheRoundingModeAtCreationAndInTheX87UnitMakesNoDifference) {
  set_cache_capacity(0);
  const MemoryDesc x = tensor({9, 31});
  for (Problem problem : {Problem{matmul(3, 35, 7)},
                          {Softmax{x, x}},
                          {Reduction{x, tensor({9, 1}), ReductionAlgorithm::mean}}}) {
    problem.data = Data::full;
    problem.attributes.post_ops = {eltwise(EltwiseAlgorithm::gelu_tanh)};
    const Inputs inputs = make_inputs(problem);
    for_each_impl(problem, [&](const Primitive& usual) {
      const Values expected = Call(usual.desc(), inputs).run(usual);
      for (const int mode : {FE_UPWARD, FE_TOWARDZERO}) {
        Call call(usual.desc(), inputs);
        std::fesetround(mode);
        PrimitiveDesc desc = describe(problem);
        desc.select_impl(usual.desc().impl_info_str());
        Primitive(desc).execute(stream, call.args());
        const int afterwards = std::fegetround();
        std::fesetround(FE_TONEAREST);
        EXPECT_EQ(afterwards, mode);
        EXPECT_TRUE(call[Arg::dst].read() == expected) << "mode " << mode;
      }
    });
  }
}

TEST_P(ExecutionTest, BoundCallDoesWhatExecuteDoes) {
  std::vector<Problem> problems = threaded_problems();
  problems.push_back({matmul(8, 8, 8, {.weights = "ab"})});
  problems.push_back({matmul(5, 7, 19, {"window", "window", "window"}),
                      {.post_ops = {binary(BinaryAlgorithm::add, window({19})), sum()}}});
  problems.push_back({matmul(0, 4, 3)});
  problems.push_back({matmul(3, 0, 3)});
  for (const Problem& problem : problems) {
    const Solved solved(problem);
    for_each_impl(problem, [&](const Primitive& primitive) {
      Call call(primitive.desc(), solved.inputs);
      const BoundCall bound = primitive.bind(stream, call.args());
      std::jthread(bound).join();
      EXPECT_EQ(call.mismatches(solved.expected), "");
      EXPECT_EQ(call.damage(), "");
    });
  }
}

TEST_P(ExecutionTest, BoundCallKeepsWhatItWasBoundTo) {
  const MemoryDesc scalar = tensor({1, 1});
  float total = 0;
  float elsewhere = 0;
  const BoundCall accumulate = [&] {
    const Memory factor(scalar, cpu);
    *factor.map<float>() = 3;
    const Memory dst(scalar, cpu, &total);
    const Primitive primitive(
        {Matmul{.src = scalar, .weights = scalar, .dst = scalar}, {.store_mode = StoreMode::add}, cpu});
    BoundCall bound =
        primitive.bind(Stream(cpu), {{Arg::src, factor}, {Arg::weights, factor}, {Arg::dst, dst}});
    dst.set_data_handle(&elsewhere);
    return bound;
  }();
  set_cache_capacity(0);
  const Memory recycled(scalar, cpu);
  *recycled.map<float>() = 100;
  accumulate();
  accumulate();
  EXPECT_EQ(total, 18);
  EXPECT_EQ(elsewhere, 0);
}

TEST_P(ExecutionTest, LargeCheckAgainstTheInterpreterTakesASample) {
  const Attributes attributes{.post_ops = {sum(), eltwise(EltwiseAlgorithm::gelu_erf)}};
  for (const int size : {9, 400}) {
    const Problem problem{
        .operation = matmul(size, size, size), .attributes = attributes, .data = Data::full};
    const Primitive primitive(describe(problem));
    const Solved solved(problem);
    Call call(primitive.desc(), solved.inputs);
    const unstable::CheckReport report = unstable::execute_and_check(primitive, stream, call.args());
    EXPECT_EQ(report.wrong, 0) << report.first_wrong;
    EXPECT_GE(report.compared, 81);
    EXPECT_EQ(report.compared == size * size, size == 9);
    EXPECT_EQ(call.mismatches(solved.expected), "");
  }
}

TEST_P(ExecutionTest, CheckOfASequenceComparesEveryOutputAndNoticesAFault) {
  const Rnn layer = rnn({.order = RnnOrder::both_concatenated, .steps = 30, .type = bf16});
  for (const Operation& operation : {Operation(layer), with_direction(rnn({}), Direction::backward),
                                     Operation(attention({.queries = 20, .keys = 50}))}) {
    const Problem problem{.operation = operation, .data = Data::full};
    const Primitive primitive(describe(problem));
    const Solved solved(problem);
    Call call(primitive.desc(), solved.inputs);
    const unstable::CheckReport report = unstable::execute_and_check(primitive, stream, call.args());
    EXPECT_EQ(report.wrong, 0) << report.first_wrong;
    std::int64_t elements = 0;
    for (const auto& [arg, ranges] : solved.expected) elements += std::ssize(ranges);
    EXPECT_EQ(report.compared, elements);
    EXPECT_EQ(call.mismatches(solved.expected), "");
  }

  // An executor that drops its jobs leaves the result unwritten.
  struct Idle : Executor {
    int num_threads() const override { return 3; }
    void parallel_for(int /*count*/, Job /*job*/, void* /*context*/) override {}
  };
  const Problem problem{attention({.heads = {6}, .queries = 64, .keys = 64, .key_size = 32})};
  const Primitive primitive(describe(problem));
  const Call call(primitive.desc(), make_inputs(problem));
  EXPECT_GT(unstable::execute_and_check(primitive, Stream(cpu, std::make_shared<Idle>()), call.args()).wrong,
            0);
}

}  // namespace
}  // namespace primjit::test
