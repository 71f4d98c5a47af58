// PRIMJIT_TEST_PROBLEMS sets how many problems each test makes, PRIMJIT_TEST_SEED the first one's seed, and
// PRIMJIT_TEST_FAILURES after how many failures a test gives up. PRIMJIT_TEST_IMPL keeps only the
// candidates whose names start with it.

#include <fmt/format.h>

#include "tests/support/fixtures.hpp"
#include "tests/support/random_problems.hpp"
#include "tests/support/trace.hpp"

namespace primjit::test {
namespace {

class RandomTest : public IsaTest {
 protected:
  static void check_many(PrimitiveKind kind) {
    // Without AVX2 there is only the general back end, which the other runs have too.
    const std::uint64_t count = setting("PRIMJIT_TEST_PROBLEMS", GetParam() == Isa::baseline ? 5 : 30);
    const std::uint64_t first = setting("PRIMJIT_TEST_SEED", 1 + 1000 * static_cast<int>(GetParam()));
    for (std::uint64_t seed = first; seed < first + count; ++seed) {
      const Trace trace(fmt::format("PRIMJIT_TEST_SEED={} PRIMJIT_TEST_PROBLEMS=1", seed));
      check(random_problem(kind, seed));
    }
  }
};
INSTANTIATE_TEST_SUITE_P(, RandomTest,
                         testing::ValuesIn(tested_isas({Isa::baseline, Isa::avx2, Isa::avx512})), isa_name);

TEST_P(RandomTest, Convolution) { check_many(PrimitiveKind::convolution); }
TEST_P(RandomTest, Deconvolution) { check_many(PrimitiveKind::deconvolution); }
TEST_P(RandomTest, InnerProduct) { check_many(PrimitiveKind::inner_product); }
TEST_P(RandomTest, Matmul) { check_many(PrimitiveKind::matmul); }
TEST_P(RandomTest, Gemm) { check_many(PrimitiveKind::gemm); }
TEST_P(RandomTest, Reorder) { check_many(PrimitiveKind::reorder); }
TEST_P(RandomTest, Eltwise) { check_many(PrimitiveKind::eltwise); }
TEST_P(RandomTest, Softmax) { check_many(PrimitiveKind::softmax); }
TEST_P(RandomTest, Pooling) { check_many(PrimitiveKind::pooling); }
TEST_P(RandomTest, Lrn) { check_many(PrimitiveKind::lrn); }
TEST_P(RandomTest, BatchNormalization) { check_many(PrimitiveKind::batch_normalization); }
TEST_P(RandomTest, LayerNormalization) { check_many(PrimitiveKind::layer_normalization); }
TEST_P(RandomTest, GroupNormalization) { check_many(PrimitiveKind::group_normalization); }
TEST_P(RandomTest, Shuffle) { check_many(PrimitiveKind::shuffle); }
TEST_P(RandomTest, Prelu) { check_many(PrimitiveKind::prelu); }
TEST_P(RandomTest, Resampling) { check_many(PrimitiveKind::resampling); }
TEST_P(RandomTest, Binary) { check_many(PrimitiveKind::binary); }
TEST_P(RandomTest, Reduction) { check_many(PrimitiveKind::reduction); }
TEST_P(RandomTest, Concat) { check_many(PrimitiveKind::concat); }
TEST_P(RandomTest, Sum) { check_many(PrimitiveKind::sum); }
TEST_P(RandomTest, Rnn) { check_many(PrimitiveKind::rnn); }
TEST_P(RandomTest, Attention) { check_many(PrimitiveKind::attention); }

}  // namespace
}  // namespace primjit::test
