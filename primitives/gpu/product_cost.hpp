#pragma once

#include "jit/nvptx/product.hpp"
#include "primitives/gpu/offers.hpp"

namespace primjit::detail::gpu {

// Of a product's kernel, and of the one that finishes a split sum.
Cost estimate(const nvptx::Nest& nest, const nvptx::Product& product, const nvptx::Tiling& tiling,
              const Target& target);

}  // namespace primjit::detail::gpu
