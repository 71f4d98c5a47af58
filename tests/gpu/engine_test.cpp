#include <primjit/unstable.hpp>

#include <algorithm>
#include <numeric>
#include <thread>

#include "runtime/cuda/device.hpp"
#include "tests/support/fixtures.hpp"
#include "tests/support/shapes.hpp"

namespace primjit::test {
namespace {

namespace cuda = detail::cuda;
using cuda::Handle;

class GpuEngine : public SettingsTest {
 protected:
  static std::vector<float> counting(std::size_t count) {
    std::vector<float> values(count);
    std::iota(values.begin(), values.end(), 1.0f);
    return values;
  }

  static std::vector<float> contents(const Memory& memory) {
    const float* mapped = memory.map<float>();
    std::vector<float> values(mapped, mapped + memory.desc().size_bytes() / sizeof(float));
    memory.unmap(mapped);
    return values;
  }

  Memory on_gpu(const MemoryDesc& desc, const std::vector<float>& values) const {
    Memory memory(desc, engine);
    float* mapped = memory.map<float>();
    std::ranges::copy(values, mapped);
    memory.unmap(mapped);
    return memory;
  }

  cuda::Device& device = cuda::Device::of(engine);
};

TEST_F(GpuEngine, ListsItsDevices) {
  const int count = Engine::count(Engine::Kind::gpu);
  const GpuInfo info = gpu_info(engine.index());
  EXPECT_TRUE(!info.name.empty() && info.compute_capability >= 75 && info.multiprocessors > 0 &&
              info.memory_bytes > 0);
  EXPECT_TRUE(has_backend("nvptx"));
  EXPECT_TRUE(refuses([&] { Engine::gpu(count); }, {"GPU index", "expected 0 to"}));
  EXPECT_TRUE(refuses([] { Engine::gpu(-90); }, {"GPU index is -90"}));
}

TEST_F(GpuEngine, PoolsDeviceAndPinnedStorage) {
  for (const Context::Kind kind : {Context::Kind::gpu, Context::Kind::pinned}) {
    const Context context{kind, engine.index()};
    Storage::release_pool(context);
    const std::size_t used = Storage::usage(context).used_bytes;
    void* first = Storage(1000, context).data();
    EXPECT_GE(Storage::usage(context).pooled_bytes, 1000U);
    device.wait();
    {
      const Storage again(1000, context);
      EXPECT_TRUE(again.data() == first && again.context() == context);
      EXPECT_GE(Storage::usage(context).used_bytes, used + 1000);
    }
    Storage::release_pool(context);
    EXPECT_TRUE(Storage::usage(context).pooled_bytes == 0 && Storage::usage(context).used_bytes == used);
    EXPECT_TRUE(
        refuses([&] { Storage(std::size_t{1} << 50, context); }, {"out of memory"}, Status::out_of_memory));
  }
}

TEST_F(GpuEngine, ABlockIsNotReusedWhileQueuedWorkReadsIt) {
  const MemoryDesc desc = tensor({64});
  const Memory copy(desc, engine);
  const Primitive primitive({Reorder{desc, desc}, engine});
  Memory source = on_gpu(desc, counting(64));
  primitive.execute(stream, {{Arg::src, source}, {Arg::dst, copy}});
  void* freed = std::exchange(source, {}).data_handle();
  Memory next;
  for (int round = 0; round < 100 && (!next || next.data_handle() != freed); ++round)
    next = Memory(desc, engine);
  ASSERT_EQ(next.data_handle(), freed);
  const Stream other(engine);
  std::vector<float> zeros(64);
  primitive.execute(other, {{Arg::src, {desc, cpu, zeros.data()}}, {Arg::dst, next}});
  other.wait();
  EXPECT_EQ(contents(copy), counting(64));
}

TEST_F(GpuEngine, MapsNestAndTheLastUnmapWritesBack) {
  const Memory memory = on_gpu(tensor({3}), {1, 2, 3});
  auto* outer = memory.map<float>();
  EXPECT_EQ(memory.map<float>(), outer);
  memory.unmap(outer);
  outer[1] = 7;
  EXPECT_TRUE(refuses([&] { memory.unmap(outer + 1); }, {"unmap", "expected"}));
  memory.unmap(outer);
  EXPECT_TRUE(refuses([&] { memory.unmap(outer); }, {"not mapped"}));
  EXPECT_EQ(contents(memory), (std::vector<float>{1, 7, 3}));
}

TEST_F(GpuEngine, UnmappingAViewLeavesItsGapsAlone) {
  const Memory whole = on_gpu(tensor({2, 3}), counting(6));
  const Memory column(whole.desc().submemory({2, 1}, {0, 1}), engine, whole.data_handle());
  auto* mapped = column.map<float>();
  EXPECT_TRUE(mapped[1] == 2 && mapped[4] == 5);
  std::fill_n(mapped, 5, -1.0f);
  column.unmap(mapped);
  EXPECT_EQ(contents(whole), (std::vector<float>{1, -1, 3, 4, -1, 6}));
}

TEST_F(GpuEngine, SettingAHandleZeroesThePadding) {
  const MemoryDesc blocked({2, 3}, f32, "aB4b");
  const std::vector<float> expected{1, 2, 3, 0, 5, 6, 7, 0};
  const Memory now = on_gpu(tensor({8}), counting(8));
  EXPECT_EQ(contents(Memory(blocked, engine, now.data_handle())), expected);
  const Memory later = on_gpu(tensor({8}), counting(8));
  Memory(blocked, engine, nullptr).set_data_handle(later.data_handle(), stream);
  EXPECT_EQ(contents(later), expected);
}

TEST_F(GpuEngine, RefusesWhatBelongsToTheHost) {
  std::vector<float> host(4);
  const MemoryDesc desc = tensor({4});
  EXPECT_TRUE(refuses([&] { Memory(desc, engine, host.data()); }, {"cannot reach"}));
  const Primitive primitive({Eltwise{desc, desc, EltwiseAlgorithm::relu}, engine});
  const Memory memory(desc, engine);
  EXPECT_TRUE(
      refuses([&] { primitive.execute(stream, {{Arg::src, {desc, cpu, host.data()}}, {Arg::dst, memory}}); },
              {"src", "another engine"}));
  EXPECT_TRUE(refuses([&] { primitive.execute(Stream(cpu), {{Arg::src, memory}, {Arg::dst, memory}}); },
                      {"stream", "another engine"}));
  EXPECT_TRUE(refuses([&] { Stream::from_native(cpu, nullptr); }, {"native handle"}));
  EXPECT_TRUE(refuses([] { Stream(unstable::gpu_target("sm_80")); }, {"only stands for sm_80"}));
}

TEST_F(GpuEngine, ReordersBetweenEngines) {
  std::vector<float> host = counting(12);
  const Memory plain(tensor({3, 4}), cpu, host.data());
  const Memory turned = reorder(stream, plain, {{3, 4}, bf16, "bA2a"});
  EXPECT_EQ(turned.engine(), engine);
  const Memory back = reorder(stream, turned, plain.desc(), cpu);
  stream.wait();
  EXPECT_EQ(contents(back), host);

  // Views on the host, of which nothing else is touched.
  const Memory column =
      reorder(stream, {plain.desc().submemory({3, 1}, {0, 3}), cpu, host.data()}, tensor({3, 1}));
  const Memory first(plain.desc().submemory({3, 1}, {0, 0}), cpu, host.data());
  Primitive({Reorder{column.desc(), first.desc()}, {.store_mode = StoreMode::add}, engine})
      .execute(stream, {{Arg::src, column}, {Arg::dst, first}});
  stream.wait();
  EXPECT_EQ(host, (std::vector<float>{5, 2, 3, 4, 13, 6, 7, 8, 21, 10, 11, 12}));
}

TEST_F(GpuEngine, ReordersBetweenDevices) {
  const int count = Engine::count(Engine::Kind::gpu);
  if (count < 2) GTEST_SKIP() << "needs two devices";
  const Engine other = Engine::gpu((engine.index() + 1) % count);
  const Memory whole = on_gpu(tensor({2, 3}), counting(6));
  const Memory window(whole.desc().submemory({2, 2}, {0, 1}), engine, whole.data_handle());
  EXPECT_TRUE(refuses([&] { Memory(whole.desc(), other, whole.data_handle()); }, {"cannot reach"}));
  EXPECT_EQ(contents(reorder(Stream(other), whole, whole.desc())), counting(6));
  EXPECT_EQ(contents(reorder(Stream(other), window, tensor({2, 2}, "ba"))), (std::vector<float>{2, 5, 3, 6}));
}

TEST_F(GpuEngine, UsesTheCallersStreamAndLeavesTheirContext) {
  const Stream defaults = Stream::from_native(engine, nullptr);
  const Stream borrowed = Stream::from_native(engine, stream.native_handle());
  EXPECT_EQ(borrowed.native_handle(), stream.native_handle());
  for (const Stream& each : {defaults, borrowed})
    EXPECT_EQ(contents(reorder(each, on_gpu(tensor({2, 2}), counting(4)), tensor({2, 2}, "ba"))),
              (std::vector<float>{1, 3, 2, 4}));
  Handle context = &context;
  cuda::Call<Handle*>("cuCtxGetCurrent")(&context);
  EXPECT_EQ(context, nullptr);
}

// With scratch memory, tensor maps, padding to zero and a pointer that needs a copy.
TEST_F(GpuEngine, AGraphCapturesExecution) {
  const Problem problem{
      Matmul{.src = {{3, 17000}, bf16}, .weights = {{17000, 5}, bf16, "ba"}, .dst = {{3, 5}, f32, "aB8b"}}};
  const Solved solved(problem);
  for (const PrimitiveDesc& desc : candidates(describe(problem))) {
    const Primitive primitive(desc);
    Call call(desc, solved.inputs, Placement::misaligned);
    const Call beside(desc, solved.inputs);
    const Stream other(engine);
    const cuda::Current current(device);
    Handle graph = nullptr;
    Handle instance = nullptr;
    constexpr int refuse_unsafe_calls_of_all_threads = 0;
    cuda::Call<Handle, int>("cuStreamBeginCapture")(stream.native_handle(),
                                                    refuse_unsafe_calls_of_all_threads);
    primitive.execute(stream, call.args());
    primitive.execute(other, beside.args());
    cuda::Call<Handle, Handle*>("cuStreamEndCapture")(stream.native_handle(), &graph);
    EXPECT_NE(call.mismatches(solved.expected), "") << "it ran before the launch";
    cuda::Call<Handle*, Handle, std::uint64_t>("cuGraphInstantiateWithFlags")(&instance, graph, 0);
    for (int launch = 0; launch < 2; ++launch)
      cuda::Call<Handle, Handle>("cuGraphLaunch")(instance, stream.native_handle());
    EXPECT_EQ(call.mismatches(solved.expected), "") << desc.impl_info_str();
    EXPECT_EQ(beside.mismatches(solved.expected), "") << "on a stream that was not captured";
    cuda::Call<Handle>{"cuGraphExecDestroy"}(instance);
    cuda::Call<Handle>{"cuGraphDestroy"}(graph);
  }
}

TEST_F(GpuEngine, OnePrimitiveRunsOnSeveralThreadsAndStreams) {
  const Problem problem{Reduction{tensor({2, 9000}), tensor({2, 1})}};
  const Solved solved(problem);
  for (const PrimitiveDesc& desc : candidates(describe(problem))) {
    std::vector<std::jthread> threads(3);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        for (int round = 0; round < 3; ++round) EXPECT_EQ(solved.faults(Primitive(desc)), "");
      });
    }
  }
}

