#pragma once

#include <bit>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "jit/x64/emitter.hpp"

namespace primjit::detail::x64 {

inline constexpr int nowhere = -1;

// One vector of a tile, in a register.
struct Cell {
  int row = 0;
  int column = 0;
  int count = 0;  // Of the lanes in use.
  int reg = nowhere;
};

// The vector registers that hold nothing.
class FreeRegisters {
 public:
  // All but the emitter's spare one and the first `used`.
  explicit FreeRegisters(const Emitter& emitter, int used = 0)
      : mask_(((1U << (emitter.register_count() - 1)) - 1) >> used << used) {}

  int count() const { return std::popcount(mask_); }
  int take() { return take(std::countr_zero(mask_)); }
  int take(int reg) {
    mask_ &= ~(1U << reg);
    return reg;
  }
  // Takes the last so many, and returns a bit for each.
  std::uint32_t take_last(int wanted) {
    const std::uint32_t before = mask_;
    for (int i = 0; i < wanted; ++i) mask_ &= ~std::bit_floor(mask_);
    return before & ~mask_;
  }
  void release(int reg) { mask_ |= 1U << reg; }

 private:
  std::uint32_t mask_;
};

// Emits a program for several cells side by side, so that each hides the latency of the others.
class Evaluator {
 public:
  using Load = std::function<void(const Vector& to, int operand, const Cell& cell)>;

  // The elementary functions are expanded here.
  Evaluator(const Program& program, Isa isa);

  const Program& program() const { return program_; }
  bool has_input() const { return input_ != nowhere; }
  // The most registers that a cell needs at once, with its own.
  int peak() const { return peak_; }
  // Cells can share a load, with the steps that only decode it by constants and kept values. This emits them.
  void emit_shared(Emitter& e, int position, int reg, const Cell& cell, const Load& load) const;
  // Says that their value is in `reg` for every cell, or with `nowhere` that it no longer is.
  void share(int position, int reg);
  // Each cell's register holds Op::reduced before, if the program has it, and the result after.
  void emit(Emitter& e, std::span<Cell> cells, FreeRegisters& free, const Load& load) const;

 private:
  // The positions of the values that a step reads. A select reads what its comparison does, and makes the
  // comparison itself, so that a mask never needs a register.
  struct Reads {
    std::array<int, 4> positions = {};
    int count = 0;
  };
  Reads reads_of(const Instruction& step) const;
  bool needs_register(int position) const;
  // The next step that decodes a value, or `nowhere`.
  int decoder_of(int position) const;
  Emitter::Source source_of(const Emitter& e, int position, int reg, const Cell& cell) const;

  Program program_;
  std::vector<int> first_use_;
  std::vector<int> last_use_;
  std::vector<bool> in_memory_;  // Kept values that only arithmetic reads.
  std::vector<int> shared_;
  int input_ = nowhere;  // The position of Op::reduced.
  int peak_ = 1;
};

}  // namespace primjit::detail::x64
