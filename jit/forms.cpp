#include "jit/forms.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "runtime/digits.hpp"

namespace primjit::detail::forms {
namespace {

std::vector<Form*> forms_of(const Space& space) {
  std::vector<Form*> forms;
  for (View* view : space.views) forms.push_back(&view->offset);
  for (Form& index : space.indices) forms.push_back(&index);
  return forms;
}

std::vector<Affine*> affines_of(const Space& space) {
  std::vector<Affine*> affines;
  for (Form* form : forms_of(space)) {
    affines.push_back(&form->linear);
    for (Quotient& quotient : form->quotients) affines.push_back(&quotient.numerator);
  }
  for (View* view : space.views) {
    for (Bound& bound : view->bounds) affines.push_back(&bound.value);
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

void reduce(const Space& space) {
  for (Form* form : forms_of(space)) {
    std::vector<Quotient> left;
    for (Quotient& quotient : form->quotients) {
      if (!reduce(quotient, form->linear, space.axes)) left.push_back(std::move(quotient));
    }
    form->quotients = std::move(left);
  }
}

bool split_a_block(const Space& space) {
  for (const Form* form : forms_of(space)) {
    for (const Quotient& quotient : form->quotients) {
      for (int axis = 0; axis < space.rank(); ++axis) {
        const int64_t period =
            quotient.divisor / std::gcd(quotient.divisor, quotient.numerator.coefficients[axis]);
        if (period == 1 || period >= space.extent(axis) || space.extent(axis) % period != 0) continue;
        std::vector<Axis> axes = space.axes;
        axes[axis].extent = period;
        Quotient trial = quotient;
        if (Affine linear = form->linear; !reduce(trial, linear, axes)) continue;
        split_axis(space, axis, period);
        return true;
      }
    }
  }
  return false;
}

// Whether the axis has one position, or now has because it continues another that has taken it over.
bool absorb(const Space& space, const std::vector<Affine*>& affines, int outer) {
  for (int inner = 0; inner < space.rank() && space.extent(outer) > 1; ++inner) {
    const auto continues = [&](const Affine* affine) {
      return affine->coefficients[outer] == wrapping(0, affine->coefficients[inner], space.extent(inner));
    };
    if (inner == outer || space.axes[inner].reduction != space.axes[outer].reduction) continue;
    if (space.extent(inner) > 1 && space.extent(inner) <= max_elements / space.extent(outer) &&
        std::ranges::all_of(affines, continues)) {
      space.axes[inner].extent *= std::exchange(space.axes[outer].extent, 1);
    }
  }
  return space.extent(outer) == 1;
}

Affine numerator_of(const Stage& stage, const Index& index) {
  Affine affine{std::vector<int64_t>(stage.axes.size()), index.constant};
  for (const auto [axis, coefficient] : index.terms) {
    if (stage.axes[axis].extent > 1) affine.coefficients[axis] += coefficient;
  }
  return affine;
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

double Form::reach(const std::vector<Axis>& axes) const {
  double sum = std::abs(static_cast<double>(linear.constant));
  for (std::size_t axis = 0; axis < axes.size(); ++axis)
    sum += std::abs(static_cast<double>(linear.coefficients[axis])) * static_cast<double>(axes[axis].extent);
  for (const auto& [numerator, divisor, weight] : quotients) {
    const double share = std::abs(static_cast<double>(weight)) / static_cast<double>(divisor);
    sum += Form{numerator}.reach(axes) * (1 + share);
  }
  return sum;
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

Form form_of(const Stage& stage, const Index& index) {
  return {numerator_of(stage, 0), {{numerator_of(stage, index), index.divisor}}};
}

DataType fold_type(const Expr& term) {
  return term->type == boolean ? s32 : term->type == undef ? f64 : term->type;
}

void copy_directly(Program& stored, const std::vector<View>& loads) {
  Instruction& last = stored.back();
  if (last.op != Op::load) return;
  const DataType type = loads[static_cast<std::size_t>(last.immediate)].type;
  if (last.type == value_type(type)) last.type = type;
}

void simplify(const Space& space) {
  reduce(space);
  while (split_a_block(space)) {
  }
  const std::vector<Affine*> affines = affines_of(space);
  for (int axis = space.rank(); axis-- > 0;) {
    if (!absorb(space, affines, axis)) continue;
    space.axes.erase(space.axes.begin() + axis);
    for (Affine* affine : affines) affine->coefficients.erase(affine->coefficients.begin() + axis);
  }
}

void add_axis(const Space& space, Axis axis) {
  space.axes.push_back(axis);
  for (Affine* affine : affines_of(space)) affine->coefficients.push_back(0);
}

void split_axis(const Space& space, int axis, int64_t length) {
  space.axes.push_back({ceil_div(space.extent(axis), length), space.axes[axis].reduction});
  space.axes[axis].extent = length;
  for (Affine* affine : affines_of(space))
    affine->coefficients.push_back(wrapping(0, affine->coefficients[axis], length));
  reduce(space);
}

}  // namespace primjit::detail::forms
