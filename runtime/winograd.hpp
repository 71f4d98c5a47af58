#pragma once

#include <primjit/engine.hpp>
#include <primjit/memory_desc.hpp>

#include <cstdint>
#include <vector>

// Winograd's F(m x m, 3 x 3): a tile of m x m results is A^T [(G g G^T) * (B^T d B)] A, for the filter g and
// the m + 2 by m + 2 inputs d, where * multiplies point by point.
//
// Its packed weights are the ordinary ones, which every other candidate and reorder can read, at an offset.
// Before them lies G g G^T, by chunk of outputs, point, panel, input, and output in the panel. It is f32,
// but for weights of s8 it is whole_factor times as much, in words of two s16 from neighbouring inputs.
namespace primjit::detail::winograd {

inline constexpr std::int64_t chunk_outputs = 64;
inline constexpr int whole_factor = 4;  // Makes whole numbers of F(2x2)'s filters.

using Matrix = std::vector<std::vector<double>>;
Matrix input_transform(int tile);   // B^T
Matrix output_transform(int tile);  // A^T

// Whether it is 3 x 3 filters in one group, in panels: of floats of up to 32 bits, or words of s8.
bool can_carry(const MemoryDesc& weights);
MemoryDesc with_room(const MemoryDesc& weights, int tile);
// 2 or 4, or 0 for a descriptor without transformed weights.
int tile_of(const MemoryDesc& weights);

// From the ordinary weights, whose padding must hold zeros. Does nothing for a layout without room.
void write_transformed(const MemoryDesc& weights, void* handle, Executor* executor, int threads);

}  // namespace primjit::detail::winograd
