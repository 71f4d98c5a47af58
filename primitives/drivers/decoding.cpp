#include "primitives/drivers/decoding.hpp"

#include <algorithm>
#include <bit>

namespace primjit::detail {
namespace {

// A group is whole words of any type, and no longer than a pass.
constexpr int64_t group_grain = 8;
constexpr int64_t longest_group = 1024;

}  // namespace

Factor::Factor(const Stage& stage, int which) : stored(stage.factor(which)) {
  for (const Expr* x = &stage.folds[0].term->operands[which]; (*x)->op != Op::load; x = (*x)->operands.data())
    ((*x)->op == Op::sub ? zero_point : scale) = static_cast<int>((*x)->operands[1]->immediate);
}

bool has_views_to_decode(const Plan& plan, const Stage& stage) {
  const Factor weights(stage, 1);
  for (const int load : {weights.zero_point, weights.scale}) {
    if (load == Factor::none) continue;
    const Access& access = stage.loads[load];
    const MemoryDesc& desc = plan.tensors[access.tensor].desc;
    if (!x64::supports(desc.type())) return false;
    for (std::size_t dim = 0; dim < desc.rank(); ++dim) {
      const Index& index = access.indices[dim];
      if (index.divisor == 1) continue;
      if (!is_in_groups(desc, access, dim)) return false;
      if (!stage.axes[index.terms[0].axis].reduction && !std::has_single_bit<std::uint64_t>(index.divisor))
        return false;
    }
  }
  return true;
}

bool find_group(Product& p) {
  int64_t group = 0;
  for (const int view : {p.multiplier.right_zero_point, p.multiplier.right_scale}) {
    if (view == 0) continue;
    const auto moves = [&](int axis) { return p.nest.moves(view, axis); };
    if (std::ranges::any_of(p.rows, moves) || std::ranges::any_of(p.taps, moves)) return false;
    if (!moves(p.depth)) continue;
    const int64_t own = p.steps(view, p.depth).period();
    if (group != 0 && own != group) return false;
    group = own;
  }
  if (group == 0) return p.multiplier.right_scale == 0;
  const int64_t grain = std::clamp(p.depth_period(), group_grain, longest_depth_period);
  if (p.multiplier.is_integer() || !p.taps.empty() || group % grain != 0 || group > longest_group)
    return false;
  p.group = static_cast<int>(group);
  return true;
}

Program decoding_of(const x64::Multiplier& multiplier) {
  const auto operand = [](int number) { return Expr(Op::load, f32, {}, number); };
  Expr value = operand(1);
  if (multiplier.right_zero_point != 0) value = value - operand(multiplier.right_zero_point);
  if (multiplier.right_scale != 0) value = value * operand(multiplier.right_scale);
  return flatten(value);
}

}  // namespace primjit::detail
