#include "primitives/drivers/words.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "jit/split.hpp"
#include "runtime/arithmetic.hpp"
#include "runtime/cpu.hpp"

namespace primjit::detail {
namespace {

// Whether it is a load minus a zero point for the whole tensor.
bool is_less_one_number(const Plan& plan, const Stage& stage, const Expr& factor) {
  if (factor->op != Op::sub || factor->operands[0]->op != Op::load) return false;
  const MemoryDesc& desc =
      plan.tensors[stage.loads[static_cast<std::size_t>(factor->operands[1]->immediate)].tensor].desc;
  return desc.element_count() == 1 && x64::supports(desc.type());
}

// Returns whether `terms` divides all of them.
bool divide(Steps& steps, int terms) {
  bool whole = steps.stride % terms == 0;
  steps.stride /= terms;
  for (Steps::Block& block : steps.blocks) {
    whole = whole && block.stride % terms == 0;
    block.stride /= terms;
  }
  return whole;
}

}  // namespace

std::vector<x64::Multiplier> word_multipliers(const Plan& plan, const Stage& stage, Isa isa) {
  const Expr& term = stage.folds[0].term;
  const Expr& left = term->operands[0];
  const bool has_zero_point = term->type == s32 && is_less_one_number(plan, stage, left);
  if ((left->op != Op::load && !has_zero_point) || term->operands[1]->op != Op::load ||
      sums_nothing(plan, stage))
    return {};
  const auto type_of = [&](int which) {
    return plan.tensors[stage.loads[stage.factor(which)].tensor].desc.type();
  };
  const x64::Multiplier plain{type_of(0), type_of(1), false, has_zero_point};
  const auto is_byte = [](DataType type) { return type == s8 || type == u8; };
  const bool bytes = term->type == s32 && is_byte(plain.left) && is_byte(plain.right);
  if (!bytes && !(term->type == f32 && plain.left == bf16 && plain.right == bf16)) return {};
  const DotProducts dots = dot_products_of(isa);
  if (!(bytes ? dots.bytes : dots.bf16)) return {plain};
  return {{plain.left, plain.right, true, has_zero_point}, plain};
}

std::string target_name(const x64::Multiplier& multiplier, Isa isa) {
  return fmt::format("{}{}", to_string(isa),
                     !multiplier.has_dot       ? ""
                     : multiplier.is_integer() ? "_vnni"
                                               : "_bf16");
}

IntegerProduct::IntegerProduct(const Plan& original, const Stage& contraction)
    : plan{original.tensors}, stage(contraction) {
  Expr& term = stage.folds[0].term;
  term = rebuild(flatten(term), [](const Expr& x) { return Expr(x->op, f32, x->operands, x->immediate); });
  Store& store = stage.stores[0];
  const Expr total(Op::reduced, f32, {});
  if (store.value->type == f32) {
    store.value = rebuild(flatten(store.value), [&](const Expr& x) {
      return x->op == Op::cast && x->operands[0]->op == Op::reduced ? total : x;
    });
    return;
  }
  const MemoryDesc& result = plan.tensors[store.access.tensor].desc;
  const bool is_total = store.value->op == Op::cast && store.value->operands[0]->op == Op::reduced;
  if (!is_total || result.type() != s32 || !result.layout().block_sizes.empty()) {
    Stage& finish = after.emplace_back(Stage{stage.axes, stage.loads, stage.indices});
    std::vector<int> axes;
    for (int axis = 0; axis < std::ssize(finish.axes); ++axis) {
      if (finish.axes[axis].reduction) finish.axes[axis] = {};
      if (finish.axes[axis].extent > 1) axes.push_back(axis);
    }
    std::ranges::stable_sort(axes, std::greater(),
                             [&](int axis) { return distance_along(plan, store.access, axis); });
    const Access totals = add_scratch(plan, finish, axes, s32);
    const Expr value = rebuild(flatten(store.value), [&](const Expr& x) {
      return x->op == Op::reduced ? plan.load(finish, totals, s32) : x;
    });
    finish.stores.push_back({store.access, value});
    finish = pruned(std::move(finish));
    store.access = totals;
  }
  store.value = total;
  stage = pruned(std::move(stage));
}

bool count_words(Product& product, bool right_is_padded) {
  const int terms = product.multiplier.terms();
  Nest nest = product.nest;
  View& right = nest.views[Product::right];
  Steps& left_depth = nest.views[Product::left].steps[product.depth];
  Steps& right_depth = right.steps[product.depth];
  const int64_t depth = nest.extent(product.depth);
  if (left_depth.stride != 1 || !left_depth.blocks.empty() || right_depth.innermost_stride() != 1)
    return false;
  if (depth % terms != 0 && !right_is_padded) return false;

  left_depth.stride = terms;
  if (right_depth.blocks.empty()) {
    right_depth.stride = depth > terms ? terms : 0;
  } else if (Steps::Block& first = right_depth.blocks[0]; first.size == terms) {
    right_depth.blocks.erase(right_depth.blocks.begin());
  } else if (first.size % terms == 0) {
    first = {first.size / terms, terms};
  } else {
    return false;
  }
  if (right.offset % terms != 0 ||
      !std::ranges::all_of(right.steps, [&](Steps& steps) { return divide(steps, terms); }))
    return false;
  right.offset /= terms;
  right.type = f32;  // Which loads and packing move unchanged.
  right.element_bytes = x64::word_bytes;
  nest.axes[product.depth].extent = ceil_div(depth, terms);
  product.last_terms = static_cast<int>(depth % terms);
  product.nest = std::move(nest);
  return true;
}

}  // namespace primjit::detail
