#include <gtest/gtest.h>
#include <primjit/primjit.hpp>

#include <cstring>
#include <thread>

#include "tests/runtime/layout_model.hpp"
#include "tests/support/fixtures.hpp"
#include "tests/support/guarded_buffer.hpp"

namespace primjit::test {
namespace {

constexpr std::size_t mib = std::size_t{1} << 20;

std::size_t address(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }

TEST(Storage, AlignsCountsAndReusesBlocks) {
  for (const std::size_t size :
       {std::size_t{1}, std::size_t{65}, std::size_t{5000}, 2 * mib - 1, 2 * mib, 5 * mib + 1}) {
    SCOPED_TRACE(size);
    Storage::release_pool();
    const std::size_t before = Storage::usage().used_bytes;
    Storage storage(size);
    void* data = storage.data();
    std::memset(data, 1, size);
    EXPECT_EQ(storage.size(), size);
    EXPECT_EQ(address(data) % (size >= 2 * mib ? 2 * mib : 64), 0U);
    const std::size_t block = Storage::usage().used_bytes - before;
    EXPECT_TRUE(block >= size && block <= size + std::max<std::size_t>(size / 4, 63)) << block;

    Storage moved = std::move(storage);
    EXPECT_EQ(moved.data(), data);
    moved = Storage(0);
    EXPECT_EQ(moved.data(), nullptr);
    EXPECT_EQ(Storage::usage().used_bytes, before);
    EXPECT_EQ(Storage::usage().pooled_bytes, block);
    EXPECT_EQ(Storage(size).data(), data);
    Storage::release_pool();
    EXPECT_EQ(Storage::usage().pooled_bytes, 0U);
  }
}

TEST(Storage, KeepsABoundedPool) {
  for (std::size_t size = mib; size < 400 * mib; size += size / 5) {
    EXPECT_NE(Storage(size).data(), nullptr);
    EXPECT_LE(Storage::usage().pooled_bytes, 256 * mib) << size;
  }
  EXPECT_GT(Storage::usage().pooled_bytes, 0U);
  Storage::release_pool();
}

TEST(Storage, RefusesWhatItCannotGive) {
  EXPECT_TRUE(refuses([] { Storage(std::size_t{1} << 60); }, {"1152921504606846976"}, Status::out_of_memory));
  EXPECT_TRUE(refuses([] { Storage{SIZE_MAX}; }, {"bytes"}, Status::out_of_memory));
  EXPECT_TRUE(refuses([] { Storage(1, {Context::Kind::cpu, 3}); }, {"device", "3"}));
}

TEST(Storage, ServesThreadsAtOnceAndAtTheirExit) {
  const std::size_t before = Storage::usage().used_bytes;
  const auto churn = [](unsigned char mark) {
    thread_local const Storage until_exit(100);
    for (std::size_t size = 1; size < 3000; ++size) {
      const Storage storage(size);
      std::memset(storage.data(), mark, size);
      std::this_thread::yield();
      ASSERT_EQ(*static_cast<unsigned char*>(storage.data()), mark);
    }
  };
  {
    const std::jthread a(churn, 1);
    const std::jthread b(churn, 2);
  }
  EXPECT_EQ(Storage::usage().used_bytes, before);
}

TEST(Engine, IsTheOneCpu) {
  EXPECT_EQ(Engine::count(Engine::Kind::cpu), 1);
  EXPECT_TRUE(Stream(Engine::cpu()).engine() == Engine(Engine::Kind::cpu, 0));
  EXPECT_TRUE(refuses([] { Engine(Engine::Kind::cpu, 1); }, {"index", "1"}));
  EXPECT_TRUE(refuses([] { Engine(static_cast<Engine::Kind>(5), 0); }, {"kind", "5"}));
}

TEST(Engine, SaysWhyThereIsNoSuchGpu) {
  const int gpus = Engine::count(Engine::Kind::gpu);
  const char* cause = gpus == 0 ? "there is no" : "GPU index";
  const Status status = gpus == 0 ? Status::unimplemented : Status::invalid_argument;
  EXPECT_TRUE(refuses([&] { Engine::gpu(gpus); }, {cause}, status));
  EXPECT_TRUE(refuses([&] { Storage(1, {Context::Kind::gpu, gpus}); }, {cause}, status));
  EXPECT_TRUE(refuses([&] { Storage::usage({Context::Kind::pinned, gpus}); }, {cause}, status));
}

TEST(Memory, OwnsBorrowsOrLacksABuffer) {
  const Engine cpu = Engine::cpu();
  const MemoryDesc desc({4, 4}, f32);
  const std::size_t before = Storage::usage().used_bytes;
  std::array<float, 16> own{};
  {
    const Memory memory(desc, cpu);
    const std::vector copies{memory};
    EXPECT_EQ(memory.map(), memory.data_handle());
    memory.unmap(memory.map());
    copies[0].set_data_handle(own.data());
    EXPECT_EQ(memory.map<float>(), own.data());
    EXPECT_EQ(Storage::usage().used_bytes, before + 64);
    EXPECT_TRUE(refuses([&] { memory.unmap(&own[1]); }, {"unmap", "mapped"}));
  }
  EXPECT_EQ(Storage::usage().used_bytes, before);
  EXPECT_EQ(Memory({{5, 5}, f32, "aB8b"}, cpu, nullptr).data_handle(), nullptr);
  EXPECT_EQ(Memory({{0, 5}, f32, "aB8b"}, cpu).data_handle(), nullptr);
  EXPECT_TRUE(refuses([&] { Memory({{4}, f32, "any"}, cpu); }, {"desc", "any"}));
  EXPECT_TRUE(refuses([&] { Memory({}, cpu, own.data()); }, {"desc", "none"}));
  EXPECT_TRUE(refuses([] { Memory().desc(); }, {"empty"}));
}

// Whether each 4 bits of the element are all ones (15), all zeros (0) or neither (-1).
int filling(const std::byte* data, std::int64_t element, int bits) {
  const auto nibble = [&](std::int64_t i) { return std::to_integer<int>(data[i / 2] >> (i % 2 * 4)) & 15; };
  const std::int64_t first = element * bits / 4;
  for (int i = 1; i < bits / 4; ++i) {
    if (nibble(first + i) != nibble(first)) return -1;
  }
  return nibble(first);
}

TEST(Memory, ZeroesRandomPaddingAloneAndThenLeavesItReadOnly) {
  for (unsigned seed = 0; seed < 400; ++seed) {
    RandomLayouts random(seed);
    const LayoutModel model = random.layout(random.dims());
    const MemoryDesc desc = model.desc(std::array{u4, u8, f32, f64}[seed % 4]);
    SCOPED_TRACE("seed " + std::to_string(seed) + ": " + to_string(desc));
    GuardedBuffer buffer(desc.size_bytes(), seed / 4 % 2 == 0 ? Placement::front : Placement::back);
    buffer.open(0, desc.size_bytes());
    std::memset(buffer.data(), 0xff, desc.size_bytes());
    const Memory memory(desc, Engine::cpu(), buffer.data());

    std::vector<int> expected(model.size);
    std::vector<int> found;
    for (const auto& entry : model.place) expected[entry.second] = 15;
    for (std::int64_t i = 0; i < model.size; ++i)
      found.push_back(filling(buffer.data(), i, bits_of(desc.type())));
    ASSERT_EQ(found, expected);

    buffer.make_read_only();
    memory.set_data_handle(buffer.data());
  }
}

TEST(Memory, ZeroesThePaddingOfAWindowAndOfWhatItAllocates) {
  const MemoryDesc parent({2, 3}, u8, "aB4b");
  std::array<unsigned char, 8> bytes{};
  bytes.fill(9);
  const Memory window(parent.submemory({1, 3}, {1, 0}), Engine::cpu(), bytes.data());
  EXPECT_EQ(bytes, (std::array<unsigned char, 8>{9, 9, 9, 9, 9, 9, 9, 0}));

  std::memset(Storage(64).data(), 9, 64);
  const Memory allocated(MemoryDesc({1}, u8, "A64a"), Engine::cpu());
  EXPECT_EQ(std::count(allocated.map<char>() + 1, allocated.map<char>() + 64, 0), 63);
}

}  // namespace
}  // namespace primjit::test
