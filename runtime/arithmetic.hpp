#pragma once

#include <cstdint>

namespace primjit::detail {

using std::int64_t;

inline constexpr int64_t cache_line = 64;

// For a >= 0 and b > 0.
constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t round_up(int64_t a, int64_t b) { return ceil_div(a, b) * b; }
// The size of the fewest equal parts of at most `most` that cover a > 0.
constexpr int64_t even_size(int64_t a, int64_t most) { return ceil_div(a, ceil_div(a, most)); }

// Rounds towards minus infinity, for any a and b > 0.
constexpr int64_t floor_div(int64_t a, int64_t b) { return a >= 0 ? a / b : -ceil_div(-a, b); }

}  // namespace primjit::detail
