#include "bench/versus/peak.hpp"

#include "bench/measure/timing.hpp"

#include <benchmark/benchmark.h>

#include <algorithm>
#include <barrier>
#include <thread>
#include <vector>

namespace primjit::bench {
namespace {

using Floats8 = float __attribute__((vector_size(32)));
using Floats16 = float __attribute__((vector_size(64)));

/// Enough independent chains to fill two FMA pipes of five stages, and few enough for 16 registers.
constexpr int chains = 12;
constexpr int steps = 10'000'000;
constexpr int attempts = 15;

template <class Vector> [[gnu::always_inline]] inline void multiply_add() {
  float factor = 0.999F;
  benchmark::DoNotOptimize(factor);
  Vector sums[chains];
  for (int i = 0; i < chains; ++i) sums[i] = Vector{} + factor * static_cast<float>(i);
  for (int step = 0; step < steps; ++step) {
#pragma GCC unroll 12
    for (Vector& sum : sums) sum = sum * factor + 1.0F;
  }
  Vector total{};
  for (const Vector& sum : sums) total += sum;
  benchmark::DoNotOptimize(total);
}

[[gnu::target("avx2,fma")]] void multiply_add_avx2() { multiply_add<Floats8>(); }
[[gnu::target("avx512f")]] void multiply_add_avx512() { multiply_add<Floats16>(); }

}  // namespace

double measure_peak(Isa isa, int threads) {
  const bool wide = isa == Isa::avx512;
  const double flops = 2.0 * (wide ? 16 : 8) * chains * steps * threads;
  std::barrier together(threads);
  const auto attempt = [&] {
    together.arrive_and_wait();
    wide ? multiply_add_avx512() : multiply_add_avx2();
    together.arrive_and_wait();
  };
  // The workers live through all attempts, as a pool's would, so the scheduler has time to spread them.
  std::vector<std::jthread> workers;
  for (int i = 1; i < threads; ++i) {
    workers.emplace_back([&] {
      for (int n = 0; n < attempts; ++n) attempt();
    });
  }
  double peak = 0;
  for (int n = 0; n < attempts; ++n) {
    const Stopwatch watch;
    attempt();
    peak = std::max(peak, flops / watch.seconds());
  }
  return peak;
}

}  // namespace primjit::bench
