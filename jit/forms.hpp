#pragma once

#include <cstdint>
#include <vector>

#include "jit/plan.hpp"
#include "runtime/arithmetic.hpp"

// Accesses with their layouts applied, in a form that can say any access to any layout.
namespace primjit::detail::forms {

// sum + a b, modulo 2^64. The offset of an element far outside its tensor may overflow, but is never used.
constexpr int64_t wrapping(int64_t sum, int64_t a, int64_t b = 1) {
  using Bits = std::uint64_t;
  return static_cast<int64_t>(static_cast<Bits>(sum) + static_cast<Bits>(a) * static_cast<Bits>(b));
}

struct Affine {
  std::vector<int64_t> coefficients = {};  // One for each axis.
  int64_t constant = 0;
};

// weight * (numerator / divisor), rounded down. The numerator is never negative.
struct Quotient {
  Affine numerator = {};
  int64_t divisor = 1;
  int64_t weight = 1;
};

// An integer function of the axes. It needs no remainders, since x % n is x - n (x / n).
struct Form {
  Affine linear = {};
  std::vector<Quotient> quotients = {};

  // About how far one step along the axis moves it; 0 only if it does not depend on the axis.
  double stride(int axis) const;
  // At least its magnitude and that of each of its parts.
  double reach(const std::vector<Axis>& axes) const;
};

// Holds where 0 <= value < limit.
struct Bound {
  Affine value = {};
  int64_t limit = 0;
};

// An access. Offsets count elements from the data handle.
struct View {
  static constexpr int scratch = -1;

  int slot = scratch;
  DataType type = f32;
  bool dense = true;   // Whatever lies between two elements belongs to the tensor.
  int64_t origin = 0;  // The offset of some element.
  Form offset = {};
  std::vector<Bound> bounds = {};  // The element exists where all hold.
};

View view_of(const Plan& plan, const Stage& stage, const Access& access);
Form form_of(const Stage& stage, const Index& index);

// The type in which a term is folded.
DataType fold_type(const Expr& term);
// Makes a copy convert straight from one storage type to the other, which also keeps the bits of a NaN.
void copy_directly(Program& stored, const std::vector<View>& loads);

// Some axes, and all that is a function of them.
struct Space {
  std::vector<Axis>& axes;
  std::vector<View*> views;
  std::vector<Form>& indices;

  int rank() const { return static_cast<int>(axes.size()); }
  int64_t extent(int axis) const { return axes[axis].extent; }
};

// Splits axes where that removes a quotient, merges those that everything walks as one, and drops those with
// one position.
void simplify(const Space& space);

// Adds a last axis, on which nothing depends yet.
void add_axis(const Space& space, Axis axis);

// The axis keeps the positions within a stretch, and a new last axis counts the stretches.
void split_axis(const Space& space, int axis, int64_t length);

}  // namespace primjit::detail::forms
