#include "primitives/drivers/staging.hpp"

#include <algorithm>

#include "jit/split.hpp"
#include "jit/x64/kernel.hpp"
#include "runtime/layout.hpp"

namespace primjit::detail {
namespace {

// A stage that walks all of a copy, still without loads and stores.
struct Copy {
  Stage stage;
  Access original;     // In that stage.
  Access scratch;      // Likewise, and still without its tensor.
  Access replacement;  // In the stage that uses the copy, likewise.
  Dims dims;
};

// One dimension of a copy.
struct Part {
  std::size_t dim = 0;
  std::int64_t extent = 1;
  std::int64_t coefficient = 1;
  Index index = {};
};

// A window's positions and taps share their elements, and no sum of axes may cross a block.
bool stays_whole(const Stage& stage, const Index& index, const MemoryDesc& desc, std::size_t dim,
                 bool is_store) {
  double points = 1;
  for (const Index::Term& term : index.terms) points *= static_cast<double>(stage.axes[term.axis].extent);
  const auto size = static_cast<double>(desc.dims()[dim]);
  const bool blocked = block_of(desc.layout(), dim) > 1;
  if (is_store) return blocked && points == size;
  const auto [low, high] = stage.range_of(index);
  return blocked || index.divisor > 1 || low < 0 || high >= desc.dims()[dim] ||
         points > static_cast<double>(high - low + 1);
}

Copy lay_out(const Staging& staging, const Access& access, const Staging::Nearness& nearness, bool is_store) {
  const MemoryDesc& desc = staging.plan.tensors[access.tensor].desc;
  Copy copy{{}, {access.tensor, std::vector<Index>(desc.rank())}, {}, {}, {}};
  std::vector<Part> parts;
  for (const auto dim : stride_order(desc)) {
    const auto d = static_cast<std::size_t>(dim);
    Index index = access.indices[d];
    if (stays_whole(staging.stage, index, desc, d, is_store)) {
      parts.push_back({d, desc.dims()[d], 1, index});
      continue;
    }
    copy.original.indices[d] = index.constant;
    std::ranges::stable_sort(index.terms, std::greater(),
                             [](const Index::Term& term) { return std::abs(term.coefficient); });
    for (const auto [axis, coefficient] : index.terms) {
      const std::int64_t extent = staging.stage.axes[axis].extent;
      if (extent != 1) parts.push_back({d, extent, coefficient, Index::of_axis(axis)});
    }
  }
  if (parts.empty()) parts.emplace_back();
  std::ranges::stable_sort(parts, {}, [&](const Part& part) { return nearness(part.index); });
  for (const Part& part : parts) {
    const Index position = copy.stage.parallel(part.extent);
    Index& original = copy.original.indices[part.dim];
    original = original + position * part.coefficient;
    copy.scratch.indices.push_back(position);
    copy.replacement.indices.push_back(part.index);
    copy.dims.push_back(part.extent);
  }
  return copy;
}

void add_tensor(Plan& plan, Copy& copy, DataType type) {
  copy.scratch.tensor = copy.replacement.tensor = plan.add_tensor(std::nullopt, {copy.dims, type});
}

DataType type_of_copy(const Plan& plan, const Access& access, bool widens) {
  const DataType type = plan.tensors[access.tensor].desc.type();
  return widens && value_type(type) == f32 ? f32 : type;
}

// Kernels read an s32 as f32, so that is how a copy of one keeps it.
Expr element(const Plan& plan, Stage& stage, const Access& access) {
  return plan.load(stage, access, plan.tensors[access.tensor].desc.type() == s32 ? f32 : undef);
}

}  // namespace

void Staging::copy_load(int load, const Nearness& nearness, bool widens) {
  Access& access = stage.loads[load];
  Copy copy = lay_out(*this, access, nearness, false);
  const auto same = std::ranges::find_if(before, [&](const Stage& other) {
    return other.loads == std::vector{copy.original} &&
           plan.tensors[other.stores[0].access.tensor].desc.dims() == copy.dims;
  });
  if (same != before.end()) {
    access = {same->stores[0].access.tensor, copy.replacement.indices};
    return;
  }
  add_tensor(plan, copy, type_of_copy(plan, access, widens));
  const Expr value = element(plan, copy.stage, copy.original);
  copy.stage.stores.push_back({copy.scratch, value});
  access = copy.replacement;
  if (copy.stage.points(false) > 0) before.push_back(std::move(copy.stage));
}

bool Staging::copy_in_words(int load, const Nearness& nearness, DataType type) {
  Access& access = stage.loads[load];
  Copy copy = lay_out(*this, access, nearness, false);
  // Of the axes of the sum, it must be the one along which the other factor is nearest.
  const Access& other = stage.loads[stage.factor(stage.factor(0) == load ? 1 : 0)];
  Dims order;
  std::optional<int64_t> along;
  int64_t nearest = INT64_MAX;
  for (const Index& index : copy.replacement.indices) {
    const int axis = index.terms.empty() ? -1 : index.terms[0].axis;
    if (axis >= 0 && index == Index::of_axis(axis) && stage.axes[axis].reduction &&
        distance_along(plan, other, axis) < nearest) {
      nearest = distance_along(plan, other, axis);
      along = std::ssize(order);
    }
    order.push_back(std::ssize(order));
  }
  if (!along) return false;
  copy.scratch.tensor = copy.replacement.tensor = plan.add_tensor(
      std::nullopt, dense_desc(copy.dims, type, order, {*along}, {x64::elements_in_word(type)}));
  const Expr value = element(plan, copy.stage, copy.original);
  copy.stage.stores.push_back({copy.scratch, value});
  access = copy.replacement;
  before.push_back(std::move(copy.stage));
  return true;
}

void Staging::copy_store(int store, const Nearness& nearness, bool widens) {
  Access& access = stage.stores[store].access;
  Copy copy = lay_out(*this, access, nearness, true);
  add_tensor(plan, copy, type_of_copy(plan, access, widens));
  const Expr value = element(plan, copy.stage, copy.scratch);
  copy.stage.stores.push_back({copy.original, value});
  access = copy.replacement;
  after.push_back(std::move(copy.stage));
}

// Along each dimension, a zero point or a scale follows the factor's own index, in groups, or not at all.
void Staging::convert_factor(int which, const Nearness& nearness) {
  const int own = stage.factor(which);
  Copy copy = lay_out(*this, stage.loads[own], nearness, false);
  add_tensor(plan, copy, f32);
  Expr& term = stage.folds[0].term;
  const Expr value = rebuild(flatten(term->operands[which]), [&](const Expr& x) {
    if (x->op != Op::load) return x;
    Access access = stage.loads[static_cast<std::size_t>(x->immediate)];
    for (std::size_t dim = 0; dim < access.indices.size(); ++dim) {
      Index& index = access.indices[dim];
      // A factor that is itself in groups keeps one element for each in its copy.
      if (x->immediate == own) {
        index = copy.original.indices[dim];
      } else if (index != Index()) {
        index = copy.original.indices[dim] / index.divisor;
      }
    }
    return plan.load(copy.stage, access, f32);
  });
  copy.stage.stores.push_back({copy.scratch, value});
  std::array<Expr, 3> factors = term->operands;
  factors[which] = plan.load(stage, copy.replacement);
  term = Expr(Op::mul, f32, factors);
  stage = pruned(std::move(stage));
  if (copy.stage.points(false) > 0) before.push_back(std::move(copy.stage));
}

}  // namespace primjit::detail
