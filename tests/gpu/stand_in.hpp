#pragma once

#include <dlfcn.h>

#include "tests/stand_in/hooks.h"
#include "tests/support/fixtures.hpp"

namespace primjit::test {

// For what only the stand-in driver can do or tell. On a real driver the test is skipped.
class StandInTest : public SettingsTest {
 protected:
  void SetUp() override {
    if (hook<void()>("stand_in_reset") == nullptr) GTEST_SKIP() << "needs the stand-in driver";
    hook<void()>("stand_in_reset")();
  }

  static void fail(const char* function, int error, int skip = 0) {
    hook<decltype(stand_in_fail)>("stand_in_fail")(function, skip, error);
  }
  static std::string last_fault() { return hook<decltype(stand_in_last_fault)>("stand_in_last_fault")(); }
  static long count(const char* what) { return hook<decltype(stand_in_count)>("stand_in_count")(what); }

 private:
  template <class Function> static Function* hook(const char* name) {
    return reinterpret_cast<Function*>(dlsym(dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD), name));
  }
};

}  // namespace primjit::test
