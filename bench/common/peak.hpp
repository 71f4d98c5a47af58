#pragma once

#include <primjit/settings.hpp>

#include <cstddef>

namespace primjit::bench {

/// How many the calling thread may run on.
int usable_cpus();

/// The f32 operations per second that `threads` pinned threads reach on multiply-adds alone.
double measure_peak(Isa isa, int threads, int attempts);

/// The bytes per second that they reach when each reads its part of `bytes` again and again, from
/// whichever level of the memory holds that many: as one stream each or as four, whichever is faster.
double measure_bandwidth(Isa isa, int threads, std::size_t bytes);

}  // namespace primjit::bench
