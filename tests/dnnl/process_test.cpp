// What the host's process may do to the drop-in.

#include <xmmintrin.h>

#include <algorithm>
#include <cmath>

#include "tests/dnnl/support.hpp"
#include "tests/support/child.hpp"
#include "tests/support/mappings.hpp"

namespace drop_in {
namespace {

using namespace primjit::test;

TEST(Process, EveryThreadIgnoresAndKeepsTheCallersFloatMode) {
  // The product of the first pair is subnormal. That of the second is rounded down, to 1 + 2^-22.
  const std::array factors{0x1p-70F, 1 + 0x1p-23F};
  const std::array products{0x1p-140F, 1 + 0x1p-22F};
  constexpr memory::dim count = 1 << 20;
  std::vector<float> x(count);
  std::vector<float> y(count);
  for (std::size_t i = 0; i < x.size(); ++i) x[i] = factors[i % 2];
  const memory::desc desc = plain({count});
  eltwise_forward::primitive_desc pd(cpu(), inference, algorithm::eltwise_square, desc, desc);
  do {
    std::ranges::fill(y, NAN);
    const unsigned usual = _mm_getcsr();
    const unsigned mode =
        _MM_MASK_MASK | _MM_FLUSH_ZERO_ON | _MM_ROUND_UP | 0x40;  // And subnormals are read as 0.
    _mm_setcsr(mode);
    execute(eltwise_forward(pd),
            {{DNNL_ARG_SRC, {desc, cpu(), x.data()}}, {DNNL_ARG_DST, {desc, cpu(), y.data()}}});
    const unsigned after = _mm_getcsr();
    _mm_setcsr(usual);
    EXPECT_EQ(after & ~unsigned{_MM_EXCEPT_MASK}, mode) << pd.impl_info_str();
    for (const float product : products)
      EXPECT_EQ(std::ranges::count(y, product), count / 2) << pd.impl_info_str();
  } while (pd.next_impl());
}

TEST(Process, InterpreterRunsWhereMemoryMayNotBeExecutable) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  if (!holds_in_child(forbid_executable_memory)) GTEST_SKIP() << "seccomp is not available";
  const auto interprets = [] {
    if (!forbid_executable_memory()) return false;
    const matmul::primitive_desc pd(cpu(), plain({1, 2}), plain({2, 1}), plain({1, 1}));
    const Args args = check(pd, {{DNNL_ARG_SRC, {1, 2}}, {DNNL_ARG_WEIGHTS, {3, 4}}}, {{DNNL_ARG_DST, {11}}});
    return std::string_view(pd.impl_info_str()) == "ref:interpreter" &&
           values_of(args.at(DNNL_ARG_DST)) == Values{11};
  };
  EXPECT_EXIT(_exit(interprets() ? 0 : 1), testing::ExitedWithCode(0), "");
}

TEST(Process, LargeNumberOfShapesTakesBoundedMemory) {
  constexpr int primitives = 32;
  constexpr std::size_t capacity = primitives << 16;
  const int usual = get_primitive_cache_capacity();
  set_primitive_cache_capacity(primitives);
  primjit::test::expect_memory_to_level_off(
      100'000, capacity, [](memory::dim m, memory::dim k, memory::dim n) {
        const matmul code({cpu(), plain({m, k}), any({k, n}), plain({m, n})});
      });
  set_primitive_cache_capacity(usual);
}

}  // namespace
}  // namespace drop_in
