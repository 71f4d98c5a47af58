#pragma once

#include <primjit/engine.hpp>
#include <primjit/memory_desc.hpp>

#include <cstdint>

// Packed s8 weights carry what a product of bytes has to compensate for. A run is a panel's rows of words
// along the dimension whose terms share a word. Two more rows of s32 follow each, with for every output:
//   1. the sum of its weights in the run;
//   2. the sum of the magnitudes of the negative ones, and in the sign bit whether any is beyond ±64.
// Two products of an unsigned byte and a weight within ±64 add up without leaving 16 bits.
namespace primjit::detail {

inline constexpr std::int64_t panel_outputs = 16;
inline constexpr std::int64_t panel_row_bytes = panel_outputs * 4;
inline constexpr std::int64_t run_sums_bytes = 2 * panel_row_bytes;

bool has_run_sums(const MemoryDesc& desc);
std::int64_t rows_in_run(const MemoryDesc& desc);  // Of one that has.

// Moves a dense layout's runs apart, if it is one that has sums.
MemoryDesc with_room_for_run_sums(const MemoryDesc& dense);

// From the weights, whose padding must hold zeros. Does nothing for a layout without sums.
void write_run_sums(const MemoryDesc& desc, void* handle, Executor* executor);

}  // namespace primjit::detail
