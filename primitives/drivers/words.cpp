#include "primitives/drivers/words.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "jit/split.hpp"
#include "primitives/drivers/decoding.hpp"
#include "runtime/arithmetic.hpp"
#include "runtime/cpu.hpp"
#include "runtime/run_sums.hpp"

namespace primjit::detail {
namespace {

const MemoryDesc& desc_of(const Plan& plan, const Stage& stage, int load) {
  return plan.tensors[stage.loads[load].tensor].desc;
}

// The same axes and loads, with one term and nothing to do yet.
Stage without_sum(const Stage& stage) {
  Stage finish{stage.axes, stage.loads, stage.indices};
  std::ranges::replace_if(finish.axes, &Axis::reduction, Axis{});
  return finish;
}

// Outermost first.
std::vector<int> axes_of_result(const Plan& plan, const Stage& stage) {
  std::vector<int> axes;
  for (int axis = 0; axis < std::ssize(stage.axes); ++axis) {
    if (!stage.axes[axis].reduction && stage.axes[axis].extent > 1) axes.push_back(axis);
  }
  std::ranges::stable_sort(axes, std::greater(),
                           [&](int axis) { return distance_along(plan, stage.stores[0].access, axis); });
  return axes;
}

double greatest_term(const Stage& stage) { return greatest_byte(stage, 0) * greatest_byte(stage, 1); }

bool is_byte(DataType type) { return type == s8 || type == u8; }

// Whether packed weights, less their zero points, are whole numbers that bf16 holds.
bool fit_bf16(const Plan& plan, const Stage& stage) {
  const Factor weights(stage, 1);
  const MemoryDesc& desc = desc_of(plan, stage, weights.stored);
  if (desc.format() != Format::packed || !(is_byte(desc.type()) || bits_of(desc.type()) == 4)) return false;
  if (weights.zero_point == Factor::none) return true;
  const DataType zero_point = desc_of(plan, stage, weights.zero_point).type();
  return zero_point == desc.type() ||
         (bits_of(desc.type()) == 4 && (bits_of(zero_point) == 4 || zero_point == s8));
}

}  // namespace

std::vector<x64::Multiplier> word_multipliers(const Plan& plan, const Stage& stage, Isa isa) {
  const Factor left(stage, 0);
  const Factor right(stage, 1);
  if (sums_nothing(plan, stage)) return {};
  x64::Multiplier plain{desc_of(plan, stage, left.stored).type(), desc_of(plan, stage, right.stored).type()};
  const DataType type = stage.folds[0].term->type;
  if (type == s32 && bits_of(plain.right) == 4) plain.right = s8;  // By a copy.
  const bool bytes =
      type == s32 && is_byte(plain.left) && is_byte(plain.right) && has_views_to_decode(plan, stage) &&
      (left.zero_point == Factor::none || !stage.is_elementwise({stage.loads[left.zero_point], {}}));
  const bool halves =
      type == f32 && plain.left == bf16 && plain.right == bf16 && left.is_plain() && right.is_plain();
  const bool pairs = type == f32 && plain.left == bf16 && left.is_plain() && fit_bf16(plan, stage) &&
                     has_views_to_decode(plan, stage);
  if (!bytes && !halves && !pairs) return {};
  const DotProducts dots = dot_products_of(isa);
  if (pairs) {
    if (!dots.bf16 || dots.bf16_is_slow || !dots.shifts_bytes) return {};
    return {{plain.left, plain.right, true}};
  }
  if (!(bytes ? dots.bytes : dots.bf16)) return {plain};
  return {{plain.left, plain.right, true}, plain};
}

std::string target_name(const x64::Multiplier& multiplier, Isa isa) {
  if (multiplier.is_integer()) return fmt::format("{}{}", to_string(isa), multiplier.has_dot ? "_vnni" : "");
  if (multiplier.left == f32) return std::string(to_string(isa));
  return fmt::format("{}_{}", to_string(isa), multiplier.has_dot ? "bf16" : "pairs");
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
    Stage& finish = after.emplace_back(without_sum(stage));
    const std::vector<int> axes = axes_of_result(plan, stage);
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

Plan in_short_sums(const Plan& plan, const Stage& stage) {
  constexpr int64_t most_sums = 32;
  if (stage.folds[0].term->type != s64 || sums_nothing(plan, stage)) return {};
  const auto longest = std::ranges::max_element(
      stage.axes, {}, [](const Axis& axis) { return axis.reduction ? axis.extent : 0; });
  const auto axis = static_cast<int>(longest - stage.axes.begin());
  const int64_t extent = longest->extent;
  const double share = 0x1p31 / (greatest_term(stage) * stage.points(true));
  const int64_t most = (static_cast<int64_t>(share * static_cast<double>(extent)) - 1) / 64 * 64;
  if (most <= 0 || ceil_div(extent, most) > most_sums) return {};
  const int64_t length = round_up(even_size(extent, most), 64);

  Plan cut{plan.tensors};
  Stage finish = without_sum(stage);
  Expr total;
  for (int64_t first = 0; first < extent; first += length) {
    Stage part = stage;
    part.axes[axis].extent = std::min(length, extent - first);
    shift_axis(part, axis, first);
    part.folds[0].term = rebuild(flatten(part.folds[0].term),
                                 [](const Expr& x) { return Expr(x->op, s32, x->operands, x->immediate); });
    const Access sums = add_scratch(cut, finish, axes_of_result(plan, stage), s32);
    part.stores = {{sums, cast(Expr(Op::reduced, s32, {}), s64)}};
    cut.stages.push_back(pruned(std::move(part)));
    total = total ? total + cut.load(finish, sums) : cut.load(finish, sums);
  }
  const Store& store = stage.stores[0];
  finish.stores = {{store.access, rebuild(flatten(store.value),
                                          [&](const Expr& x) { return x->op == Op::reduced ? total : x; })}};
  cut.stages.push_back(pruned(std::move(finish)));
  return cut;
}

int greatest_byte(const Stage& stage, int factor) { return Factor(stage, factor).is_plain() ? 255 : 511; }

std::optional<Stage> in_floats(const Plan& plan, const Stage& stage) {
  if (!stage.is_contraction() || stage.folds[0].term->type != s32 || stage.stores[0].value->type != f32)
    return {};
  if (stage.points(true) * greatest_term(stage) > 0x1p24) return {};
  return IntegerProduct(plan, stage).stage;
}

std::optional<ByteProduct> byte_product(const Nest& nest, Isa isa) {
  const Program& step = nest.step;
  if (step.empty() || step.back().op != Op::fma) return {};
  // View 0 is the store, so it stands for no load.
  const auto view_at = [&](int i) {
    return step[i].op == Op::load ? static_cast<int>(step[i].immediate) : 0;
  };
  const auto [left, right, total] = step.back().operands;
  const bool shifted = step[left].op == Op::sub;
  const int source = view_at(shifted ? step[left].operands[0] : left);
  const int zero_point = shifted ? view_at(step[left].operands[1]) : 0;
  const int weights = view_at(right);
  if (source == 0 || weights == 0 || !is_byte(nest.views[source].type) || !is_byte(nest.views[weights].type))
    return {};
  if (shifted &&
      (zero_point == 0 || !(is_byte(nest.views[zero_point].type) || nest.views[zero_point].type == s32)))
    return {};
  return ByteProduct{source, weights, {u8, nest.views[weights].type, dot_products_of(isa).bytes, zero_point}};
}

bool count_words(Product& product, bool may_pad) {
  const int terms = product.multiplier.terms();
  Nest& nest = product.nest;
  Steps& left_depth = nest.views[Product::left].steps[product.depth];
  const int64_t depth = nest.extent(product.depth);
  if (left_depth.stride != 1 || !left_depth.blocks.empty() ||
      !nest.fills_words(Product::right, product.depth) || (depth % terms != 0 && !may_pad))
    return false;
  left_depth.stride = terms;
  nest.view_as_words(Product::right, product.depth);
  nest.axes[product.depth].extent = ceil_div(depth, terms);
  product.last_terms = static_cast<int>(depth % terms);
  return true;
}

void fold_taps(Product& product, const MemoryDesc& right) {
  const int64_t words = folded_words(right);
  const int tap = product.taps.back();
  const std::size_t last = right.rank() - 1;
  if (words > 0 && product.nest.extent(tap) == right.dims()[last] &&
      product.steps(Product::right, tap).stride * x64::word_bytes == right.layout().strides[last] &&
      product.steps(Product::left, tap).stride == right.dims()[right.layout().block_dims[1]])
    product.folded_words = words;
}

void add_run_sums(Product& product, const MemoryDesc& right) {
  x64::Multiplier& how = product.multiplier;
  std::vector<View>& views = product.nest.views;
  const bool needs_none = how.has_dot && how.left == u8 && how.left_zero_point == 0;
  if (!has_run_sums(right) || needs_none || how.right_zero_point != 0 || views.size() == x64::max_operands)
    return;
  const auto moves_zero_point = [&](int axis) { return product.nest.moves(how.left_zero_point, axis); };
  if (how.left_zero_point != 0 && std::ranges::any_of(product.rows, moves_zero_point)) return;
  const int64_t words = product.nest.extent(product.depth);
  if (words != rows_in_run(right)) return;
  View sums = views[Product::right];
  sums.steps[product.depth] = {};
  sums.offset += words * panel_outputs;
  how.run_sums = static_cast<int>(views.size());
  views.push_back(std::move(sums));
}

}  // namespace primjit::detail
