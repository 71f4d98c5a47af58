// LLVM's fatal errors. Each runs in a child, since it leaks.

#include "jit/llvm/builder.hpp"
#include "jit/llvm/compile.hpp"
#include "tests/support/child.hpp"
#include "tests/support/fixtures.hpp"

namespace primjit::detail::llvm {
namespace {

using LlvmFailure = test::SettingsTest;

void compile_for(Isa isa, bool with_aes) {
  Builder builder(isa, {pointer_type});
  const Type type{64, false, 2};
  const Value x = builder.load(builder.parameter(0), type);
  builder.store(builder.parameter(0),
                with_aes ? builder.call("llvm.x86.aesni.aesimc", {}, type, {x}) : x + x);
  compile(builder.finish(), isa, [](const auto& /*key*/, const auto& make) { return make(); });
}

// No instruction set of ours includes AES.
TEST_F(LlvmFailure, IsAnErrorAndTheNextKernelIsMade) {
  for (const Isa isa : {Isa::baseline, Isa::avx2, Isa::avx512}) {
    EXPECT_TRUE(test::holds_in_child([&] {
      const bool is_refused = test::refuses(
          [&] { compile_for(isa, true); }, {"LLVM cannot compile a kernel", "aesimc"}, Status::runtime_error);
      compile_for(isa, false);
      return is_refused;
    })) << to_string(isa);
  }
}

TEST_F(LlvmFailure, WithAvx512IsMadeGoodWithAvx2) {
  if (max_cpu_isa() < Isa::avx512) GTEST_SKIP() << "avx512 is not available";
  const Dims dims{2, 4, 1, 11};
  const test::Problem problem{
      .operation =
          Binary{{dims, s32, "acdb"}, {dims, s32, "dbac"}, {dims, s32, "acdb"}, BinaryAlgorithm::mul},
      .data = test::Data::full};
  EXPECT_TRUE(test::holds_in_child([&] {
    PrimitiveDesc desc = test::describe(problem);
    desc.select_impl("llvm");
    return test::Solved(problem).faults(Primitive(desc)).empty();
  }));
}

}  // namespace
}  // namespace primjit::detail::llvm
