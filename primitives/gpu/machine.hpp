#pragma once

#include "jit/nvptx/nest.hpp"
#include "primitives/drivers/cost.hpp"

// A roofline model of a GPU, fitted to an H100; what depends on the version is from data sheets. It only has
// to order the candidates. Rates are for one multiprocessor in one cycle.
namespace primjit::detail::gpu::machine {

inline constexpr double cycles_per_second = 1.7e9;
inline constexpr double launch_cycles = 5000;
inline constexpr double load_latency = 600;
inline constexpr double memory_latency = 1450;  // Of a load that misses L2, while others do too.
inline constexpr double memory_bytes = 13.6;    // Its share, while all of them read.
inline constexpr double l2_bytes = 44;
inline constexpr double store_bytes = 16;  // While all of them finish a tile.
inline constexpr double shared_bytes = 128;
inline constexpr double instructions = 100;  // Of single threads.
inline constexpr int resident_threads = 1024;
inline constexpr int sector_bytes = 32;

inline Cost cost(Limit limit, double cycles) { return {limit, cycles / cycles_per_second}; }
inline Cost launches(int count) { return cost(Limit::overhead, count * launch_cycles); }

// Whether it is a card for data centres.
inline bool is_large(int version) { return version % 10 == 0 && version < 120; }

// With mma.sync, on factors of 16 bits.
inline double mma_multiply_adds(int version) { return !is_large(version) ? 450 : version == 80 ? 900 : 1200; }

inline double bytes_of(DataType type) { return bits_of(type) / 8.0; }

// For each tensor to pass between the memory and the cache once.
inline Cost memory_cost(const nvptx::Nest& nest, int multiprocessors) {
  double bytes = 0;
  for (const nvptx::View& view : nest.loads) bytes += nest.footprint(view) * bytes_of(view.type);
  for (const nvptx::Nest::Store& store : nest.stores)
    bytes += nest.footprint(store.view) * bytes_of(store.view.type);
  return cost(Limit::memory, bytes / (memory_bytes * multiprocessors));
}

// For one element.
inline double instruction_count(const Program& program) {
  double count = 1;
  for (const Instruction& step : program)
    count += step.op >= Op::exp                          ? 20
             : step.op == Op::div || step.op == Op::sqrt ? 8
             : step.op == Op::constant                   ? 0
                                                         : 1;
  return count;
}

}  // namespace primjit::detail::gpu::machine
