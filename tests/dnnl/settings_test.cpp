#include <oneapi/dnnl/dnnl_debug.h>
#include <oneapi/dnnl/dnnl_graph.h>

#include <string>

#include "tests/dnnl/support.hpp"

namespace drop_in {
namespace {

// Variables are read once, so `holds` runs in a new process. What that writes must match `pattern`.
void expect_with(const char* name, const char* value, bool (*holds)(), const char* pattern = "^$") {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT((setenv(name, value, 1), _exit(holds() ? 0 : 1)), testing::ExitedWithCode(0), pattern)
      << name << '=' << value;
}

std::string first_impl() {
  return matmul::primitive_desc(cpu(), plain({64, 64}), any({64, 64}), plain({64, 64})).impl_info_str();
}

bool refuses_a_graph() {
  dnnl_graph_graph_t graph = nullptr;
  return dnnl_graph_graph_create(&graph, dnnl_cpu) == dnnl_unimplemented;
}

bool refuses_fp8() {
  const memory::desc x = plain({2}, Type::f8_e5m2);
  return status_of([&] { reorder::primitive_desc(cpu(), x, cpu(), x); }) == dnnl_unimplemented;
}

TEST(Settings, EitherVerboseVariableGivesTheReasonOfARefusal) {
  expect_with("ONEDNN_VERBOSE", "0", refuses_a_graph);
  expect_with("ONEDNN_VERBOSE", "dispatch", refuses_a_graph,
              "unimplemented,dnnl_graph_graph_create,the graph API");
  expect_with("DNNL_VERBOSE", "1", refuses_fp8, "dnnl_reorder_primitive_desc_create,.*f8_e5m2");
  expect_with("PRIMJIT_VERBOSE", "1", refuses_fp8, "f8_e5m2");
  expect_with(
      "ONEDNN_VERBOSE", "profile", [] { return LargeProduct()(); }, "primjit_verbose,v1,exec,.*--matmul");
}

TEST(Settings, OneDnnsVariablesReachTheLibrary) {
  expect_with("ONEDNN_MAX_CPU_ISA", "sse41",
              [] { return !first_impl().starts_with("x64") && get_effective_cpu_isa() == cpu_isa::sse41; });
  expect_with("DNNL_MAX_CPU_ISA", "ALL", [] { return !first_impl().empty(); });
  expect_with("ONEDNN_MAX_CPU_ISA", "fast", [] { return !first_impl().empty(); });
  expect_with("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "7", [] { return get_primitive_cache_capacity() == 7; });
  expect_with("ONEDNN_DEFAULT_FPMATH_MODE", "BF16",
              [] { return primitive_attr().get_fpmath_mode() == fpmath_mode::bf16; });
}

TEST(Settings, TrustedArgumentsNeedOnlyTheirTypeAndSize) {
  expect_with("PRIMJIT_DNNL_TRUST_LAYOUTS", "1", [] {
    const memory::desc x = plain({2, 3});
    const auto copy_to = [&](const memory::desc& to) {
      return status_of([&] {
        execute(reorder({cpu(), x, cpu(), x}),
                {{DNNL_ARG_FROM, filled(x, Values(6, 1))}, {DNNL_ARG_TO, {to, cpu()}}});
      });
    };
    return copy_to({{2, 3}, Type::f32, Tag::ba}) == dnnl_success &&
           copy_to(plain({5})) == dnnl_invalid_arguments;
  });
}

TEST(Settings, FunctionsLimitTheInstructionSetAndTheCache) {
  if (get_effective_cpu_isa() != cpu_isa::sse41) {
    ASSERT_EQ(set_max_cpu_isa(cpu_isa::avx2), status::success);
    EXPECT_EQ(get_effective_cpu_isa(), cpu_isa::avx2);
    EXPECT_NE(first_impl().find(":avx2"), std::string::npos);
    set_max_cpu_isa(cpu_isa::isa_default);
  }
  EXPECT_EQ(get_primitive_cache_capacity(), 1024);
  set_primitive_cache_capacity(0);
  EXPECT_EQ(get_primitive_cache_capacity(), 0);
  EXPECT_TRUE(LargeProduct()());
  set_primitive_cache_capacity(1024);
  EXPECT_EQ(dnnl_set_primitive_cache_capacity(-1), dnnl_invalid_arguments);
  EXPECT_EQ(set_cpu_isa_hints(cpu_isa_hints::prefer_ymm), status::success);
  EXPECT_EQ(get_cpu_isa_hints(), cpu_isa_hints::prefer_ymm);
}

TEST(Settings, EnumeratorsHaveOneDnnsNames) {
  EXPECT_STREQ(dnnl_status2str(dnnl_unimplemented), "unimplemented");
  EXPECT_STREQ(dnnl_dt2str(dnnl_data_type_undef), "undef");
  EXPECT_STREQ(dnnl_fmt_tag2str(dnnl_nChw16c), "aBcd16b");
  EXPECT_STREQ(dnnl_prop_kind2str(dnnl_forward), "forward_training");
  EXPECT_STREQ(dnnl_fpmath_mode2str(dnnl_fpmath_mode_tf32), "tf32");
  EXPECT_STREQ(dnnl_engine_kind2str(dnnl_any_engine), "any");
  EXPECT_STREQ(dnnl_alg_kind2str(static_cast<dnnl_alg_kind_t>(0x77)), "unknown alg_kind");
}

}  // namespace
}  // namespace drop_in
