#include <fmt/format.h>

#include <primjit/primjit.hpp>

#include <thread>

#include "tests/bindings/c_support.hpp"

namespace primjit::test {
namespace {

using CRuntime = CTest;
using Values64 = std::vector<int64_t>;

TEST_F(CRuntime, DescribesTypesAndEnums) {
  primjit_data_type_t type{};
  primjit_data_type_info_t info{};
  size_t size = 0;
  ASSERT_TRUE(ok(primjit_data_type_parse(&type, "s4")));
  EXPECT_EQ(type, primjit_s4);
  ASSERT_TRUE(ok(primjit_data_type_get_info(type, &info)));
  EXPECT_EQ(std::tuple(std::string(info.name), info.bits, info.has_infinity, info.lowest, info.highest),
            std::tuple("s4", 4, 0, -8, 7));
  ASSERT_TRUE(ok(primjit_data_type_get_info(primjit_s64, &info)));
  EXPECT_EQ(std::pair(info.lowest, info.highest), std::pair(-0x1p63, 0x1p63 - 1024));
  EXPECT_TRUE(ok(primjit_data_type_get_size(type, 5, &size)) && size == 3);
  EXPECT_EQ(primjit_f16_from_double(65520), 0x7c00);
  EXPECT_EQ(primjit_f16_to_float(0xc000), -2);
  EXPECT_EQ(primjit_bf16_from_double(1), 0x3f80);
  EXPECT_EQ(primjit_bf16_to_float(0x3fc0), 1.5);

  const auto name_of = [](auto get_name, auto value) {
    const char* name = "";
    EXPECT_TRUE(ok(get_name(value, &name)));
    return std::string(name);
  };
  EXPECT_EQ(name_of(primjit_primitive_kind_get_name, primjit_matmul), "matmul");
  EXPECT_EQ(name_of(primjit_primitive_kind_get_name, primjit_group_normalization), "group_normalization");
  EXPECT_EQ(name_of(primjit_cpu_isa_get_name, primjit_cpu_isa_avx2), "avx2");

  std::array<char, 8> buffer{};
  EXPECT_TRUE(ok(primjit_arg_to_string(PRIMJIT_ARG_DIFF_WEIGHTS, buffer.data(), buffer.size(), &size)));
  EXPECT_STREQ(buffer.data(), "diff_we");
  EXPECT_EQ(size, 12U);
}

TEST_F(CRuntime, MakesAndReadsDescriptors) {
  primjit_memory_desc_t desc{};
  const Values64 dims{8, 40};
  EXPECT_TRUE(ok(primjit_memory_desc_init_by_strides(&desc, 0, nullptr, primjit_u8, nullptr)));
  EXPECT_EQ(text(desc), "u8 scalar");
  EXPECT_TRUE(
      ok(primjit_memory_desc_init_by_strides(&desc, 2, dims.data(), primjit_f16, Values64{1, 9}.data())));
  EXPECT_EQ(text(desc), "f16 8x40 ba strides 1x9");
  EXPECT_TRUE(ok(primjit_memory_desc_init_pitched(&desc, 2, dims.data(), primjit_f32, 64, 2)));
  EXPECT_TRUE(
      ok(primjit_memory_desc_init_submemory(&desc, &desc, Values64{3, 6}.data(), Values64{2, 1}.data())));
  EXPECT_TRUE(ok(primjit_memory_desc_reshape(&desc, &desc, 3, Values64{3, 2, 3}.data())));
  EXPECT_TRUE(ok(primjit_memory_desc_permute_axes(&desc, &desc, Values64{2, 0, 1}.data())));
  EXPECT_EQ(text(desc), "f32 3x3x2 bca strides 1x48x3 offset 97");

  desc = tensor({2, 5, 3}, "nCw8c");
  size_t size = 0;
  int64_t number = 0;
  int equal = -1;
  Values64 padded(3);
  const primjit_memory_desc_t plain = tensor({2, 5, 3});
  EXPECT_TRUE(ok(primjit_memory_desc_get_size(&desc, &size)) && size == 192);
  EXPECT_TRUE(ok(primjit_memory_desc_get_hash(&desc, &size)) &&
              size == MemoryDesc({2, 5, 3}, f32, "nCw8c").hash());
  EXPECT_TRUE(ok(primjit_memory_desc_get_element_count(&desc, &number)) && number == 30);
  EXPECT_TRUE(ok(primjit_memory_desc_get_offset(&desc, Values64{1, 4, 2}.data(), &number)) && number == 44);
  EXPECT_TRUE(ok(primjit_memory_desc_get_padded_dims(&desc, padded.data())) && padded == (Values64{2, 8, 3}));
  EXPECT_TRUE(ok(primjit_memory_desc_equal(&desc, &desc, &equal)) && equal == 1);
  EXPECT_TRUE(ok(primjit_memory_desc_equal(&desc, &plain, &equal)) && equal == 0);
}

TEST_F(CRuntime, ValidatesADescriptorThatWasFilledIn) {
  primjit_memory_desc_t filled{};
  EXPECT_EQ(text(filled), "none");
  filled.ndims = 2;
  filled.dims[0] = 3;
  filled.dims[1] = 4;
  filled.data_type = primjit_f32;
  EXPECT_EQ(text(filled), "f32 3x4 ab");

  const auto size_after = [&](void (*change)(primjit_memory_desc_t&)) {
    primjit_memory_desc_t desc = tensor({3, 4});
    change(desc);
    size_t size = 0;
    return primjit_memory_desc_get_size(&desc, &size);
  };
  using Desc = primjit_memory_desc_t;
  EXPECT_TRUE(fails(size_after([](Desc& d) { d.ndims = 13; }), "desc: ndims is 13"));
  EXPECT_TRUE(fails(size_after([](Desc& d) { d.ndims = -1; }), "desc: ndims is -1"));
  EXPECT_TRUE(fails(size_after([](Desc& d) { d.dims[1] = -4; }), "desc: dims 3x-4"));
  EXPECT_TRUE(fails(size_after([](Desc& d) { d.strides[0] = INT64_MAX; }), "desc: strides"));
  EXPECT_TRUE(fails(size_after([](Desc& d) { d.num_blocks = 99; }), "desc: num_blocks is 99"));
  EXPECT_TRUE(fails(size_after([](Desc& d) { d.num_blocks = 1; }), "desc: block_sizes has 0"));
  EXPECT_TRUE(fails(size_after([](Desc& d) { d.data_type = primjit_data_type_t{-3}; }), "data_type is -3"));
  EXPECT_TRUE(
      fails(size_after([](Desc& d) { d.format_kind = primjit_format_kind_t{4}; }), "format_kind is 4"));
  EXPECT_TRUE(fails(size_after([](Desc& d) { d.format_kind = {}; }), "format_kind is undef"));
}

TEST_F(CRuntime, HoldsStorageAndMemory) {
  primjit_block_t block{};
  primjit_storage_usage_t usage{};
  ASSERT_TRUE(ok(primjit_storage_get_block(
      make(primjit_storage_create, primjit_storage_destroy, 100, nullptr), &block)));
  EXPECT_TRUE(block.data != nullptr && block.size == 100 && block.context.kind == primjit_context_cpu);
  EXPECT_TRUE(ok(primjit_storage_release_pool(&block.context)));
  EXPECT_TRUE(ok(primjit_storage_get_usage(nullptr, &usage)) && usage.used_bytes >= 100 &&
              usage.pooled_bytes == 0);

  primjit_memory_t allocated = memory(tensor({3, 4}), PRIMJIT_MEMORY_ALLOCATE);
  void* handle = nullptr;
  void* mapped = nullptr;
  EXPECT_TRUE(ok(primjit_memory_get_data_handle(allocated, &handle)) && handle != nullptr);
  EXPECT_TRUE(ok(primjit_memory_map_data(allocated, &mapped)) && mapped == handle);
  EXPECT_TRUE(ok(primjit_memory_unmap_data(allocated, mapped)));
  EXPECT_TRUE(ok(primjit_memory_set_data_handle(allocated, block.data)));
  EXPECT_TRUE(ok(primjit_memory_get_data_handle(allocated, &handle)) && handle == block.data);
  EXPECT_TRUE(fails(primjit_memory_set_data_handle(allocated, PRIMJIT_MEMORY_ALLOCATE), "handle is"));

  const primjit_memory_desc_t* desc = nullptr;
  const_primjit_engine_t owner = nullptr;
  primjit_engine_kind_t kind = primjit_gpu;
  int number = -1;
  EXPECT_TRUE(ok(primjit_memory_get_memory_desc(allocated, &desc)) && text(*desc) == "f32 3x4 ab");
  EXPECT_TRUE(ok(primjit_memory_get_engine(allocated, &owner)) && ok(primjit_engine_get_kind(owner, &kind)) &&
              kind == primjit_cpu);
  EXPECT_TRUE(ok(primjit_stream_get_engine(c_stream, &owner)) &&
              ok(primjit_engine_get_index(owner, &number)) && number == 0);
  EXPECT_TRUE(ok(primjit_engine_get_count(primjit_cpu, &number)) && number == 1);
}

TEST_F(CRuntime, SharesTheSettingsOfTheProcess) {
  int count = 0;
  size_t bytes = 0;
  primjit_cpu_isa_t isa = primjit_cpu_isa_avx512;
  primjit_cpu_info_t info{};
  primjit_backend_t backend{};
  EXPECT_EQ(primjit_version(), version());
  EXPECT_EQ(version(),
            fmt::format("{}.{}.{}", PRIMJIT_VERSION_MAJOR, PRIMJIT_VERSION_MINOR, PRIMJIT_VERSION_PATCH));
  EXPECT_TRUE(ok(primjit_set_num_threads(5)) && ok(primjit_get_num_threads(&count)) && count == 5 &&
              num_threads() == 5);
  EXPECT_TRUE(ok(primjit_set_cache_capacity(77)) && ok(primjit_get_cache_capacity(&bytes)) && bytes == 77);
  EXPECT_TRUE(ok(primjit_cpu_isa_parse(&isa, "BASELINE")) && ok(primjit_set_max_cpu_isa(isa)) &&
              max_cpu_isa() == Isa::baseline);
  EXPECT_TRUE(ok(primjit_set_max_cpu_isa(primjit_cpu_isa_avx512)) && ok(primjit_get_max_cpu_isa(&isa)));
  EXPECT_TRUE(ok(primjit_get_cpu_info(&info)) && info.isa == isa && info.name == cpu_info().name &&
              info.l2_bytes == cpu_info().l2_bytes);
  ASSERT_TRUE(ok(primjit_get_backend_count(&count)) && count == std::ssize(backends()));
  EXPECT_TRUE(ok(primjit_get_backend(count - 1, &backend)) && backend.name == backends().back().name);
  EXPECT_TRUE(fails(primjit_get_backend(count, &backend), "index is"));
}

TEST_F(CRuntime, GivesTheCacheDirectoryAsSnprintfWould) {
  const std::string before = cache_directory();
  std::array<char, 5> start{};
  size_t length = 0;
  EXPECT_TRUE(ok(primjit_set_cache_directory("/some/folder")) && cache_directory() == "/some/folder");
  EXPECT_TRUE(ok(primjit_get_cache_directory(start.data(), start.size(), &length)) && length == 12);
  EXPECT_STREQ(start.data(), "/som");
  set_cache_directory(before);
}

TEST_F(CRuntime, SaysWhyThereIsNoSuchGpu) {
  int gpus = -1;
  ASSERT_TRUE(ok(primjit_engine_get_count(primjit_gpu, &gpus)));
  const char* cause = gpus == 0 ? "there is no" : "GPU index";
  const primjit_status_t status = gpus == 0 ? primjit_unimplemented : primjit_invalid_arguments;
  primjit_engine_t gpu = nullptr;
  primjit_storage_t storage = nullptr;
  primjit_gpu_info_t info{};
  const primjit_context_t pinned{primjit_context_pinned, gpus};
  EXPECT_TRUE(fails(primjit_engine_create(&gpu, primjit_gpu, gpus), cause, status));
  EXPECT_TRUE(fails(primjit_storage_create(&storage, 1, &pinned), cause, status));
  EXPECT_TRUE(fails(primjit_get_gpu_info(gpus, &info), cause, status));
}

TEST_F(CRuntime, NamesNullPointersAndBadEnums) {
  primjit_memory_desc_t desc = tensor({3, 4});
  primjit_engine_t new_engine = engine;
  primjit_stream_t new_stream = nullptr;
  primjit_memory_t new_memory = nullptr;
  primjit_storage_t new_storage = nullptr;
  const primjit_executor_t no_callback{};
  EXPECT_TRUE(fails(primjit_engine_create(nullptr, primjit_cpu, 0), "primjit_engine_create: engine is null"));
  EXPECT_TRUE(fails(primjit_engine_create(&new_engine, primjit_engine_kind_t{2}, 0), "kind is 2"));
  EXPECT_EQ(new_engine, nullptr);
  EXPECT_TRUE(fails(primjit_stream_create(&new_stream, nullptr, nullptr), "engine is null"));
  EXPECT_TRUE(
      fails(primjit_stream_create(&new_stream, engine, &no_callback), "executor.parallel_for is null"));
  EXPECT_TRUE(fails(primjit_stream_wait(nullptr), "stream is null"));
  EXPECT_TRUE(fails(primjit_stream_create_from_native(&new_stream, engine, nullptr), "for the CPU"));
  EXPECT_TRUE(fails(primjit_stream_get_native_handle(c_stream, nullptr), "handle is null"));
  EXPECT_TRUE(fails(primjit_memory_set_data_handle_on_stream(memory(desc, nullptr), nullptr, nullptr),
                    "stream is null"));
  EXPECT_TRUE(fails(primjit_get_gpu_info(0, nullptr), "info is null"));
  EXPECT_TRUE(fails(primjit_set_cache_directory(nullptr), "path is null"));
  EXPECT_TRUE(fails(primjit_storage_create(&new_storage, SIZE_MAX, nullptr), "bytes", primjit_out_of_memory));
  EXPECT_TRUE(fails(primjit_memory_create(&new_memory, nullptr, engine, nullptr), "desc is null"));
  EXPECT_TRUE(fails(primjit_memory_map_data(memory(desc, nullptr), nullptr), "mapped is null"));
  EXPECT_TRUE(fails(primjit_memory_desc_init_by_tag(&desc, 2, nullptr, primjit_f32, "ab"), "dims is null"));
  EXPECT_TRUE(
      fails(primjit_memory_desc_init_by_tag(&desc, 2, desc.dims, primjit_f32, nullptr), "tag is null"));
  EXPECT_TRUE(fails(primjit_memory_desc_init_submemory(&desc, &desc, desc.dims, nullptr), "offsets is null"));
  EXPECT_TRUE(fails(primjit_memory_desc_to_string(&desc, nullptr, 1, nullptr), "buffer is null"));
  EXPECT_TRUE(fails(primjit_set_max_cpu_isa(primjit_cpu_isa_t{-1}), "isa is -1"));
  EXPECT_TRUE(fails(primjit_get_cache_stats(nullptr), "stats is null"));
  EXPECT_EQ(text(desc), "f32 3x4 ab");
  primjit_memory_destroy(nullptr);
}

TEST_F(CRuntime, KeepsALastErrorForEachThread) {
  const primjit_status_t status = primjit_set_num_threads(-8);
  std::thread([] {
    EXPECT_STREQ(primjit_last_error(), "");
    EXPECT_TRUE(fails(primjit_set_num_threads(-9), "-9"));
  }).join();
  EXPECT_TRUE(ok(primjit_set_num_threads(1)));
  EXPECT_TRUE(fails(status, "-8"));
}

}  // namespace
}  // namespace primjit::test
