#pragma once

#include <primjit/settings.hpp>

namespace primjit::bench {

/// The f32 operations per second that `threads` unpinned threads reach on multiply-adds alone.
double measure_peak(Isa isa, int threads);

}  // namespace primjit::bench
