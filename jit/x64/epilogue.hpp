#pragma once

#include <cstdint>
#include <span>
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
inline constexpr Xbyak::Reg64 pointer(Xbyak::Operand::R10);     // The epilogue overwrites it.
}  // namespace reg

// One vector of a tile, in a register.
struct Cell {
  int row = 0;
  int column = 0;
  int count = 0;  // Of the lanes in use.
  int reg = 0;
};

// The 128-bit parts of vector `i` of the four that hold `rows` rows from a cell on, transposed: each
// is one column, from top to bottom.
std::vector<Lanes> parts_across(const Operand& operand, const Cell& cell, int rows, int i);

// Emits a tile's epilogue: evaluates its program on the cells and stores the results.
class Epilogue {
 public:
  Epilogue(Emitter& emitter, const TileSpec& spec, bool walks_grid);

  // Sets `to` to an operand's first element in the current tile.
  void point_at(const Xbyak::Reg64& to, int operand);
  // The bytes at rsp that emit() may use for so many cells.
  int stack_bytes(int cells) const;
  // The cells of one column must be consecutive rows.
  // Every vector register but the cells' is free before, and all are after.
  void emit(std::vector<Cell> cells);

 private:
  static constexpr int nowhere = -1;

  // A cell on its way through the program: the register of each of its values.
  struct Lane {
    Cell cell;
    int stack_slot = nowhere;
    std::vector<int> regs = {};
  };

  int cells_to_spill(int cells) const;
  int take_register();
  void emit_step(int position, std::span<Lane> group);
  void emit_group(std::span<Lane> group);
  void store_across(std::span<const Lane> group);
  Lanes lanes_of(int operand, const Cell& cell) const;
  void point(int operand);

  Emitter& e_;
  const TileSpec& spec_;
  bool walks_grid_;
  Program program_;
  std::vector<int> last_use_;
  int input_ = nowhere;  // The position of Op::reduced.
  int peak_ = 1;         // The most registers that a cell needs at once.
  int rows_across_ = 0;  // If the result is stored transposed, how many rows at a time.
  std::uint32_t free_ = 0;
  int pointed_at_ = nowhere;
};

}  // namespace primjit::detail::x64
