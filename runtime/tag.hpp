#pragma once

#include <primjit/dims.hpp>

#include <string>
#include <string_view>

namespace primjit::detail {

// What a layout tag says: the dimensions, outermost first, and the blocks inside them.
struct Tag {
  Dims order = {};
  Dims block_dims = {};
  Dims block_sizes = {};
};

// Throws an Error unless `text` is a tag for a tensor of these dimensions. "any" is not one.
Tag parse_tag(std::string_view text, const Dims& dims);

// In the letters a, b, c, ...
std::string format_tag(const Tag& tag);

}  // namespace primjit::detail
