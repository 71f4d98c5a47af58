#pragma once

#include <span>
#include <vector>

#include "jit/x64/evaluator.hpp"
#include "jit/x64/pointers.hpp"

namespace primjit::detail::x64 {

// The 128-bit parts of vector `i` of the four that hold `rows` rows from a cell on, transposed: each
// is one column, from top to bottom.
std::vector<Lanes> parts_across(const Operand& operand, const Cell& cell, int rows, int i);

// Vector `i` of the memory in which an operand interleaves `rows` rows from a cell on. It may be empty.
Lanes interleaved_vector(const Operand& operand, const Cell& cell, int rows, int i, int lanes);

// Emits a tile's epilogue: evaluates its program on the cells and stores the results.
class Epilogue {
 public:
  Epilogue(Emitter& emitter, const TileSpec& spec, Pointers& pointers, int first_byte = 0);

  // Where the bytes at rsp end that emit() may use for so many cells. They start at `first_byte`.
  int stack_bytes(int cells) const;
  // The cells of one column must be consecutive rows. They need no registers unless the program has
  // Op::reduced. Every vector register but the cells' is free before, and all are after.
  void emit(std::vector<Cell> cells);

 private:
  int cells_to_spill(int cells) const;
  void emit_group(std::span<Cell> group, FreeRegisters free);
  void store_along(std::span<const Cell> group);
  void store_in_words(std::span<const Cell> group);
  void store_across(std::span<const Cell> group, FreeRegisters free);
  void store_interleaved(std::span<const Cell> group, FreeRegisters free);
  Lanes lanes_of(int operand, const Cell& cell) const;

  Emitter& e_;
  const TileSpec& spec_;
  Pointers& pointers_;
  Evaluator evaluator_;
  int first_byte_;
  int rows_across_ = 0;   // If the result is stored transposed, how many rows at a time.
  int rows_in_word_ = 0;  // If it is stored in whole words, which are filled in register `word_`.
  int word_ = nowhere;
};

}  // namespace primjit::detail::x64
