#pragma once

#include <array>
#include <cstddef>
#include <numeric>
#include <string_view>

namespace primjit::detail {

// What a stretch of time is spent on: a core's own instructions, the data from a level of the memory, or
// calls, launches and waiting for threads.
enum class Limit { arithmetic, l2, l3, memory, overhead };
inline constexpr auto limit_names =
    std::to_array<std::string_view>({"arithmetic", "L2", "L3", "memory", "overhead"});

// An estimate, with the seconds that each limit accounts for.
struct Cost {
  Cost() = default;
  Cost(Limit limit, double seconds) { (*this)[limit] = seconds; }

  double seconds() const { return std::accumulate(shares.begin(), shares.end(), 0.0); }
  double& operator[](Limit limit) { return shares[static_cast<std::size_t>(limit)]; }

  Cost& operator+=(const Cost& other) {
    for (std::size_t i = 0; i < shares.size(); ++i) shares[i] += other.shares[i];
    return *this;
  }
  friend Cost operator+(Cost a, const Cost& b) { return a += b; }
  friend Cost operator*(Cost cost, double factor) {
    for (double& share : cost.shares) share *= factor;
    return cost;
  }
  friend bool operator<(const Cost& a, const Cost& b) { return a.seconds() < b.seconds(); }

  std::array<double, limit_names.size()> shares = {};
};

// Of two things that go on at once: the longer, and the part of the shorter that it does not hide.
inline Cost overlapped(const Cost& a, const Cost& b, double exposed) {
  return a < b ? b + a * exposed : a + b * exposed;
}

}  // namespace primjit::detail
