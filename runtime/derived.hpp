#pragma once

#include "runtime/run_sums.hpp"
#include "runtime/winograd.hpp"

// Packed weights may carry bytes that follow from their elements. Whoever writes the elements renews those.
namespace primjit::detail {

inline bool has_derived_bytes(const MemoryDesc& desc) {
  return has_run_sums(desc) || winograd::tile_of(desc) != 0;
}

inline void write_derived_bytes(const MemoryDesc& desc, void* handle, Executor* executor, int threads) {
  write_run_sums(desc, handle, executor, threads);
  winograd::write_transformed(desc, handle, executor, threads);
}

}  // namespace primjit::detail
