#include "jit/plan.hpp"

#include <algorithm>

namespace primjit::detail {

Index operator+(Index a, const Index& b) {
  a.terms.insert(a.terms.end(), b.terms.begin(), b.terms.end());
  a.constant += b.constant;
  return a;
}

Index operator*(Index a, std::int64_t factor) {
  for (Index::Term& term : a.terms) term.coefficient *= factor;
  a.constant *= factor;
  return a;
}

Index Stage::add_axis(Axis axis) {
  Index index;
  index.terms.push_back({.axis = static_cast<int>(axes.size())});
  axes.push_back(axis);
  return index;
}

std::vector<Index> Stage::parallel(const Dims& extents) {
  std::vector<Index> indices;
  for (const std::int64_t extent : extents) indices.push_back(parallel(extent));
  return indices;
}

Expr Stage::sum(const Expr& term) {
  body = term;
  return {Op::reduced, term->type, {}};
}

bool Stage::is_contraction() const {
  return body && body->op == Op::mul && body->operands[0]->op == Op::load &&
         body->operands[1]->op == Op::load;
}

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
  tensors.push_back({arg, desc});
  return static_cast<int>(tensors.size()) - 1;
}

Expr Plan::load(Stage& stage, Access access) const {
  const DataType type = value_type(tensors[access.tensor].desc.type());
  stage.loads.push_back(std::move(access));
  return {Op::load, type, {}, static_cast<double>(stage.loads.size() - 1)};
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
  return has_infinity(type) && tensors[load.tensor].desc.type() == type;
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
