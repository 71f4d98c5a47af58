#include "jit/llvm/nest.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include "jit/split.hpp"

namespace primjit::detail::llvm {
namespace {

forms::Space space_of(Nest& nest) {
  forms::Space space{nest.axes, {&nest.store}, nest.indices};
  for (View& view : nest.loads) space.views.push_back(&view);
  return space;
}

// Renumbers the programs' leaves of one kind in the order of their use, and lists what `make` gives for each.
template <class Make> auto collect(Nest& nest, Op leaf, const Make& make) {
  std::vector<decltype(make(0))> used;
  std::map<double, double> numbers;
  for (Program* program : {&nest.term, &nest.result}) {
    for (Instruction& step : *program) {
      if (step.op != leaf) continue;
      const auto [entry, is_new] = numbers.emplace(step.immediate, static_cast<double>(used.size()));
      if (is_new) used.push_back(make(static_cast<std::size_t>(step.immediate)));
      step.immediate = entry->second;
    }
  }
  return used;
}

void keep_what_is_used(Nest& nest) {
  nest.loads = collect(nest, Op::load, [&](std::size_t i) { return nest.loads[i]; });
  nest.indices = collect(nest, Op::index, [&](std::size_t i) { return nest.indices[i]; });
}

}  // namespace

std::vector<const View*> Nest::loads_of(const Program& program) const {
  std::vector<const View*> views;
  for (const Instruction& step : program) {
    if (step.op == Op::load) views.push_back(&loads[static_cast<std::size_t>(step.immediate)]);
  }
  return views;
}

Nest lower(const Plan& plan, const Stage& stage) {
  Nest nest{.axes = stage.axes, .result = flatten(stage.stores[0].value)};
  if (!stage.folds.empty()) {
    const auto& [combiner, term] = stage.folds[0];
    nest.combiner = combiner;
    nest.term = flatten(cast(term, forms::fold_type(term)));
    if (has_no_terms(plan, stage, nest.term)) {
      nest.term.clear();
      for (Instruction& step : nest.result) {
        if (step.op == Op::reduced) step = flatten(identity_of(combiner, step.type))[0];
      }
    }
  }
  for (Axis& axis : nest.axes) {
    if (axis.reduction && nest.term.empty()) axis.extent = 1;
  }
  nest.store = forms::view_of(plan, stage, stage.stores[0].access);
  nest.loads =
      collect(nest, Op::load, [&](std::size_t i) { return forms::view_of(plan, stage, stage.loads[i]); });
  nest.indices =
      collect(nest, Op::index, [&](std::size_t i) { return forms::form_of(stage, stage.indices[i]); });
  forms::copy_directly(nest.result, nest.loads);
  simplify(space_of(nest));
  return nest;
}

std::pair<Nest, Nest> split_fold(const Nest& nest, int axis, int64_t length) {
  const DataType type = nest.term.back().type;
  Nest first = nest;
  first.result = {{.op = Op::reduced, .type = type}};
  keep_what_is_used(first);
  for (View& view : first.loads) {
    if (view.offset.stride(axis) == 0 || nest.extent(axis) % length == 0) continue;
    view.bounds.push_back({{std::vector<int64_t>(nest.axes.size())}, nest.extent(axis)});
    view.bounds.back().value.coefficients[axis] = 1;
  }
  split_axis(space_of(first), axis, length);
  first.axes.back().reduction = false;

  // The partial results of a stretch lie in the order of the final ones.
  std::vector<int> order(nest.axes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int each) { return nest.store.offset.stride(each); });
  View partials{.type = type, .offset = {{std::vector<int64_t>(nest.axes.size())}}};
  int64_t rows = 1;
  Nest second = nest;
  for (const int each : order) {
    if (nest.axes[each].reduction) second.axes[each].extent = 1;
    partials.offset.linear.coefficients[each] = nest.axes[each].reduction ? 0 : rows;
    rows *= second.extent(each);
  }
  first.store = partials;
  first.store.offset.linear.coefficients.push_back(rows);

  partials.offset.linear.coefficients[axis] = rows;
  second.axes[axis].extent = first.axes.back().extent;
  second.term = {{.op = Op::load, .type = type, .immediate = static_cast<double>(second.loads.size())}};
  second.loads.push_back(std::move(partials));
  keep_what_is_used(second);
  simplify(space_of(first));
  simplify(space_of(second));
  return {std::move(first), std::move(second)};
}

}  // namespace primjit::detail::llvm
