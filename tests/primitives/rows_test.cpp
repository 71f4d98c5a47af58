#include "primitives/drivers/rows.hpp"

#include <gtest/gtest.h>

#include <random>

namespace primjit::detail {
namespace {

TEST(Rows, ASpanHoldsExactlyTheTapsInsideTheTensor) {
  std::mt19937 random(1);
  const auto from = [&](int low, int high) {
    return std::uniform_int_distribution<int64_t>(low, high)(random);
  };
  for (int trial = 0; trial < 2000; ++trial) {
    const Window window{
        .start = from(-20, 5), .stride = from(1, 4), .dilation = from(1, 6), .limit = from(1, 15)};
    const int64_t taps = from(1, 7);
    const int64_t first = from(0, 30);
    const Span span = span_at(window, taps, first);
    ASSERT_GE(span.positions, 1);
    for (int64_t position = first; position < first + std::min<int64_t>(span.positions, 40); ++position) {
      for (int64_t tap = 0; tap < taps; ++tap) {
        const int64_t index = window.start + position * window.stride + tap * window.dilation;
        ASSERT_EQ(index >= 0 && index < window.limit,
                  tap >= span.taps.first && tap < span.taps.first + span.taps.count)
            << "trial " << trial;
      }
    }
  }
}

}  // namespace
}  // namespace primjit::detail
