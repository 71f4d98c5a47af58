#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "jit/plan.hpp"
#include "runtime/arithmetic.hpp"

// A simple stage with its layouts applied, in a form that can say any access to any layout.
namespace primjit::detail::llvm {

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

struct Nest {
  std::vector<Axis> axes = {};  // None has an extent below 2.
  View store = {};
  std::vector<View> loads = {};
  std::vector<Form> indices = {};
  Combiner combiner = Combiner::sum;
  Program term = {};  // Empty without a fold.
  Program result = {};

  int rank() const { return static_cast<int>(axes.size()); }
  int64_t extent(int axis) const { return axes[axis].extent; }
  std::vector<const View*> loads_of(const Program& program) const;
  // At least the magnitude of the form and of each of its parts.
  double reach(const Form& form) const;
};

// Takes a stage that has rows, at most one fold, and one store, which is not elementwise. Axes are split
// where that removes a quotient, and merged where everything walks them as one.
Nest lower(const Plan& plan, const Stage& stage);

// Cuts a reduction axis, along which a load of the term moves, into stretches of `length`. The first nest
// folds each stretch into scratch memory, and the second finishes from there.
std::pair<Nest, Nest> split_fold(const Nest& nest, int axis, int64_t length);

}  // namespace primjit::detail::llvm
