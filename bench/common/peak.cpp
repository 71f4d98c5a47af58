#include "bench/common/peak.hpp"

#include "measure/timing.hpp"

#include <primjit/storage.hpp>

#include <sched.h>

#include <algorithm>
#include <barrier>
#include <cstring>
#include <functional>
#include <limits>
#include <thread>
#include <vector>

namespace primjit::bench {
namespace {

using Floats8 = float __attribute__((vector_size(32)));
using Floats16 = float __attribute__((vector_size(64)));
using Words8 = int __attribute__((vector_size(32)));
using Words16 = int __attribute__((vector_size(64)));

/// Enough independent chains to fill two FMA pipes of five stages, and few enough for 16 registers.
constexpr int chains = 12;
constexpr int steps = 10'000'000;

/// Makes the compiler compute the value, and assume nothing about it afterwards.
template <class Value> [[gnu::always_inline]] inline void hide(Value& value) {
  asm volatile("" : "+m"(value) : : "memory");
}

template <class Vector> [[gnu::always_inline]] inline void multiply_add() {
  float factor = 0.999F;
  hide(factor);
  Vector sums[chains];
  for (int i = 0; i < chains; ++i) sums[i] = Vector{} + factor * static_cast<float>(i);
  for (int step = 0; step < steps; ++step) {
#pragma GCC unroll 12
    for (Vector& sum : sums) sum = sum * factor + 1.0F;
  }
  Vector total{};
  for (const Vector& sum : sums) total += sum;
  hide(total);
}

[[gnu::target("avx2,fma")]] void multiply_add_avx2() { multiply_add<Floats8>(); }
[[gnu::target("avx512f")]] void multiply_add_avx512() { multiply_add<Floats16>(); }

/// `bytes` is a multiple of four vectors. They are read as one stream, or as four side by side.
template <class Vector>
[[gnu::always_inline]] inline void read(const std::byte* data, std::size_t bytes, bool in_four) {
  const auto* vectors = reinterpret_cast<const Vector*>(data);
  const std::size_t quarter = bytes / sizeof(Vector) / 4;
  const std::size_t step = in_four ? 1 : 4;
  const std::size_t apart = in_four ? quarter : 1;
  Vector sums[4] = {};
  for (std::size_t at = 0; at < quarter * step; at += step) {
#pragma GCC unroll 4
    for (std::size_t i = 0; i < 4; ++i) sums[i] |= vectors[at + i * apart];
  }
  Vector total = sums[0] | sums[1] | sums[2] | sums[3];
  hide(total);
}

[[gnu::target("avx2")]] void read_avx2(const std::byte* data, std::size_t bytes, bool in_four) {
  read<Words8>(data, bytes, in_four);
}
[[gnu::target("avx512f")]] void read_avx512(const std::byte* data, std::size_t bytes, bool in_four) {
  read<Words16>(data, bytes, in_four);
}

/// Keeps the calling thread on one of the CPUs that it may use, counted from 0 and round again.
void pin_to(int position) {
  cpu_set_t cpus{};
  if (sched_getaffinity(0, sizeof cpus, &cpus) != 0) return;
  const int kept = position % CPU_COUNT(&cpus);
  for (int cpu = 0, seen = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &cpus) && seen++ != kept) CPU_CLR(cpu, &cpus);
  }
  sched_setaffinity(0, sizeof cpus, &cpus);
}

/// The least time in which all threads did their work(thread).
double least_seconds(int threads, int attempts, const std::function<void(int)>& work) {
  std::barrier together(threads);
  double least = std::numeric_limits<double>::infinity();
  const auto run = [&](int thread) {
    // The scheduler may leave fresh threads on one core for longer than all this takes.
    pin_to(thread);
    for (int n = 0; n < attempts; ++n) {
      const measure::Stopwatch watch;
      together.arrive_and_wait();
      work(thread);
      together.arrive_and_wait();
      if (thread == 0) least = std::min(least, watch.seconds());
    }
  };
  std::vector<std::jthread> workers;
  workers.reserve(static_cast<std::size_t>(threads));
  for (int i = 0; i < threads; ++i) workers.emplace_back(run, i);
  workers.clear();
  return least;
}

}  // namespace

int usable_cpus() {
  cpu_set_t cpus{};
  return sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : 1;
}

double measure_peak(Isa isa, int threads, int attempts) {
  const bool wide = isa == Isa::avx512;
  const double flops = 2.0 * (wide ? 16 : 8) * chains * steps * threads;
  return flops / least_seconds(threads, attempts,
                               [&](int /*thread*/) { (wide ? multiply_add_avx512 : multiply_add_avx2)(); });
}

double measure_bandwidth(Isa isa, int threads, std::size_t bytes) {
  constexpr std::size_t page = 4096;
  constexpr std::size_t bytes_in_attempt = std::size_t{64} << 20;
  constexpr int attempts = 5;
  const auto count = static_cast<std::size_t>(threads);
  const std::size_t part = (bytes / count / page + 1) * page;
  const std::size_t passes = bytes_in_attempt / part + 1;
  const Storage storage(part * count);
  std::memset(storage.data(), 1, part * count);
  const auto seconds = [&](bool in_four) {
    return least_seconds(threads, attempts, [&](int thread) {
      const auto* data =
          static_cast<const std::byte*>(storage.data()) + static_cast<std::size_t>(thread) * part;
      for (std::size_t pass = 0; pass < passes; ++pass)
        (isa == Isa::avx512 ? read_avx512 : read_avx2)(data, part, in_four);
    });
  };
  return static_cast<double>(part * count * passes) / std::min(seconds(false), seconds(true));
}

}  // namespace primjit::bench
