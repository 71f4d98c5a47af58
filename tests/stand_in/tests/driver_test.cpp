#include <thread>

#include "tests/fixture.hpp"

namespace stand_in::test {
namespace {

constexpr std::size_t word = 4;
const std::string increment = "red.global.add.u32 [%own], 1;";

void* create_pool() {
  const std::int32_t properties[22] = {1, 0, 1, 0};
  void* pool = nullptr;
  EXPECT_EQ(call("cuMemPoolCreate", &pool, properties), 0);
  return pool;
}

TEST_F(StandIn, HasOnlyItsOwnFunctionsAndVersion) {
  void* address = &address;
  int found = 0;
  EXPECT_EQ(cuGetProcAddress_v2("cuMemAllocManaged", &address, 12000, 0, &found), 0);
  EXPECT_EQ(address, nullptr);
  EXPECT_EQ(found, 1);
  EXPECT_EQ(cuGetProcAddress_v2("cuInit", &address, 13000, 0, &found), 1);
}

TEST_F(StandIn, NeedsAContextOnEachThread) {
  Address address = 0;
  std::thread([&] { EXPECT_EQ(call("cuMemAlloc", &address, word), 201); }).join();
}

TEST_F(StandIn, ServesManyThreadsAtOnce) {
  void* context = nullptr;
  ASSERT_EQ(call("cuCtxGetCurrent", &context), 0);
  ASSERT_EQ(load(module_text(increment)), 0);
  std::vector<std::jthread> threads;
  for (int i = 0; i < 4; ++i) {
    threads.emplace_back([&] {
      call("cuCtxPushCurrent", context);
      for (int j = 0; j < 25; ++j) EXPECT_EQ(launch(1) + call("cuCtxSynchronize"), 0);
      call("cuCtxPopCurrent", nullptr);
    });
  }
  threads.clear();
  EXPECT_EQ(read(1)[0], 100u);
}

TEST_F(StandIn, RunsNothingUntilSomethingWaits) {
  std::uint32_t* pinned = nullptr;
  void *start = nullptr, *end = nullptr;
  float milliseconds = 0;
  ASSERT_EQ(call("cuMemHostAlloc", &pinned, word, 0) + call("cuEventCreate", &start, 0) +
                call("cuEventCreate", &end, 0),
            0);
  *pinned = 0;
  call("cuEventRecord", start, stream);
  call("cuMemcpyAsync", pinned, data + 20, word, stream);
  call("cuEventRecord", end, stream);
  EXPECT_EQ(*pinned, 0u);
  EXPECT_EQ(call("cuEventElapsedTime", &milliseconds, start, end), 600);
  EXPECT_EQ(call("cuEventSynchronize", end), 0);
  EXPECT_EQ(*pinned, 5u);
  EXPECT_EQ(call("cuEventElapsedTime", &milliseconds, start, end), 0);
  EXPECT_EQ(call("cuMemFreeHost", pinned) + call("cuEventDestroy", start) + call("cuEventDestroy", end), 0);
}

TEST_F(StandIn, OrdersTheLegacyStreamWithBlockingStreamsOnly) {
  void* other = nullptr;
  ASSERT_EQ(call("cuStreamCreate", &other, 1), 0);
  call("cuMemsetD8Async", data, 1, word, nullptr);
  call("cuMemsetD8Async", data + 4, 2, word, other);
  EXPECT_EQ(read(2), (Words{0x01010101, 1}));
  EXPECT_EQ(call("cuStreamDestroy", other) + call("cuCtxSynchronize"), 0);
  EXPECT_EQ(read(2)[1], 0x02020202u);
}

TEST_F(StandIn, LetsKernelsUsePinnedButNotPageableMemory) {
  const Address device = data;
  ASSERT_EQ(call("cuMemHostAlloc", &data, word, 0), 0);
  EXPECT_TRUE(passes(increment, 1));
  call("cuMemFreeHost", data);
  std::uint32_t pageable = 0;
  data = reinterpret_cast<Address>(&pageable);
  EXPECT_TRUE(reports("not pinned", increment, 1));
  data = device;
}

TEST_F(StandIn, AllocatesGigabytesLazilyAndPoisoned) {
  const std::size_t size = std::size_t{9} << 30;
  Address large = 0;
  ASSERT_EQ(call("cuMemAlloc", &large, size), 0);
  call("cuMemsetD8Async", large, 7, size - 1, stream);
  call("cuMemcpyAsync", data, large + size - 4, word, stream);
  EXPECT_EQ(call("cuMemcpyAsync", data, large + size - 3, word, stream), 1);
  EXPECT_EQ(call("cuMemFree", large), 0);
  EXPECT_EQ(read(1)[0], 0xff070707);
  EXPECT_EQ(call("cuMemFree", large), 1);
  EXPECT_EQ(call("cuMemAlloc", &large, size << 10), 2);
}

TEST_F(StandIn, FreesPoolMemoryInStreamOrder) {
  ASSERT_EQ(load(module_text(increment)), 0);
  const Address device = data;
  for (const bool frees_first : {false, true}) {
    ASSERT_EQ(call("cuMemAllocFromPoolAsync", &data, word, create_pool(), stream), 0);
    if (!frees_first) launch(1);
    EXPECT_EQ(call("cuMemFreeAsync", data, stream), 0);
    if (frees_first) launch(1);
    EXPECT_EQ(call("cuStreamSynchronize", stream), frees_first ? 700 : 0);
  }
  data = device;
}

TEST_F(StandIn, EnforcesTheLaunchLimits) {
  ASSERT_EQ(load(module_text("")), 0);  // With 16 KB of static shared memory.
  EXPECT_EQ(launch(257), 1);
  EXPECT_EQ(launch(0), 1);
  EXPECT_EQ(launch(1, 65536), 1);
  EXPECT_EQ(launch(256, 1, 32 << 10), 0);
  EXPECT_EQ(launch(256, 1, (32 << 10) + 1), 1);
  EXPECT_EQ(call("cuFuncSetAttribute", function, 8, (211 << 10) + 1), 1);
  EXPECT_EQ(call("cuFuncSetAttribute", function, 8, 211 << 10), 0);
  EXPECT_EQ(launch(256, 1, 211 << 10), 0);
}

TEST_F(StandIn, KeepsDevicesApart) {
  void* other = nullptr;
  ASSERT_EQ(call("cuDevicePrimaryCtxRetain", &other, 1), 0);
  call("cuCtxPushCurrent", other);
  EXPECT_EQ(load(module_text(increment)), 218);
  EXPECT_EQ(load(with(module_text(increment), "sm_90a", "sm_75")), 0);
  EXPECT_EQ(launch(1), 400);
  void* const first_stream = std::exchange(stream, nullptr);
  EXPECT_EQ(launch(1), 0);
  EXPECT_EQ(call("cuCtxSynchronize"), 700);
  stream = first_stream;
  call("cuCtxPopCurrent", nullptr);
  EXPECT_EQ(call("cuCtxSynchronize"), 0);
}

TEST_F(StandIn, PoisonsTheContextAtTheWaitAfterAFault) {
  ASSERT_EQ(load(module_text("trap;")), 0);
  EXPECT_EQ(launch(1), 0);
  EXPECT_EQ(call("cuStreamSynchronize", stream), 719);
  EXPECT_EQ(launch(1), 719);
  stand_in_reset();
  EXPECT_EQ(call("cuStreamSynchronize", stream), 0);
  EXPECT_STREQ(stand_in_last_fault(), "");
}

TEST_F(StandIn, InjectsFailures) {
  const long before = stand_in_count("cuCtxSynchronize");
  stand_in_fail("cuCtxSynchronize", 1, 2);
  for (const int expected : {0, 2, 0}) EXPECT_EQ(call("cuCtxSynchronize"), expected);
  EXPECT_EQ(stand_in_count("cuCtxSynchronize"), before + 3);
  stand_in_fail("cuCtxSynchronize", 0, 700);
  EXPECT_EQ(call("cuCtxSynchronize"), 700);
  EXPECT_EQ(call("cuStreamSynchronize", stream), 700);
}

TEST_F(StandIn, ReplaysACapturedGraph) {
  ASSERT_EQ(load(module_text(increment)), 0);
  void *pool = create_pool(), *graph = nullptr, *executable = nullptr;
  Address scratch = 0;
  ASSERT_EQ(call("cuStreamBeginCapture", stream, 0), 0);
  EXPECT_EQ(call("cuMemAllocFromPoolAsync", &scratch, word, pool, stream), 0);
  EXPECT_EQ(launch(1), 0);
  EXPECT_EQ(call("cuMemcpyAsync", scratch, data, word, stream), 0);
  EXPECT_EQ(call("cuMemcpyAsync", data + 4, scratch, word, stream), 0);
  EXPECT_EQ(call("cuMemFreeAsync", scratch, stream), 0);
  ASSERT_EQ(call("cuStreamEndCapture", stream, &graph), 0);
  ASSERT_EQ(call("cuGraphInstantiateWithFlags", &executable, graph, 0ull), 0);
  call("cuGraphDestroy", graph);
  for (int i = 0; i < 3; ++i) EXPECT_EQ(call("cuGraphLaunch", executable, stream), 0);
  EXPECT_EQ(read(2), (Words{3, 3}));

  call("cuModuleUnload", std::exchange(module, nullptr));
  call("cuGraphLaunch", executable, stream);
  call("cuGraphExecDestroy", executable);
  EXPECT_EQ(call("cuStreamSynchronize", stream), 719);
}

TEST_F(StandIn, InvalidatesACaptureOnAForbiddenCall) {
  Address address = 0;
  void* graph = nullptr;
  int mode = 2, status = 0;
  ASSERT_EQ(call("cuStreamBeginCapture", stream, 0), 0);
  call("cuThreadExchangeStreamCaptureMode", &mode);
  EXPECT_EQ(call("cuMemAlloc", &address, word), 0);
  EXPECT_EQ(call("cuMemFree", address), 0);
  call("cuThreadExchangeStreamCaptureMode", &mode);
  EXPECT_EQ(call("cuStreamIsCapturing", nullptr, &status), 906);
  EXPECT_EQ(call("cuStreamIsCapturing", stream, &status) + status, 1);
  EXPECT_EQ(call("cuMemAlloc", &address, word), 900);
  EXPECT_EQ(call("cuMemsetD8Async", data, 0, word, stream), 901);
  EXPECT_EQ(call("cuStreamEndCapture", stream, &graph), 901);
}

TEST_F(StandIn, ChecksTensorMaps) {
  const auto encode = [&](Address base, std::uint64_t stride, std::uint32_t width, std::uint32_t height) {
    const std::uint64_t dims[] = {32, 32};
    const std::uint32_t box[] = {width, height}, steps[] = {1, 1};
    return call("cuTensorMapEncodeTiled", map, 2, 2, base, dims, &stride, box, steps, 0, 3, 0, 0);
  };
  EXPECT_EQ(encode(data, 128, 32, 256), 0);
  EXPECT_EQ(encode(data + 8, 128, 32, 256), 1);
  EXPECT_EQ(encode(data, 136, 32, 256), 1);
  EXPECT_EQ(encode(data, 128, 30, 256), 1);
  EXPECT_EQ(encode(data, 128, 64, 256), 1);
  EXPECT_EQ(encode(data, 128, 32, 257), 1);
}

}  // namespace
}  // namespace stand_in::test
