#include "jit/plan.hpp"

#include <algorithm>
#include <functional>
#include <limits>

#include "runtime/arithmetic.hpp"

namespace primjit::detail {
namespace {

// A load, perhaps less and times others that are the same for it wherever it is read.
bool is_dequantized(const Stage& stage, const Expr& x) {
  std::vector<const Access*> parameters;
  const Expr* rest = &x;
  for (; (*rest)->op == Op::sub || (*rest)->op == Op::mul; rest = (*rest)->operands.data()) {
    const Expr& parameter = (*rest)->operands[1];
    if (parameter->op != Op::load) return false;
    parameters.push_back(&stage.loads[static_cast<std::size_t>(parameter->immediate)]);
  }
  if ((*rest)->op != Op::load) return false;
  const std::vector<Index>& own = stage.loads[static_cast<std::size_t>((*rest)->immediate)].indices;
  return std::ranges::all_of(parameters, [&](const Access* parameter) {
    return std::ranges::equal(parameter->indices, own, [](const Index& a, const Index& b) {
      return a == Index() || a == b / a.divisor;
    });
  });
}

}  // namespace

Index Index::of_axis(int axis) {
  Index index;
  index.terms.push_back({.axis = axis});
  return index;
}

bool Index::uses(int axis) const { return std::ranges::find(terms, axis, &Term::axis) != terms.end(); }

bool Access::uses(int axis) const {
  return std::ranges::any_of(indices, [&](const Index& index) { return index.uses(axis); });
}

Index operator+(Index a, const Index& b) {
  for (const Index::Term& term : b.terms) a.terms.push_back({term.axis, term.coefficient * a.divisor});
  a.constant += b.constant * a.divisor;
  return a;
}

Index operator/(Index a, std::int64_t divisor) {
  a.divisor *= divisor;
  return a;
}

Index operator*(Index a, std::int64_t factor) {
  for (Index::Term& term : a.terms) term.coefficient *= factor;
  a.constant *= factor;
  return a;
}

// Constants saturate, so infinity stands for an integer's limit too.
Expr identity_of(Combiner combiner, DataType type) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  constexpr std::array<double, 4> identities{0, 1, infinity, -infinity};
  return cast(identities[static_cast<std::size_t>(combiner)], type);
}

Op op_of(Combiner combiner) {
  constexpr std::array ops{Op::add, Op::mul, Op::min, Op::max};
  return ops[static_cast<std::size_t>(combiner)];
}

Expr combine(Combiner combiner, const Expr& total, const Expr& term) {
  if (combiner == Combiner::sum && term->op == Op::mul && has_infinity(term->type))
    return fma(term->operands[0], term->operands[1], total);
  return apply(op_of(combiner), total, term);
}

Index Stage::add_axis(Axis axis) {
  axes.push_back(axis);
  return Index::of_axis(static_cast<int>(axes.size()) - 1);
}

std::vector<Index> Stage::parallel(const Dims& extents) {
  std::vector<Index> added;
  for (const std::int64_t extent : extents) added.push_back(parallel(extent));
  return added;
}

Expr Stage::fold(Combiner combiner, const Expr& term) {
  folds.push_back({combiner, term});
  return {Op::reduced, term->type, {}, static_cast<double>(folds.size() - 1)};
}

Expr Stage::value_of(const Index& index, DataType type) {
  indices.push_back(index);
  return {Op::index, type, {}, static_cast<double>(indices.size() - 1)};
}

bool Stage::is_elementwise(const Store& store) const {
  for (int axis = 0; axis < std::ssize(axes); ++axis) {
    if (axes[axis].reduction && store.access.uses(axis)) return true;
  }
  return false;
}

std::pair<std::int64_t, std::int64_t> Stage::range_of(const Index& index) const {
  std::int64_t low = index.constant;
  std::int64_t high = index.constant;
  for (const Index::Term& term : index.terms) {
    (term.coefficient < 0 ? low : high) += term.coefficient * (axes[term.axis].extent - 1);
  }
  return {floor_div(low, index.divisor), floor_div(high, index.divisor)};
}

bool Stage::stays_within(const Index& index, std::int64_t size) const {
  const auto [low, high] = range_of(index);
  return low >= 0 && high < size;
}

bool Stage::is_contraction() const {
  if (folds.size() != 1 || stores.size() != 1 || is_elementwise(stores[0])) return false;
  const auto& [combiner, term] = folds[0];
  // Scales may be a factor, as in a reduction. Kernels take no factor in groups along the sum.
  const auto is_in_groups = [&](const Index& index) {
    return index.divisor > 1 && std::ranges::any_of(index.terms, [&](const Index::Term& each) {
             return axes[each.axis].reduction;
           });
  };
  const auto steps_evenly = [&](int which) {
    return std::ranges::none_of(loads[factor(which)].indices, is_in_groups);
  };
  return combiner == Combiner::sum && term->op == Op::mul && is_dequantized(*this, term->operands[0]) &&
         is_dequantized(*this, term->operands[1]) && factor(0) != factor(1) && steps_evenly(0) &&
         steps_evenly(1);
}

int Stage::factor(int which) const { return first_load(folds[0].term->operands[which]); }

double Stage::points(bool of_reduction) const {
  double count = 1;
  for (const Axis& axis : axes) {
    if (axis.reduction == of_reduction) count *= static_cast<double>(axis.extent);
  }
  return count;
}

int Plan::add_tensor(std::optional<Arg> arg, const MemoryDesc& desc) {
  const auto found = arg ? std::ranges::find(tensors, arg, &Tensor::arg) : tensors.end();
  if (found != tensors.end()) return static_cast<int>(found - tensors.begin());
  tensors.reserve(8);
  tensors.push_back({arg, desc});
  return static_cast<int>(tensors.size()) - 1;
}

Expr Plan::load(Stage& stage, Access access, DataType type) const {
  if (type == undef) type = value_type(tensors[access.tensor].desc.type());
  stage.loads.push_back(std::move(access));
  return {Op::load, type, {}, static_cast<double>(stage.loads.size() - 1)};
}

bool Plan::may_leave(const Stage& stage, const Access& access) const {
  return !std::ranges::equal(access.indices, tensors[access.tensor].desc.dims(),
                             std::bind_front(&Stage::stays_within, &stage));
}

bool Plan::writes(int tensor) const {
  return std::ranges::any_of(stages, [&](const Stage& stage) {
    return std::ranges::any_of(stage.stores,
                               [&](const Store& store) { return store.access.tensor == tensor; });
  });
}

bool Plan::copies_bits(const Stage& stage, const Store& store) const {
  if (store.value->op != Op::load) return false;
  const DataType type = tensors[store.access.tensor].desc.type();
  const Access& load = stage.loads[static_cast<std::size_t>(store.value->immediate)];
  return has_infinity(type) && store.value->type == value_type(type) &&
         tensors[load.tensor].desc.type() == type;
}

std::vector<Index> broadcast(const Dims& dims, const std::vector<Index>& indices) {
  std::vector<Index> result(dims.size());
  for (std::size_t d = 0; d < dims.size(); ++d) {
    if (dims[d] != 1) result[d] = indices[indices.size() - dims.size() + d];
  }
  return result;
}

Stage copy_stage(const Plan& plan, int from, int to) {
  Stage stage;
  const std::vector<Index> indices = stage.parallel(plan.tensors[from].desc.dims());
  const Expr value = plan.load(stage, {from, indices});
  stage.stores.push_back({{to, indices}, value});
  return stage;
}

}  // namespace primjit::detail
