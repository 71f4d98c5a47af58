// LLVM's fatal errors. Each happens in a child, since it leaks.

#include <primjit/unstable.hpp>

#include "jit/llvm/builder.hpp"
#include "jit/llvm/compile.hpp"
#include "tests/support/child.hpp"
#include "tests/support/fixtures.hpp"

namespace primjit::detail::llvm {
namespace {

using LlvmFailure = test::SettingsTest;

std::shared_ptr<const Code> compiled(Builder& builder) {
  return compile(builder.finish(), builder.isa(),
                 [](const auto& /*key*/, const auto& make) { return make(); });
}

void compile_for(Isa isa, bool with_aes) {
  Builder builder(isa, {pointer_type});
  const Type type{64, false, 2};
  const Value x = builder.load(builder.parameter(0), type);
  builder.store(builder.parameter(0),
                with_aes ? builder.call("llvm.x86.aesni.aesimc", {}, type, {x}) : x + x);
  compiled(builder);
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

// The product that LLVM 19 gives up on.
TEST_F(LlvmFailure, WithAvx512IsMadeGoodWithAvx2) {
  if (max_cpu_isa() < Isa::avx512) GTEST_SKIP() << "avx512 is not available";
  EXPECT_TRUE(test::holds_in_child([] {
    Builder builder(Isa::avx512, {pointer_type, pointer_type, pointer_type});
    const auto shuffled = [&](int parameter, const Dims& lanes) {
      const Value x = builder.load(builder.parameter(parameter), {32, false, 4});
      return builder.shuffle(x, x, lanes);
    };
    const Value a = resize(builder.load(builder.parameter(0), {32, false, 8}), 64, true);
    const Value b =
        builder.shuffle(shuffled(1, {0, 2, 2, 3, 0, 1, 2, 3}), shuffled(2, {0, 1, 1, 3, 3, 3, 3, 3}),
                        Dims{0, 1, 10, 11, 12, 13, 14, 15});
    const Value pair = builder.call("llvm.smul.with.overflow", {a, resize(b, 64, true)});
    const Value product = resize(builder.field(pair, 0, a.type), 32, true);
    builder.store(builder.parameter(0), builder.shuffle(product, product, Dims{0, 1, 2, 3}));
    std::array x{1, 2, 3, 4, 5, 6, 7, 8};
    constexpr std::array y{10, 20, 30, 40};
    compiled(builder)->entry<void (*)(int*, const int*, const int*)>()(x.data(), y.data(), y.data());
    return x == std::array{10, 60, 60, 160, 5, 6, 7, 8};
  }));
}

TEST_F(LlvmFailure, IsAvoidedInProductsOfTwoLayouts) {
  if (max_cpu_isa() < Isa::avx512) GTEST_SKIP() << "avx512 is not available";
  const Dims dims{2, 4, 1, 11};
  for (const auto& [type, result] : {std::pair(s32, s32), {s32, s64}, {u32, u64}, {u32, s64}}) {
    const test::Problem problem{
        .operation =
            Binary{{dims, type, "acdb"}, {dims, type, "dbac"}, {dims, result, "acdb"}, BinaryAlgorithm::mul},
        .data = test::Data::full};
    PrimitiveDesc desc = test::describe(problem);
    desc.select_impl("llvm");
    EXPECT_EQ(test::Solved(problem).faults(Primitive(desc)), "");
    EXPECT_NE(unstable::dump_code(desc).at(0).assembly.find("zmm"), std::string::npos) << to_string(problem);
  }
}

}  // namespace
}  // namespace primjit::detail::llvm
