#pragma once

#include <functional>
#include <vector>

#include "jit/x64/pointers.hpp"

namespace primjit::detail::x64 {

// The parts of a kernel's programs that are the same in every row of a tile, such as a product of scales.
// They are computed apart, and kept at rsp, which must be aligned for vectors.
class Invariants {
 public:
  // With `for_piles`, emit_for_tile() serves all the layers of a tile, and not one.
  explicit Invariants(TileSpec tile, bool for_piles = false) : tile_(std::move(tile)) {
    tile_.epilogue = hoist(
        tile_.epilogue, [&](int operand) { return for_piles && tile_.operands[operand].layer_stride != 0; });
  }

  // Its epilogue has Op::kept in place of those parts.
  const TileSpec& tile() const { return tile_; }
  // Does the same for another program. `varies` names the operands that move with something else.
  Program hoist(const Program& program, const std::function<bool(int operand)>& varies);
  int stack_bytes() const { return static_cast<int>(parts_.size()) * part_bytes(); }

  // Both need every vector register. The first computes the parts that are the same in all tiles.
  void emit_for_run(Emitter& e, Pointers& pointers) const { emit(e, pointers, false); }
  void emit_for_tile(Emitter& e, Pointers& pointers) const { emit(e, pointers, true); }

 private:
  struct Part {
    Program program;
    bool moves = false;  // With the columns or the layers.
  };

  int part_bytes() const;
  Expr keep(const Expr& value);
  Expr divide(const Expr& x, const Expr& divisor);
  void emit(Emitter& e, Pointers& pointers, bool moving) const;

  TileSpec tile_;
  std::vector<Part> parts_;
};

}  // namespace primjit::detail::x64
