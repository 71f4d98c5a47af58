#include "jit/zero_points.hpp"

#include <algorithm>
#include <array>

#include "jit/split.hpp"

// Over the terms that exist, sum (a - x)(b - y) = sum a b - x sum (b - y) - y sum a.
namespace primjit::detail {
namespace {

using Axes = std::vector<int>;

bool uses(const Stage& stage, const Expr& x, int axis) {
  return std::ranges::any_of(loads_in(flatten(x)), [&](int load) { return stage.loads[load].uses(axis); });
}

// A 0 with a load that leaves its tensor where the factor does, so that a term which has it is left out
// there. It depends only on the axes that decide that.
Expr presence_of(const Plan& plan, Stage& stage, int which) {
  Access access = stage.loads[stage.factor(which)];
  for (std::size_t d = 0; d < access.indices.size(); ++d) {
    if (stage.stays_within(access.indices[d], plan.tensors[access.tensor].desc.dims()[d]))
      access.indices[d] = {};
  }
  return plan.load(stage, std::move(access), s32) * 0;
}

// Appends a stage that sums `term` over some of the contraction's axes, and returns a load of the sums.
Expr append_sum(Plan& plan, Stage& whole, const Expr& term, const Axes& summed) {
  Stage stage{whole.axes, whole.loads};
  Axes kept;
  for (int axis = 0; axis < std::ssize(stage.axes); ++axis) {
    stage.axes[axis].reduction = std::ranges::count(summed, axis) > 0;
    if (stage.axes[axis].reduction) continue;
    if (uses(whole, term, axis)) {
      kept.push_back(axis);
    } else {
      stage.axes[axis].extent = 1;
    }
  }
  std::ranges::stable_sort(kept, std::greater(),
                           [&](int axis) { return distance_along(plan, whole.stores[0].access, axis); });
  const Access sums = add_scratch(plan, stage, kept, s32);
  stage.stores.push_back({sums, stage.sum(term)});
  plan.stages.push_back(pruned(std::move(stage)));
  return plan.load(whole, sums, s32);
}

// Sums `term` wherever the other factor exists. The axes that do not decide that go first, so that a
// convolution sums its weights over the channels once, and only over the taps for each position.
Expr append_sums_beside(Plan& plan, Stage& stage, const Expr& term, int other) {
  const Expr presence = presence_of(plan, stage, other);
  Axes free;
  Axes deciding;
  for (int axis = 0; axis < std::ssize(stage.axes); ++axis) {
    if (stage.axes[axis].reduction) (uses(stage, presence, axis) ? deciding : free).push_back(axis);
  }
  Expr sums = append_sum(plan, stage, term, free);
  if (!plan.may_leave(stage, stage.loads[stage.factor(other)])) return sums;
  return append_sum(plan, stage, sums + presence, deciding);
}

}  // namespace

bool append_compensated(Plan& plan, const Stage& stage) {
  if (!stage.is_contraction() || stage.folds[0].term->type != s32 || stage.points() == 0) return false;
  if (has_no_terms(plan, stage, flatten(stage.folds[0].term))) return false;
  const std::array<Expr, 3>& factors = stage.folds[0].term->operands;
  std::array<Expr, 2> stored;
  std::array<Expr, 2> zero_points;
  for (const int which : {0, 1}) {
    const bool is_shifted = factors[which]->op == Op::sub;
    stored[which] = is_shifted ? factors[which]->operands[0] : factors[which];
    if (stored[which]->op != Op::load) return false;
    if (!is_shifted) continue;
    zero_points[which] = factors[which]->operands[1];
    for (int axis = 0; axis < std::ssize(stage.axes); ++axis) {
      if (stage.axes[axis].reduction && uses(stage, zero_points[which], axis)) return false;
    }
  }
  if (!zero_points[0] && !zero_points[1]) return false;

  Stage product = stage;
  Expr total(Op::reduced, s32, {});
  if (zero_points[0]) total = total - zero_points[0] * append_sums_beside(plan, product, factors[1], 0);
  if (zero_points[1]) total = total - zero_points[1] * append_sums_beside(plan, product, stored[0], 1);
  product.folds[0].term = stored[0] * stored[1];
  product.stores[0].value = rebuild(flatten(stage.stores[0].value), [&](const Expr& x) {
    return x->op == Op::reduced ? cast(total, x->type) : x;
  });
  plan.stages.push_back(pruned(std::move(product)));
  return true;
}

}  // namespace primjit::detail
