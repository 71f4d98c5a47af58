#pragma once

#include <cstdint>
#include <vector>

namespace primjit::detail {

// How a tensor's offset, in elements, grows along one axis. A blocked dimension splits the axis:
// the index runs through each block in turn, like the digits of a number, and the rest takes `stride`.
struct Steps {
  struct Block {
    std::int64_t size = 1;
    std::int64_t stride = 0;
  };

  std::int64_t stride = 0;
  std::vector<Block> blocks = {};  // Innermost first.

  std::int64_t at(std::int64_t index) const {
    std::int64_t offset = 0;
    for (const Block& block : blocks) {
      offset += index % block.size * block.stride;
      index /= block.size;
    }
    return offset + index * stride;
  }

  bool moves() const { return stride != 0 || !blocks.empty(); }
  std::int64_t innermost_stride() const { return blocks.empty() ? stride : blocks.front().stride; }

  // The product of the blocks.
  std::int64_t period() const {
    std::int64_t product = 1;
    for (const Block& block : blocks) product *= block.size;
    return product;
  }

  // Whether the offsets within a tile are the same wherever it starts, at multiples of its size.
  bool fits(std::int64_t tile) const {
    std::int64_t product = 1;
    for (const Block& block : blocks) {
      product *= block.size;
      if (product % tile != 0 && tile % product != 0) return false;
    }
    return true;
  }

  // How many tiles of a size that fits, from `first` on, lie at(tile) apart from each other.
  std::int64_t even_run(std::int64_t first, std::int64_t tile) const {
    std::int64_t product = 1;
    for (const Block& block : blocks) {
      product *= block.size;
      if (product > tile) return (product - first % product) / tile;
    }
    return INT64_MAX;
  }
};

}  // namespace primjit::detail
