#pragma once

#include <functional>
#include <vector>

#include "jit/x64/evaluator.hpp"
#include "jit/x64/pointers.hpp"

namespace primjit::detail::x64 {

namespace reg {
inline constexpr Xbyak::Reg64 left(Xbyak::Operand::RAX);  // In `contract`, the factors at the current term.
inline constexpr Xbyak::Reg64 right(Xbyak::Operand::RCX);
}  // namespace reg

// The totals of a contraction's tile: all the arithmetic on them, for the loops of `contract` to call.
// It keeps vectors on the stack from byte `first_byte` on, where rsp is aligned for them.
class Accumulators {
 public:
  Accumulators(Emitter& emitter, const ContractSpec& spec, Pointers& pointers, int first_byte);

  // Where merge() leaves the totals.
  static std::vector<Cell> cells_of(const ContractSpec& spec);
  int stack_bytes() const { return slots_ * e_.vector_bytes(); }

  // Once for a run of tiles, turns the run sums into the totals' starting values. `over_taps` emits the loops
  // in which reg::right moves.
  void read_run_sums(const std::function<void(const std::function<void()>&)>& over_taps);
  void jump_if_signs_move(const Xbyak::Label& target);

  void begin_tile();
  void begin_group();
  // For so many words. `before` is called with the position of each.
  void multiply(int terms, bool ends_depth, bool moves_signs, const std::function<void(int)>& before);
  void end_group();
  void merge();

  void add_to(const Vector& total, const Xbyak::Operand& more);

 private:
  // One multiply-add for each accumulator.
  struct Term {
    int position;
    int lanes;  // Where they lie along the depth.
    int left_bytes;
    int chain;
    bool moves_signs;
    bool upper = false;  // Which half of a word that is widened.
  };

  const Vector& total(int chain, int row, int vector) const {
    return e_.vector((chain * rows_ + row) * vectors_ + vector);
  }
  Xbyak::RegExp slot(int index) const { return e_.rsp + first_byte_ + index * e_.vector_bytes(); }
  int take_slots(bool wanted, int count);
  Lanes columns_of(int operand, int vector, std::int64_t offset = 0) const;

  void clear();
  void merge_chains();
  void load_left_zero_point(const Vector& to, int row);
  std::int64_t left_offset(int row, const Term& term) const;
  void load_left(const Vector& to, int row, const Term& term);
  Lanes right_lanes(int vector, const Term& term) const;
  void load_right(const Vector& to, int vector, const Term& term);
  void load_right_pair(const Vector& to, int vector, Term term, const Vector& extra);
  void multiply_once(const Term& term);

  Emitter& e_;
  const ContractSpec& spec_;
  const Multiplier& how_;
  Pointers& pointers_;
  int rows_;
  int vectors_;  // Accumulators in a row.
  int first_byte_;
  int slots_ = 0;
  // The first slot of each kind.
  int starts_;
  int zero_points_;
  int scaled_totals_;
  int scalars_;
};

}  // namespace primjit::detail::x64
