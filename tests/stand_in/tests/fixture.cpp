#include "tests/fixture.hpp"

#include <cstdlib>
#include <numeric>

namespace stand_in::test {

std::string with(std::string text, const std::string& part, const std::string& replacement) {
  return text.replace(text.find(part), part.size(), replacement);
}

void StandIn::SetUp() {
  setenv("PRIMJIT_STAND_IN_DEVICES", "90,75", 1);
  ASSERT_EQ(call("cuInit", 0), 0);
  void* context = nullptr;
  ASSERT_EQ(call("cuDevicePrimaryCtxRetain", &context, 0), 0);
  ASSERT_EQ(call("cuCtxPushCurrent", context), 0);
  ASSERT_EQ(call("cuStreamCreate", &stream, 0), 0);
  ASSERT_EQ(call("cuMemAlloc", &data, data_bytes), 0);
  Words indices(data_bytes / 4);
  std::iota(indices.begin(), indices.end(), 0);
  ASSERT_EQ(call("cuMemcpyAsync", data, indices.data(), data_bytes, stream), 0);
  ASSERT_EQ(call("cuStreamSynchronize", stream), 0);
}

void StandIn::TearDown() {
  stand_in_reset();
  if (module != nullptr) call("cuModuleUnload", module);
  call("cuMemFree", data);
  call("cuStreamDestroy", stream);
  call("cuCtxPopCurrent", nullptr);
  for (const char* what : {"allocations", "modules", "streams", "events", "graphs"}) {
    EXPECT_EQ(stand_in_count(what), 0) << what;
  }
}

std::string StandIn::module_text(const std::string& body) {
  return R"(.version 8.0
    .target sm_90a
    .address_size 64
    .visible .entry k(.param .u64 data, .param .align 64 .b8 map[128]) .maxntid 256, 1, 1 {
    .reg .pred %p<4>, %first;
    .reg .b16 %h<2>;
    .reg .b32 %r<8>, %t, %s;
    .reg .b64 %rd<4>, %data, %own, %map;
    .shared .align 1024 .b8 tile[16384];
    .shared .align 8 .b8 barrier[16];
    mov.u32 %t, %tid.x;
    setp.eq.u32 %first, %t, 0;
    ld.param.u64 %data, [data];
    cvta.param.u64 %map, map;
    mad.wide.u32 %own, %t, 4, %data;
    mov.u32 %s, tile;
    mad.lo.u32 %s, %t, 4, %s;
  )" + body +
         "\n}";
}

int StandIn::load(const std::string& text) {
  if (module != nullptr) call("cuModuleUnload", std::exchange(module, nullptr));
  const int status = call("cuModuleLoadData", &module, text.c_str());
  return status != 0 ? status : call("cuModuleGetFunction", &function, module, "k");
}

int StandIn::launch(unsigned threads, unsigned grid_y, unsigned shared_bytes) {
  void* parameters[] = {&data, map};
  return call("cuLaunchKernel", function, 1, grid_y, 1, threads, 1, 1, shared_bytes, stream, parameters,
              nullptr);
}

int StandIn::run(const std::string& body, unsigned threads) {
  stand_in_reset();
  if (const int status = load(module_text(body))) return status;
  if (const int status = launch(threads)) return status;
  return call("cuStreamSynchronize", stream);
}

testing::AssertionResult StandIn::passes(const std::string& body, unsigned threads) {
  const bool passed = run(body, threads) == 0;
  return testing::AssertionResult(passed) << stand_in_last_fault();
}

testing::AssertionResult StandIn::reports(const std::string& fault, const std::string& body,
                                          unsigned threads) {
  const int status = run(body, threads);
  const std::string text = stand_in_last_fault();
  return testing::AssertionResult(status != 0 && text.find(fault) != text.npos) << status << ": " << text;
}

Words StandIn::read(std::size_t count) {
  Words words(count);
  EXPECT_EQ(call("cuMemcpyAsync", words.data(), data, 4 * count, stream), 0) << stand_in_last_fault();
  return words;
}

}  // namespace stand_in::test
