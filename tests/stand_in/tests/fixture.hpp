#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "hooks.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int cuGetProcAddress_v2(const char* name, void** address, int version, std::uint64_t flags,
                                   int* found);

namespace stand_in::test {

using Address = std::uint64_t;
using Words = std::vector<std::uint32_t>;

// The arguments must be as wide as the function's parameters.
template <class... Arguments> int call(const char* name, Arguments... arguments) {
  void* address = nullptr;
  cuGetProcAddress_v2(name, &address, 12000, 0, nullptr);
  return reinterpret_cast<int (*)(Arguments...)>(address)(arguments...);
}

// `text` with the first `part` replaced.
std::string with(std::string text, const std::string& part, const std::string& replacement);

// An sm_90 device is current, beside an sm_75. `data` has 1024 words, each holding its index.
class StandIn : public testing::Test {
 protected:
  static constexpr std::size_t data_bytes = 4096;

  void SetUp() override;
  void TearDown() override;

  // A module whose kernel `k` runs `body`. It starts with %t = the thread, %data and %map = its
  // parameters, %own = the thread's word of the data, `tile` = 16 KB of shared memory, %s = the
  // thread's word of that, `barrier` = two mbarriers' room, and %first = whether it is thread 0.
  static std::string module_text(const std::string& body);
  int load(const std::string& text);
  int launch(unsigned threads, unsigned grid_y = 1, unsigned shared_bytes = 0);
  // Loads, launches and waits, from a state without faults.
  int run(const std::string& body, unsigned threads = 64);
  testing::AssertionResult passes(const std::string& body, unsigned threads = 64);
  testing::AssertionResult reports(const std::string& fault, const std::string& body, unsigned threads = 64);
  Words read(std::size_t count);

  void* stream = nullptr;
  void* module = nullptr;
  void* function = nullptr;
  Address data = 0;
  alignas(64) char map[128] = {};
};

}  // namespace stand_in::test
