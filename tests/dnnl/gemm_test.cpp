#include <cmath>
#include <random>

#include "tests/dnnl/support.hpp"

namespace drop_in {
namespace {

constexpr int m = 5;
constexpr int n = 19;
constexpr int k = 37;
constexpr int leading = 41;

template <class T> std::vector<T> random_matrix(unsigned seed) {
  std::mt19937 bits(seed);
  std::vector<T> values(leading * leading);
  for (T& value : values) value = static_cast<T>(static_cast<int>(bits() % 256) - 128);
  return values;
}

template <class A, class B>
double dot(const A& a, char transa, int ao, const B& b, char transb, int bo, int i, int j) {
  double total = 0;
  for (int p = 0; p < k; ++p)
    total += (a[transa == 'N' ? i * leading + p : p * leading + i] - ao) *
             (b[transb == 'N' ? p * leading + j : j * leading + p] - bo);
  return total;
}

TEST(Gemm, SgemmTakesTransposesAndLeavesTheGapsAlone) {
  const auto a = random_matrix<float>(1);
  const auto b = random_matrix<float>(2);
  for (const auto& [transa, transb] : {std::pair('N', 'N'), {'T', 'N'}, {'N', 't'}}) {
    auto c = random_matrix<float>(3);
    auto expected = c;
    for (int i = 0; i < m; ++i) {
      for (int j = 0; j < n; ++j)
        expected[i * leading + j] =
            static_cast<float>(0.5 * dot(a, transa, 0, b, transb, 0, i, j) + 2 * c[i * leading + j]);
    }
    EXPECT_EQ(
        dnnl_sgemm(transa, transb, m, n, k, 0.5F, a.data(), leading, b.data(), leading, 2, c.data(), leading),
        dnnl_success);
    EXPECT_EQ(c, expected);
  }
}

template <class Byte, class Function> void check_integers(const Function& gemm) {
  const auto a = random_matrix<Byte>(1);
  const auto b = random_matrix<std::int8_t>(2);
  auto offsets = random_matrix<int>(4);
  offsets[0] = (1 << 30) + 1;
  for (const auto& [kind, trans, alpha, beta, ao, bo] :
       {std::tuple('F', 'N', 1.F, 0.F, 0, 0), {'C', 'T', 1.F, 1.F, 100, -7}, {'R', 'N', 0.5F, -2.F, 3, 0}}) {
    auto c = random_matrix<int>(3);
    auto expected = c;
    for (int i = 0; i < m; ++i) {
      for (int j = 0; j < n; ++j) {
        const double offset = offsets[kind == 'F' ? 0 : kind == 'C' ? i : j];
        int& result = expected[i * leading + j];
        result = static_cast<int>(
            std::nearbyint(alpha * dot(a, trans, ao, b, trans, bo, i, j) + double{beta} * result + offset));
      }
    }
    EXPECT_EQ(gemm(trans, trans, kind, m, n, k, alpha, a.data(), leading, ao, b.data(), leading, bo, beta,
                   c.data(), leading, offsets.data()),
              dnnl_success);
    EXPECT_EQ(c, expected) << kind;
  }
}

TEST(Gemm, IntegersAreExactWithEveryOffset) {
  check_integers<std::uint8_t>(dnnl_gemm_u8s8s32);
  check_integers<std::int8_t>(dnnl_gemm_s8s8s32);
}

TEST(Gemm, RefusesWhatBlasWouldAndTakesEmptyMatrices) {
  float x[4] = {1, 2, 3, 4};
  float c[4] = {5, 5, 5, 5};
  EXPECT_EQ(dnnl_sgemm('X', 'N', 2, 2, 2, 1, x, 2, x, 2, 0, c, 2), dnnl_invalid_arguments);
  EXPECT_EQ(dnnl_sgemm('N', 'N', 2, 2, 2, 1, x, 0, x, 2, 0, c, 2), dnnl_invalid_arguments);
  EXPECT_EQ(dnnl_sgemm('N', 'N', 2, 2, 2, 1, x, 2, x, 2, 0, c, 1), dnnl_invalid_arguments);
  EXPECT_EQ(dnnl_sgemm('N', 'N', -2, 2, 2, 1, x, 2, x, 2, 0, c, 2), dnnl_invalid_arguments);
  EXPECT_EQ(dnnl_sgemm('N', 'N', 2, 2, 2, 1, nullptr, 2, x, 2, 0, c, 2), dnnl_invalid_arguments);
  EXPECT_EQ(dnnl_sgemm('N', 'N', 0, 2, 2, 1, x, 2, x, 2, 0, c, 2), dnnl_success);
  EXPECT_EQ(dnnl_sgemm('N', 'N', 2, 2, 0, 1, x, 1, x, 2, 2, c, 2), dnnl_success);
  EXPECT_EQ(std::vector(c, c + 4), std::vector(4, 10.F));
}

}  // namespace
}  // namespace drop_in