TEST_F(GpuEngine, ChecksAndTimesWhatItRuns) {
  const Problem problem{matmul(9, 20, 12)};
  const Primitive primitive(describe(problem));
  const Call call(primitive.desc(), make_inputs(problem));
  const unstable::CheckReport report = unstable::execute_and_check(primitive, stream, call.args());
  EXPECT_TRUE(report.compared == 9 * 12 && report.wrong == 0) << report.first_wrong;
  EXPECT_GT(unstable::time_on_gpu(stream, primitive.bind(stream, call.args())), 0);
}

TEST_F(GpuEngine, ACheckAllowsWhatTheMathModeRounds) {
  const Problem problem{matmul(3, 96, 7), {.math_mode = MathMode::tf32}, Data::full};
  for (const PrimitiveDesc& desc : candidates(describe(problem))) {
    const Call call(desc, make_inputs(problem));
    const unstable::CheckReport report = unstable::execute_and_check(Primitive(desc), stream, call.args());
    EXPECT_TRUE(report.compared == 3 * 7 && report.wrong == 0) << desc.impl_info_str() << report.first_wrong;
  }
}

TEST_F(GpuEngine, WeightsLeftToItLieAlongTheSum) {
  EXPECT_EQ(describe({matmul(4, 40, 50)}).weights_desc(), tensor({40, 50}, "ba"));
  EXPECT_EQ(describe({convolution({.src = {1, 8, 5, 5}, .outputs = 20, .kernel = {3, 3}})}).weights_desc(),
            tensor({20, 8, 3, 3}, "acdb"));
}

}  // namespace
}  // namespace primjit::test
