// Cuts long folds into chunks.

#include <algorithm>
#include <bit>
#include <ranges>

#include "jit/split.hpp"
#include "runtime/arithmetic.hpp"

namespace primjit::detail {
namespace {

// The most terms of a chunk. Where they are neighbours in memory, the lanes of vectors share them.
constexpr int64_t longest_chain = 256;
constexpr int64_t longest_row = 4096;

int64_t chunk_limit(const Stage& stage, const std::vector<int>& order) {
  double row = 1;
  for (const int axis : std::views::reverse(order)) {
    if (!stage.axes[axis].reduction) break;
    row *= static_cast<double>(stage.axes[axis].extent);
  }
  return row >= 16 ? longest_row : longest_chain;
}

// Not a window, whose taps have to stay together, nor a product of integers, which saturates.
bool can_chunk(const Plan& plan, const Stage& stage) {
  if (stage.folds.empty()) return false;
  const auto& [combiner, term] = stage.folds[0];
  return (combiner != Combiner::product || has_infinity(term->type)) &&
         std::ranges::none_of(stage.loads, [&](const Access& load) { return plan.may_leave(stage, load); });
}

}  // namespace

void shift_axis(Stage& stage, int axis, const Index& shift) {
  const auto move = [&](Index& index) {
    const auto term = std::ranges::find(index.terms, axis, &Index::Term::axis);
    if (term == index.terms.end()) return;
    const Index added = shift * term->coefficient;
    index.constant += added.constant;
    index.terms.insert(index.terms.end(), added.terms.begin(), added.terms.end());
  };
  for (Access& load : stage.loads) std::ranges::for_each(load.indices, move);
  std::ranges::for_each(stage.indices, move);
}

void append_chunked(Plan& plan, const Stage& stage) {
  std::vector<int> order = axes_by_distance(plan, stage);
  int64_t room = chunk_limit(stage, order);
  if (stage.points(true) <= static_cast<double>(room) || !can_chunk(plan, stage))
    return plan.stages.push_back(stage);

  // A chunk has all of the innermost reduction axes, a stretch of the next, and one point of the others.
  Stage chunks = stage;
  Stage totals = stage;
  int cut = -1;
  for (const int axis : std::views::reverse(order)) {
    const auto [extent, reduces] = stage.axes[axis];
    if (!reduces) continue;
    if (cut >= 0) {
      chunks.axes[axis].reduction = false;
    } else if (extent <= room) {
      room /= extent;
      totals.axes[axis].extent = 1;
    } else {
      cut = axis;
    }
  }
  const auto length = static_cast<int64_t>(std::bit_floor<std::uint64_t>(room));
  const int64_t extent = stage.axes[cut].extent;
  totals.axes[cut].extent = ceil_div(extent, length);
  std::erase_if(order, [&](int axis) { return totals.axes[axis].extent == 1; });
  const auto& [combiner, term] = stage.folds[0];
  const Access scratch = add_scratch(plan, totals, order, term->type);

  for (const bool tail : {false, true}) {
    if (tail && extent % length == 0) break;
    Stage part = chunks;
    part.axes[cut].extent = tail ? extent % length : length;
    const Index chunk = tail ? Index(extent / length) : part.parallel(extent / length);
    shift_axis(part, cut, chunk * length);
    Index place;
    for (const auto [axis, coefficient] : scratch.indices[0].terms)
      place = place + (axis == cut ? chunk : Index::of_axis(axis)) * coefficient;
    part.stores = {{{scratch.tensor, {place}}, {Op::reduced, term->type, {}}}};
    plan.stages.push_back(pruned(std::move(part)));
  }
  totals.folds = {{combiner, plan.load(totals, scratch, term->type)}};
  append_chunked(plan, pruned(std::move(totals)));
}

}  // namespace primjit::detail
