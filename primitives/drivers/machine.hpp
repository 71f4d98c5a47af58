#pragma once

#include <primjit/settings.hpp>

#include <algorithm>

#include "jit/expr.hpp"

// A roofline model of a current x86 core, in cycles. It has to order the candidates and size the
// threading, for which round figures do.
namespace primjit::detail::machine {

inline constexpr double cycles_per_second = 3e9;
inline constexpr double vector_operations_per_cycle = 2;  // Multiply-adds, and loads too.
inline constexpr double multiply_add_latency = 4;
inline constexpr double l2_vectors_per_cycle = 0.6;
inline constexpr double l2_bytes_per_cycle = 20;
inline constexpr double l3_bytes_per_cycle = 12;
inline constexpr double memory_bytes_per_cycle = 5;
// For moving one element along its rows, across them, or by itself.
inline constexpr double copy_cycles = 0.2;
inline constexpr double transpose_cycles = 0.6;
inline constexpr double gather_cycles = 2;
inline constexpr double call_cycles = 100;
inline constexpr double fork_join_cycles = 2500;

// A thread is worth waking for a few times what that costs.
inline int threads_for(double cycles, int limit) {
  return static_cast<int>(std::clamp<double>(cycles / (2.5 * fork_join_cycles), 1, limit));
}

// For one core to stream a working set of this size once.
inline double stream_cycles(double bytes) {
  if (bytes <= static_cast<double>(cpu_info().l2_bytes)) return bytes / l2_bytes_per_cycle;
  return bytes /
         (bytes <= static_cast<double>(cpu_info().l3_bytes) ? l3_bytes_per_cycle : memory_bytes_per_cycle);
}

inline double seconds(double cycles, int threads) {
  return (cycles / threads + call_cycles + (threads > 1 ? fork_join_cycles : 0)) / cycles_per_second;
}

// For one vector to go through a program.
inline double program_cycles(const Program& program) {
  double operations = 0;
  for (const Instruction& step : program) {
    if (step.op > Op::reduced) operations += step.op >= Op::exp ? 22 : step.op == Op::div ? 8 : 1;
  }
  return operations / vector_operations_per_cycle;
}

}  // namespace primjit::detail::machine
