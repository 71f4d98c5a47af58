#pragma once

#include <primjit/memory_desc.hpp>

#include <cstddef>
#include <string_view>

// Checks and layout choices that the definitions share. Each names the tensor as its caller does.
namespace primjit::detail {

// The tensor is given, and has from `least` to `most` dimensions.
void require_rank(std::string_view name, const MemoryDesc& desc, std::size_t least, std::size_t most);
void require_dims(std::string_view name, const MemoryDesc& desc, const Dims& expected,
                  std::string_view because);
void require_broadcasts(std::string_view name, const MemoryDesc& desc, const Dims& to);
// Passes an absent tensor.
void require_f32(std::string_view name, const MemoryDesc& desc);
template <class Product> void require_f32(const Product& op) {
  require_f32("src", op.src);
  require_f32("weights", op.weights);
  require_f32("bias", op.bias);
  require_f32("dst", op.dst);
}

// The functions below leave a descriptor as it is unless its layout is `any`.

// Dense, with the dimensions in `order`, outermost first.
MemoryDesc resolve(const MemoryDesc& desc, const Dims& order);
MemoryDesc resolve_row_major(const MemoryDesc& desc);

// The one packed layout of f32 weights: panels of 16 along `output_dim`, each with the other
// dimensions in `order`. A panel's row is a cache line, and tiles of every instruction set are made of
// whole panels or parts of one, so all candidates share it. A single output is not padded to a panel.
MemoryDesc resolve_weights(const MemoryDesc& desc, const Dims& order, std::size_t output_dim);

// Keeps the dimensions before `channel_dim`, and puts that one after the rest.
Dims channels_last(std::size_t rank, std::size_t channel_dim);

}  // namespace primjit::detail
