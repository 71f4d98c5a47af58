#pragma once

#include <cstdint>
#include <vector>

#include "jit/plan.hpp"

// The CPU's generators take simple stages: those with at most one fold, and one store that is not
// elementwise. These functions add stages and scratch tensors to `plan`.
namespace primjit::detail {

// Appends simple stages that together do what `stage` does. Folds go through scratch, and so does what
// is costly and would otherwise be computed many times.
void append_split(Plan& plan, const Stage& stage);

// Appends a simple stage. A long fold is cut into chunks, whose totals are folded in turn: that keeps
// its sums accurate, and lets threads share it. The cuts depend on the stage alone.
void append_chunked(Plan& plan, const Stage& stage);

// Whether a fold of this term has nothing to fold: the stage has no points, or the term loads an empty
// tensor.
bool has_no_terms(const Plan& plan, const Stage& stage, const Program& term);

// Without the loads and indices that it does not use, or has twice.
Stage pruned(Stage stage);

// The load that reads at the most points, which is the one whose layout matters; else the first store.
const Access& main_access(const Stage& stage);

// How many elements apart an access's neighbours along an axis are; INT64_MAX if it does not move.
std::int64_t distance_along(const Plan& plan, const Access& access, int axis);

// The axes with several points, those along which the main access moves most first.
std::vector<int> axes_by_distance(const Plan& plan, const Stage& stage);

// Adds `shift` to a reduction axis wherever the stage uses it.
void shift_axis(Stage& stage, int axis, const Index& shift);

// Adds a scratch tensor with an element for each point of `axes`, which are outermost first.
Access add_scratch(Plan& plan, const Stage& stage, const std::vector<int>& axes, DataType type);

}  // namespace primjit::detail
