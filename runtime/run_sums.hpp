#pragma once

#include <primjit/engine.hpp>
#include <primjit/memory_desc.hpp>

#include <cstdint>

// Packed s8 weights carry what a product of bytes has to compensate for. A run is a panel's rows of words
// along the dimension whose terms share a word. Two more rows of s32 follow each, with for every output:
//   1. the sum of its weights in the run;
//   2. the sum of the magnitudes of the negative ones, and in the sign bit whether any is beyond ±64.
// Two products of an unsigned byte and a weight within ±64 add up without leaving 16 bits.
//
// A filter of two or three inputs leaves part of every word empty. So a third row follows the run of tap i
// of a line of the filter, with word i of that line's taps and inputs laid end to end.
namespace primjit::detail {

inline constexpr std::int64_t panel_outputs = 16;
inline constexpr std::int64_t panel_row_bytes = panel_outputs * 4;
inline constexpr std::int64_t folded_row = 3;  // From the start of its run.

bool has_run_sums(const MemoryDesc& desc);
std::int64_t rows_in_run(const MemoryDesc& desc);  // Of one that has.
std::int64_t bytes_after_run(const MemoryDesc& desc);
// The words of a folded line of the filter; 0 if there is none, or it would be no shorter.
std::int64_t folded_words(const MemoryDesc& desc);

// Moves a dense layout's runs apart, if it is one that has sums.
MemoryDesc with_room_for_run_sums(const MemoryDesc& dense);

// From the weights, whose padding must hold zeros. Does nothing for a layout without sums.
void write_run_sums(const MemoryDesc& desc, void* handle, Executor* executor, int threads);

}  // namespace primjit::detail
