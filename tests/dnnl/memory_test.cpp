#include <oneapi/dnnl/dnnl_debug.h>

#include <cctype>

#include "tests/dnnl/support.hpp"

namespace drop_in {
namespace {

TEST(Memory, EveryTagHasTheBlocksThatItsNameSays) {
  int tags = 0;
  for (int value = dnnl_a; value < dnnl_format_tag_last; ++value, ++tags) {
    const char* name = dnnl_fmt_tag2str(static_cast<dnnl_format_tag_t>(value));
    char* rest = const_cast<char*>(name);
    while (std::isalpha(*rest) != 0) ++rest;
    const memory::desc desc(memory::dims(rest - name, 3), Type::f32, static_cast<Tag>(value));
    memory::dims sizes;
    memory::dims dims;
    while (*rest != '\0') {
      sizes.push_back(std::strtol(rest, &rest, 10));
      dims.push_back(*rest++ - 'a');
    }
    EXPECT_EQ(desc.get_inner_blks(), sizes) << name;
    EXPECT_EQ(desc.get_inner_idxs(), dims) << name;
  }
  EXPECT_GT(tags, 800);
}

TEST(Memory, DescriptorAnswersItsQueries) {
  const memory::desc desc({2, 17, 3, 5}, Type::bf16, Tag::nChw8c);
  EXPECT_EQ(desc.get_dims(), (memory::dims{2, 17, 3, 5}));
  EXPECT_EQ(desc.get_padded_dims(), (memory::dims{2, 24, 3, 5}));
  EXPECT_EQ(desc.get_padded_offsets(), (memory::dims{0, 0, 0, 0}));
  EXPECT_EQ(desc.get_strides(), (memory::dims{360, 120, 40, 8}));
  EXPECT_EQ(desc.get_data_type(), Type::bf16);
  EXPECT_EQ(desc.get_format_kind(), memory::format_kind::blocked);
  EXPECT_EQ(desc.get_size(), 1440);
  EXPECT_EQ(any({2, 3}).get_format_kind(), memory::format_kind::any);
  EXPECT_TRUE(memory::desc().is_zero());
  EXPECT_NE(plain({4}, Type::u8), plain({4}, Type::f8_e4m3));
}

TEST(Memory, ViewsFollowOneDnnsConventions) {
  const memory::desc desc = plain({2, 3, 4});
  EXPECT_EQ(desc.permute_axes({1, 2, 0}), memory::desc({4, 2, 3}, Type::f32, Tag::bca));
  EXPECT_EQ(desc.reshape({6, 4}), plain({6, 4}));
  EXPECT_EQ(desc.submemory_desc({1, 2, 2}, {1, 1, 2}).get_submemory_offset(), 18);
  EXPECT_EQ(status_of([&] { desc.permute_axes({1, 1, 0}); }), dnnl_invalid_arguments);
  EXPECT_EQ(status_of([&] { desc.reshape({5}); }), dnnl_invalid_arguments);
}

TEST(Memory, RunTimeDimensionsLeaveOpenWhatDependsOnThem) {
  const memory::desc desc({3, runtime, 5}, Type::f32, Tag::abc);
  EXPECT_EQ(desc.get_strides(), (memory::dims{runtime, 5, 1}));
  EXPECT_EQ(desc.get_size(), DNNL_RUNTIME_SIZE_VAL);
  EXPECT_EQ(desc, memory::desc({3, runtime, 5}, Type::f32, {runtime, 5, 1}));
  EXPECT_NE(desc, plain({3, 64, 5}));
  EXPECT_EQ(status_of([&] { memory(desc, cpu()); }), dnnl_invalid_arguments);
}

TEST(Memory, BlobRestoresAnyDescriptorAndRefusesOtherBytes) {
  const memory::desc packed =
      matmul::primitive_desc(cpu(), plain({4, 9}, Type::u8), any({9, 70}, Type::s8), plain({4, 70}))
          .weights_desc();
  EXPECT_EQ(packed.get_format_kind(), memory::format_kind::opaque);
  for (memory::desc desc :
       {packed, memory::desc(), any({3}), plain({runtime, 2}), plain({2}, Type::f8_e5m2),
        memory::desc::host_scalar(Type::s32), plain({4, 4}).submemory_desc({2, 2}, {1, 1})}) {
    EXPECT_EQ(memory::desc(desc.get_blob()), desc);
  }
  const std::vector<std::uint8_t> whole = plain({2, 3}).get_blob();
  for (const std::size_t first : {0, 16, 56}) {
    std::vector<std::uint8_t> damaged = whole;
    std::fill(damaged.begin() + static_cast<std::ptrdiff_t>(first), damaged.end(), 0x7f);
    EXPECT_EQ(status_of([&] { return memory::desc(damaged); }), dnnl_invalid_arguments) << first;
  }
}

TEST(Memory, HoldsItsOwnBufferTheCallersOrAScalar) {
  float buffer[2] = {};
  memory tensor(plain({2}), cpu(), DNNL_MEMORY_NONE);
  EXPECT_EQ(tensor.get_data_handle(), nullptr);
  tensor.set_data_handle(buffer);
  EXPECT_EQ(tensor.map_data<float>(), buffer);
  EXPECT_EQ(tensor.get_engine().get_kind(), engine::kind::cpu);
  EXPECT_NE(memory(plain({2}), cpu()).get_data_handle(), nullptr);
  EXPECT_EQ(memory(memory::desc(), cpu()).get_data_handle(), nullptr);
  memory scalar(memory::desc::host_scalar(Type::f32), 1.5F);
  EXPECT_EQ(scalar.get_host_scalar_value<float>(), 1.5F);
  scalar.set_host_scalar_value(2.5F);
  EXPECT_EQ(scalar.get_host_scalar_value<float>(), 2.5F);
}

TEST(Memory, LeavesTheCallersBufferAloneUntilAPrimitiveWritesIt) {
  std::vector<float> buffer(8, 7);
  const memory padded({{1, 3, 1}, Type::f32, Tag::aBc8b}, cpu(), buffer.data());
  padded.set_data_handle(buffer.data());
  EXPECT_EQ(buffer, std::vector(8, 7.F));
  const memory from = filled(plain({1, 3, 1}), {1, 2, 3});
  execute(reorder(from, padded), {{DNNL_ARG_FROM, from}, {DNNL_ARG_TO, padded}});
  EXPECT_EQ(buffer, (std::vector<float>{1, 2, 3, 0, 0, 0, 0, 0}));
}

TEST(Memory, ChosenWeightsOfFloatsServeAsAnyOtherTensor) {
  for (const Type type : {Type::f32, Type::bf16}) {
    const auto layer = [&](const memory::desc& weights) {
      return inner_product_forward::primitive_desc(cpu(), training, plain({50, 40}, type), weights,
                                                   plain({50, 70}, type));
    };
    const memory::desc chosen = layer(any({70, 40}, type)).weights_desc();
    EXPECT_EQ(chosen.permute_axes({1, 0}).permute_axes({1, 0}), chosen);
    EXPECT_STREQ(layer(chosen).impl_info_str(), layer(any({70, 40}, type)).impl_info_str());
    check(sum::primitive_desc(cpu(), chosen, {1.F, -0.5F}, {chosen, chosen}),
          {{DNNL_ARG_MULTIPLE_SRC, Values(2800, 3)}, {DNNL_ARG_MULTIPLE_SRC + 1, Values(2800, 2)}},
          {{DNNL_ARG_DST, Values(2800, 2)}});
  }
}

TEST(Memory, RefusesWhatDescribesNoTensor) {
  dnnl_memory_desc_t desc = nullptr;
  const dnnl_dims_t dims = {2, -3};
  EXPECT_EQ(dnnl_memory_desc_create_with_tag(&desc, 2, dims, dnnl_f32, dnnl_ab), dnnl_invalid_arguments);
  EXPECT_EQ(dnnl_memory_desc_create_with_tag(&desc, 1, dims, dnnl_f32, dnnl_ab), dnnl_invalid_arguments);
  EXPECT_EQ(dnnl_memory_desc_create_with_tag(&desc, 13, dims, dnnl_f32, dnnl_a), dnnl_invalid_arguments);
  EXPECT_EQ(dnnl_memory_desc_create_with_tag(&desc, 1, nullptr, dnnl_f32, dnnl_a), dnnl_invalid_arguments);
  EXPECT_EQ(dnnl_memory_desc_create_with_tag(nullptr, 1, dims, dnnl_f32, dnnl_a), dnnl_invalid_arguments);
  EXPECT_EQ(dnnl_memory_desc_create_with_tag(&desc, 1, dims, dnnl_data_type_undef, dnnl_a),
            dnnl_invalid_arguments);
  EXPECT_EQ(desc, nullptr);
  EXPECT_EQ(status_of([] { memory(any({2}), cpu()); }), dnnl_invalid_arguments);
}

}  // namespace
}  // namespace drop_in
