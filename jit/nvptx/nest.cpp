#include "jit/nvptx/nest.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

#include "jit/elementary.hpp"
#include "jit/split.hpp"

namespace primjit::detail::nvptx {
namespace {

std::size_t number_of(double immediate) { return static_cast<std::size_t>(immediate); }

// Folds without terms become constants, and stores that are never made go.
Stage without_empty_parts(const Plan& plan, Stage stage) {
  const bool has_points = stage.points(true) > 0;
  std::erase_if(stage.stores, [&](const Store& store) { return !has_points && stage.is_elementwise(store); });
  const std::vector<Fold> folds = std::exchange(stage.folds, {});
  std::vector<Expr> results;
  const auto replaced = [&](const Expr& expr) {
    return rebuild(flatten(expr), [&](const Expr& x) {
      return x->op == Op::reduced ? cast(results[number_of(x->immediate)], x->type) : x;
    });
  };
  for (const auto& [combiner, term] : folds) {
    const DataType type = forms::fold_type(term);
    const bool is_empty = has_no_terms(plan, stage, flatten(term));
    results.push_back(is_empty ? identity_of(combiner, type)
                               : stage.fold(combiner, cast(replaced(term), type)));
  }
  for (Store& store : stage.stores) store.value = replaced(store.value);
  const bool walks = !stage.folds.empty() || std::ranges::any_of(stage.stores, [&](const Store& store) {
    return stage.is_elementwise(store);
  });
  for (Axis& axis : stage.axes) axis.extent = axis.reduction && !walks ? 1 : axis.extent;
  return pruned(std::move(stage));
}

// Where a divisor is one number for all elements, as dst's scale usually is.
Program with_reciprocals(const Program& program, const Stage& stage) {
  return flatten(rebuild(program, [&](const Expr& x) {
    if (x->op != Op::div || x->type != f32 || x->operands[1]->op != Op::load) return x;
    const std::vector<Index>& at = stage.loads[number_of(x->operands[1]->immediate)].indices;
    if (std::ranges::count(at, Index()) < std::ssize(at)) return x;
    const auto [high, low] = reciprocal_of(x->operands[1]);
    return fma(x->operands[0], high, x->operands[0] * low);
  }));
}

// The greatest common divisor of `start` and of all that adds to an affine form, but for one axis.
int64_t common_factor(const Affine& affine, int but, int64_t start) {
  int64_t factor = std::gcd(start, affine.constant % start);
  for (int axis = 0; axis < std::ssize(affine.coefficients); ++axis) {
    if (axis != but) factor = std::gcd(factor, affine.coefficients[axis] % start);
  }
  return factor;
}

bool is_same_for_all(const forms::Quotient& quotient, const Lanes& lanes) {
  const int64_t coefficient = quotient.numerator.coefficients[lanes.axis];
  if (coefficient == 0) return true;
  const int64_t span = coefficient * lanes.count;
  return coefficient > 0 && quotient.divisor % span == 0 &&
         common_factor(quotient.numerator, lanes.axis, span) == span;
}

}  // namespace

forms::Space Nest::space() {
  forms::Space all{axes, {}, indices};
  for (Store& store : stores) all.views.push_back(&store.view);
  for (View& view : loads) all.views.push_back(&view);
  return all;
}

double Nest::points(const Axes& some) const {
  double count = 1;
  for (const int axis : some) count *= static_cast<double>(extent(axis));
  return count;
}

Axes Nest::axes_along(const View& view, bool of_reduction) const {
  Axes order;
  for (int axis = static_cast<int>(axes.size()); axis-- > 0;) {
    if (axes[axis].reduction == of_reduction) order.push_back(axis);
  }
  std::ranges::stable_sort(order, {}, [&](int axis) {
    const double stride = view.offset.stride(axis);
    return stride > 0 ? stride : std::numeric_limits<double>::infinity();
  });
  return order;
}

// Of two that move it alike, as a window's position and its tap do, the longer.
int Nest::nearest_axis(const View& view) const {
  const auto key = [&](int axis) { return std::pair(view.offset.stride(axis), -extent(axis)); };
  int nearest = -1;
  for (int axis = 0; axis < std::ssize(axes); ++axis) {
    if (view.offset.stride(axis) > 0 && (nearest < 0 || key(axis) < key(nearest))) nearest = axis;
  }
  return nearest;
}

bool Nest::walks_as_one(const Affine& affine, const Axes& some) const {
  return std::ranges::adjacent_find(some, [&](int inner, int outer) {
           return affine.coefficients[outer] != forms::wrapping(0, affine.coefficients[inner], extent(inner));
         }) == some.end();
}

double Nest::footprint(const View& view) const {
  double count = 1;
  for (int axis = 0; axis < std::ssize(axes); ++axis)
    count *= view.offset.stride(axis) > 0 ? static_cast<double>(extent(axis)) : 1;
  return std::min(count, view.offset.reach(axes) + 1);
}

// Tiles and teams count somewhat past the ends.
bool Nest::is_wide() const {
  double most = std::max(points(axes_along(stores[0].view, false)), points(axes_along(stores[0].view, true)));
  const auto include = [&](const View& view) {
    most = std::max(most, view.offset.reach(axes));
    for (const auto& [value, limit] : view.bounds)
      most = std::max({most, Form{value}.reach(axes), static_cast<double>(limit)});
  };
  std::ranges::for_each(loads, include);
  std::ranges::for_each(stores, include, &Store::view);
  for (const Form& index : indices) most = std::max(most, index.reach(axes));
  return most > 0x1p31 - 0x1p20;
}

Nest lower(const Plan& plan, const Stage& whole) {
  const Stage stage = without_empty_parts(plan, whole);
  Nest nest{.axes = stage.axes};
  for (const Access& load : stage.loads) {
    nest.loads.push_back(forms::view_of(plan, stage, load));
    const auto may_replace = [&](const Store& store) {
      return plan.tensors[store.access.tensor].desc == plan.tensors[load.tensor].desc;
    };
    if (std::ranges::none_of(stage.stores, may_replace)) nest.unaliased.push_back(load.tensor);
  }
  for (const Index& index : stage.indices) nest.indices.push_back(forms::form_of(stage, index));
  for (const auto& [combiner, term] : stage.folds) nest.folds.push_back({combiner, flatten(term)});
  for (const Store& store : stage.stores) {
    Program value = flatten(store.value);
    forms::copy_directly(value, nest.loads);
    if (stage.is_contraction() && bits_of(plan.tensors[store.access.tensor].desc.type()) <= 8)
      value = with_reciprocals(value, stage);
    nest.stores.push_back(
        {forms::view_of(plan, stage, store.access), std::move(value), stage.is_elementwise(store)});
  }
  simplify(nest.space());
  return nest;
}

bool depends_on(const View& view, int axis) {
  return view.offset.stride(axis) > 0 || std::ranges::any_of(view.bounds, [axis](const forms::Bound& bound) {
           return bound.value.coefficients[axis] != 0;
         });
}

int piece_of(const View& view, const Lanes& lanes) {
  if (lanes.count == 1) return 1;
  const auto& [linear, quotients] = view.offset;
  if (linear.coefficients[lanes.axis] != 1) return 0;
  for (const forms::Bound& bound : view.bounds) {
    if (bound.value.coefficients[lanes.axis] != 0) return 0;
  }
  int64_t piece = common_factor(linear, lanes.axis, std::min(lanes.count, per_access(view.type)));
  for (const forms::Quotient& quotient : quotients) {
    if (!is_same_for_all(quotient, lanes)) return 0;
    piece = std::gcd(piece, quotient.weight % piece);
  }
  return static_cast<int>(piece);
}

bool is_shared(const View& view, const Lanes& lanes) {
  return view.bounds.empty() && view.offset.linear.coefficients[lanes.axis] == 0 &&
         std::ranges::all_of(view.offset.quotients, [&](const forms::Quotient& quotient) {
           return is_same_for_all(quotient, lanes);
         });
}

Lanes lanes_along(const Nest& nest, int axis, int most) {
  return {axis, static_cast<int>(std::gcd<int64_t>(nest.extent(axis), most))};
}

Lanes lanes_for(const Nest& nest, const View& view, int axis, int most) {
  Lanes lanes = lanes_along(nest, axis, most);
  while (piece_of(view, lanes) < lanes.count) lanes.count /= 2;
  return lanes;
}

int per_access(DataType type) { return std::min(16, 128 / bits_of(type)); }

}  // namespace primjit::detail::nvptx
