#pragma once

#include <functional>
#include <vector>

#include "jit/x64/emitter.hpp"

namespace primjit::detail::x64 {

// The registers of every kernel. The first three are its arguments in the System V convention, and
// none has to be preserved.
namespace reg {
inline constexpr Xbyak::Reg64 run(Xbyak::Operand::RDI);
inline constexpr Xbyak::Reg64 bases(Xbyak::Operand::RSI);
inline constexpr Xbyak::Reg64 pass(Xbyak::Operand::RDX);
inline constexpr Xbyak::Reg64 row_tile(Xbyak::Operand::R8);
inline constexpr Xbyak::Reg64 column_tile(Xbyak::Operand::R9);  // Where the kernel walks a grid.
inline constexpr Xbyak::Reg64 layer = pass;                     // Likewise.
inline constexpr Xbyak::Reg64 pointer(Xbyak::Operand::R10);     // Pointers::of overwrites it.
}  // namespace reg

// Finds each operand's first element in the current tile.
class Pointers {
 public:
  Pointers(Emitter& emitter, const TileSpec& spec) : e_(emitter), spec_(spec) {}

  void point_at(const Xbyak::Reg64& to, int operand);
  // A register that points there. Unless the operand has its own, it is good until the next call.
  Xbyak::Reg64 of(int operand);
  // Says that reg::pointer may have changed.
  void forget() { pointed_at_ = -1; }

  // What emits the code of a kernel.
  struct Walk {
    std::function<void()> tile;
    std::function<void()> begin_run = {};  // With it, rsp is aligned for vectors.
    // With it, the layers are walked innermost, and this comes before each pile of them.
    std::function<void()> begin_pile = {};
  };
  // Emits a whole kernel, which runs on each tile of a Run, with `stack_bytes` at rsp.
  // The first max_term_operands of `favoured`, and then of the others, have registers of their own.
  void walk_grid(std::vector<int> favoured, int stack_bytes, const Walk& walk);

 private:
  Emitter& e_;
  const TileSpec& spec_;
  std::vector<int> resident_;
  bool counts_layers_ = false;  // In reg::layer, where the code is now.
  bool counts_columns_ = false;
  int pointed_at_ = -1;
};

}  // namespace primjit::detail::x64
