#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "jit/forms.hpp"

// A simple stage with its layouts applied.
namespace primjit::detail::llvm {

using forms::Affine;
using forms::Bound;
using forms::Form;
using forms::Quotient;
using forms::View;
using forms::wrapping;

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
  double reach(const Form& form) const { return form.reach(axes); }
};

// Takes a stage that has rows, at most one fold, and one store, which is not elementwise.
Nest lower(const Plan& plan, const Stage& stage);

// Cuts a reduction axis, along which a load of the term moves, into stretches of `length`. The first nest
// folds each stretch into scratch memory, and the second finishes from there.
std::pair<Nest, Nest> split_fold(const Nest& nest, int axis, int64_t length);

}  // namespace primjit::detail::llvm
