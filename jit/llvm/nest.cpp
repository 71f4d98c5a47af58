#include "jit/llvm/nest.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <numeric>

#include "runtime/digits.hpp"

namespace primjit::detail::llvm {
namespace {

std::vector<Form*> forms_of(Nest& nest) {
  std::vector<Form*> forms{&nest.store.offset};
  for (View& view : nest.loads) forms.push_back(&view.offset);
  for (Form& index : nest.indices) forms.push_back(&index);
  return forms;
}

std::vector<Affine*> affines_of(Nest& nest) {
  std::vector<Affine*> affines;
  for (Form* form : forms_of(nest)) {
    affines.push_back(&form->linear);
    for (Quotient& quotient : form->quotients) affines.push_back(&quotient.numerator);
  }
  for (View& view : nest.loads) {
    for (Bound& bound : view.bounds) affines.push_back(&bound.value);
  }
  return affines;
}

// Moves what the divisor divides into `linear`. Returns whether nothing is left of the quotient.
bool reduce(Quotient& quotient, Affine& linear, const std::vector<Axis>& axes) {
  auto& [numerator, divisor, weight] = quotient;
  int64_t low = numerator.constant;
  int64_t high = low;
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    int64_t& coefficient = numerator.coefficients[axis];
    if (coefficient % divisor == 0) {
      linear.coefficients[axis] = wrapping(linear.coefficients[axis], coefficient / divisor, weight);
      coefficient = 0;
    }
    (coefficient < 0 ? low : high) += coefficient * (axes[axis].extent - 1);
  }
  const int64_t least = floor_div(low, divisor);
  numerator.constant -= least * divisor;
  linear.constant = wrapping(linear.constant, least, weight);
  return weight == 0 || floor_div(high, divisor) == least;
}

void reduce(Nest& nest) {
  for (Form* form : forms_of(nest)) {
    std::vector<Quotient> left;
    for (Quotient& quotient : form->quotients) {
      if (!reduce(quotient, form->linear, nest.axes)) left.push_back(std::move(quotient));
    }
    form->quotients = std::move(left);
  }
}

// The axis keeps the positions within a stretch, and a new last axis counts the stretches.
void split_axis(Nest& nest, int axis, int64_t length) {
  nest.axes.push_back({ceil_div(nest.extent(axis), length), nest.axes[axis].reduction});
  nest.axes[axis].extent = length;
  for (Affine* affine : affines_of(nest))
    affine->coefficients.push_back(wrapping(0, affine->coefficients[axis], length));
  reduce(nest);
}

bool split_a_block(Nest& nest) {
  for (const Form* form : forms_of(nest)) {
    for (const Quotient& quotient : form->quotients) {
      for (int axis = 0; axis < nest.rank(); ++axis) {
        const int64_t period =
            quotient.divisor / std::gcd(quotient.divisor, quotient.numerator.coefficients[axis]);
        if (period == 1 || period >= nest.extent(axis) || nest.extent(axis) % period != 0) continue;
        std::vector<Axis> axes = nest.axes;
        axes[axis].extent = period;
        Quotient trial = quotient;
        if (Affine linear = form->linear; !reduce(trial, linear, axes)) continue;
        split_axis(nest, axis, period);
        return true;
      }
    }
  }
  return false;
}

// Whether the axis has one position, or now has because it continues another that has taken it over.
bool absorb(Nest& nest, const std::vector<Affine*>& affines, int outer) {
  for (int inner = 0; inner < nest.rank() && nest.extent(outer) > 1; ++inner) {
    const auto continues = [&](const Affine* affine) {
      return affine->coefficients[outer] == wrapping(0, affine->coefficients[inner], nest.extent(inner));
    };
    if (inner == outer || nest.axes[inner].reduction != nest.axes[outer].reduction) continue;
    if (nest.extent(inner) > 1 && nest.extent(inner) <= max_elements / nest.extent(outer) &&
        std::ranges::all_of(affines, continues)) {
      nest.axes[inner].extent *= std::exchange(nest.axes[outer].extent, 1);
    }
  }
  return nest.extent(outer) == 1;
}

void simplify(Nest& nest) {
  reduce(nest);
  while (split_a_block(nest)) {
  }
  const std::vector<Affine*> affines = affines_of(nest);
  for (int axis = nest.rank(); axis-- > 0;) {
    if (!absorb(nest, affines, axis)) continue;
    nest.axes.erase(nest.axes.begin() + axis);
    for (Affine* affine : affines) affine->coefficients.erase(affine->coefficients.begin() + axis);
  }
}

Affine numerator_of(const Stage& stage, const Index& index) {
  Affine affine{std::vector<int64_t>(stage.axes.size()), index.constant};
  for (const auto [axis, coefficient] : index.terms) {
    if (stage.axes[axis].extent > 1) affine.coefficients[axis] += coefficient;
  }
  return affine;
}

View view_of(const Plan& plan, const Stage& stage, const Access& access) {
  const MemoryDesc& desc = plan.tensors[access.tensor].desc;
  const Digits span = digits_of(desc).by_stride();
  View view{.slot = access.tensor,
            .type = desc.type(),
            .dense = span.all().size() == 1 && span.all()[0].stride == 1,
            .origin = desc.layout().offset,
            .offset = {numerator_of(stage, desc.layout().offset)}};
  for (std::size_t dim = 0; dim < desc.rank(); ++dim) {
    const Index& index = access.indices[dim];
    const Affine numerator = numerator_of(stage, index);
    if (const auto [low, high] = stage.range_of(index); low < 0 || high >= desc.dims()[dim])
      view.bounds.push_back({numerator, desc.dims()[dim] * index.divisor});
    // Each digit adds its stride, and takes back what the digit before it added by running past its size.
    int64_t divisor = index.divisor;
    Digit before;
    for (const Digits digits = digits_of(desc, dim); const Digit& digit : digits.all()) {
      divisor *= before.size;
      view.offset.quotients.push_back({numerator, divisor, digit.stride - before.size * before.stride});
      before = digit;
    }
  }
  return view;
}

bool has_no_terms(const Plan& plan, const Stage& stage, const Program& term) {
  return stage.points(true) == 0 || std::ranges::any_of(term, [&](const Instruction& step) {
           if (step.op != Op::load) return false;
           const Access& load = stage.loads[static_cast<std::size_t>(step.immediate)];
           return plan.tensors[load.tensor].desc.element_count() == 0;
         });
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

double Form::stride(int axis) const {
  const auto size = [axis](const Affine& affine) {
    return std::abs(static_cast<double>(affine.coefficients[axis]));
  };
  if (size(linear) > 0) return size(linear);
  double sum = 0;
  for (const auto& [numerator, divisor, weight] : quotients)
    sum += std::abs(static_cast<double>(weight)) * std::ceil(size(numerator) / static_cast<double>(divisor));
  return sum;
}

std::vector<const View*> Nest::loads_of(const Program& program) const {
  std::vector<const View*> views;
  for (const Instruction& step : program) {
    if (step.op == Op::load) views.push_back(&loads[static_cast<std::size_t>(step.immediate)]);
  }
  return views;
}

double Nest::reach(const Form& form) const {
  double sum = std::abs(static_cast<double>(form.linear.constant));
  for (int axis = 0; axis < rank(); ++axis)
    sum += std::abs(static_cast<double>(form.linear.coefficients[axis])) * static_cast<double>(extent(axis));
  for (const auto& [numerator, divisor, weight] : form.quotients) {
    const double share = std::abs(static_cast<double>(weight)) / static_cast<double>(divisor);
    sum += reach({numerator}) * (1 + share);
  }
  return sum;
}

Nest lower(const Plan& plan, const Stage& stage) {
  Nest nest{.axes = stage.axes, .result = flatten(stage.stores[0].value)};
  if (!stage.folds.empty()) {
    const auto& [combiner, term] = stage.folds[0];
    nest.combiner = combiner;
    nest.term = flatten(cast(term, term->type == boolean ? s32 : term->type == undef ? f64 : term->type));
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
  nest.store = view_of(plan, stage, stage.stores[0].access);
  nest.loads = collect(nest, Op::load, [&](std::size_t i) { return view_of(plan, stage, stage.loads[i]); });
  nest.indices = collect(nest, Op::index, [&](std::size_t i) {
    return Form{numerator_of(stage, 0), {{numerator_of(stage, stage.indices[i]), stage.indices[i].divisor}}};
  });
  // A copy converts straight from one storage type to the other, which also keeps the bits of a NaN.
  if (Instruction& last = nest.result.back(); last.op == Op::load) {
    const DataType stored = nest.loads[static_cast<std::size_t>(last.immediate)].type;
    if (last.type == value_type(stored)) last.type = stored;
  }
  simplify(nest);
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
  split_axis(first, axis, length);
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
  simplify(first);
  simplify(second);
  return {std::move(first), std::move(second)};
}

}  // namespace primjit::detail::llvm
