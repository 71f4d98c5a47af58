#include <gtest/gtest.h>

#include <cstdlib>

#include "primitives/process_cache.hpp"

namespace primjit::test {
namespace {

// With PRIMJIT_TEST_CONSTANT_HASH set, all keys of the process's cache collide.
class ConstantHash : public testing::Environment {
  void SetUp() override {
    if (std::getenv("PRIMJIT_TEST_CONSTANT_HASH") == nullptr) return;
    const detail::ForkGuard guard;
    detail::process_cache().set_hash([](std::string_view) -> std::uint64_t { return 0; });
  }
};

const testing::Environment* const registered = testing::AddGlobalTestEnvironment(new ConstantHash);

}  // namespace
}  // namespace primjit::test
