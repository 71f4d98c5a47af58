#include <primjit/primjit.hpp>

#include "tests/bindings/c_support.hpp"

namespace primjit::test {
namespace {

// CTest runs these once more under the stand-in driver.
class CGpu : public CTest {
 protected:
  void SetUp() override {
    if (!has_backend("nvptx")) GTEST_SKIP() << "there is no GPU";
    gpu = make(primjit_engine_create, primjit_engine_destroy, primjit_gpu, 0);
    gpu_stream = make(primjit_stream_create, primjit_stream_destroy, gpu, nullptr);
  }

  primjit_engine_t gpu = nullptr;
  primjit_stream_t gpu_stream = nullptr;
};

TEST_F(CGpu, DescribesTheDevice) {
  primjit_gpu_info_t info{};
  ASSERT_TRUE(ok(primjit_get_gpu_info(0, &info)));
  const auto [name, capability, multiprocessors, bytes] = gpu_info(0);
  EXPECT_EQ(
      std::tuple(std::string(info.name), info.compute_capability, info.multiprocessors, info.memory_bytes),
      std::tuple(name, capability, multiprocessors, bytes));
  EXPECT_TRUE(fails(primjit_get_gpu_info(-1, &info), "GPU index is -1"));
}

TEST_F(CGpu, ReordersToTheDeviceAndBackOnTheCallersStream) {
  void* native = nullptr;
  ASSERT_TRUE(ok(primjit_stream_get_native_handle(gpu_stream, &native)) && native != nullptr);
  primjit_stream_t callers = make(primjit_stream_create_from_native, primjit_stream_destroy, gpu, native);
  void* same = nullptr;
  EXPECT_TRUE(ok(primjit_stream_get_native_handle(callers, &same)) && same == native);

  std::vector<float> values = {1, 2, 3, 4, 5, 6};
  const primjit_memory_desc_t rows = tensor({2, 3}, "ab");
  const primjit_memory_desc_t columns = tensor({2, 3}, "ba");
  primjit_memory_t there =
      make(primjit_memory_reorder, primjit_memory_destroy, callers, memory(rows, values.data()), &rows);
  primjit_memory_t back =
      make(primjit_memory_reorder_to_engine, primjit_memory_destroy, callers, there, &columns, engine);
  void* data = nullptr;
  ASSERT_TRUE(ok(primjit_stream_wait(callers)) && ok(primjit_memory_get_data_handle(back, &data)));
  const auto* first = static_cast<const float*>(data);
  EXPECT_EQ(std::vector(first, first + 6), (std::vector<float>{1, 4, 2, 5, 3, 6}));
}

TEST_F(CGpu, ZeroesPaddingOnAStream) {
  const primjit_memory_desc_t dense = tensor({1, 4}, "ab");
  const primjit_memory_desc_t padded = tensor({1, 3}, "aB4b");
  std::vector<float> values = {1, 2, 3, 4};
  primjit_memory_t whole =
      make(primjit_memory_reorder, primjit_memory_destroy, gpu_stream, memory(dense, values.data()), &dense);
  primjit_memory_t part = make(primjit_memory_create, primjit_memory_destroy, &padded, gpu, nullptr);
  void* data = nullptr;
  ASSERT_TRUE(ok(primjit_memory_get_data_handle(whole, &data)));
  EXPECT_TRUE(fails(primjit_memory_set_data_handle_on_stream(part, data, c_stream), "another engine"));
  ASSERT_TRUE(ok(primjit_memory_set_data_handle_on_stream(part, data, gpu_stream)));
  ASSERT_TRUE(ok(primjit_memory_map_data(whole, &data)));
  const auto* first = static_cast<const float*>(data);
  EXPECT_EQ(std::vector(first, first + 4), (std::vector<float>{1, 2, 3, 0}));
  EXPECT_TRUE(ok(primjit_memory_unmap_data(whole, data)));
}

}  // namespace
}  // namespace primjit::test
