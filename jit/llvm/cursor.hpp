#pragma once

#include <span>
#include <vector>

#include "jit/llvm/builder.hpp"
#include "jit/llvm/kernel.hpp"

namespace primjit::detail::llvm {

// The place of the loops in a nest, and the values, loads and stores of the tile that starts there.
class Cursor {
 public:
  // The builder's first two parameters are a Kernel's.
  Cursor(Builder& builder, const Nest& nest, const Tile& tile);

  Value scalar(const Form& form);
  // In s32 if that holds it, and otherwise in s64.
  Value vector(const Form& form, const Lanes& lanes);
  // Whether all the bounds hold, in each lane.
  Value inside(std::span<const Bound> bounds, const Lanes& lanes);

  // In the view's own type. With `masked` the bounds that vary in the lanes need not hold, and a lane in
  // which they do not has any value.
  Value load(const View& view, const Lanes& lanes, bool masked);
  void store(const View& view, const Lanes& lanes, const Value& x);

  Values position;  // Along each axis.

 private:
  using Offsets = std::span<const int64_t>;

  Value handle(const View& view);
  Value fetch(const Value& pointer, Type element, Offsets offsets, bool dense);
  Value fetch_masked(const Value& pointer, Type element, Offsets offsets, int count, const Value& mask);
  Value fetch_nibbles(const View& view, const Spread& spread);
  Value gather(const View& view, const Lanes& lanes, const Value& mask);
  void put(const Value& pointer, Offsets offsets, const Value& x);
  void put_nibble(const Value& pointer, const Value& offset, const Value& x);
  void put_nibbles(const Value& pointer, Offsets offsets, int parity, const Value& x);

  Builder& builder_;
  const Nest& nest_;
  const Tile& tile_;
};

}  // namespace primjit::detail::llvm
