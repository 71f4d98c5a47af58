#pragma once

#include <primjit/attributes.hpp>

#include <string>

// Layouts and attributes as the options of a problem spell them.
namespace primjit::detail {

// The same elements, with dimensions of size 1 in front up to a rank.
MemoryDesc with_rank(const MemoryDesc& desc, std::size_t rank);

// One of the two is empty. An offset is left out, and so are the gaps of a blocked layout. A packed layout
// reads as the blocked one that it is.
struct LayoutText {
  std::string tag = {};
  std::string strides = {};
};
LayoutText layout_text(const MemoryDesc& desc);

// The dimensions of `desc` that are not 1, a bit for each.
int mask_of(const MemoryDesc& desc);

// The --attr options, each after a space, for a dst of this rank.
std::string attributes_text(const Attributes& attributes, std::size_t rank);

}  // namespace primjit::detail
