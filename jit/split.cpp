#include "jit/split.hpp"

#include <algorithm>
#include <unordered_map>

#include "runtime/layout.hpp"

namespace primjit::detail {
namespace {

using Node = const Expr::Node*;
using Axes = std::uint64_t;  // A bit for each; those of extent 1 are left out.

// A value that two passes share is kept between them only if it will still be in the cache.
constexpr double most_kept_points = 1 << 18;
// So many operations are worth saving, however cheap each is.
constexpr int much_work = 8;

class Splitter {
 public:
  Splitter(Plan& plan, const Stage& stage)
      : plan_(plan), stage_(stage), order_(axes_by_distance(plan, stage)) {
    for (const int axis : order_) reductions_ |= stage.axes[axis].reduction ? bit(axis) : 0;
  }

  void run() {
    for (const Store& store : stage_.stores) ++facts_of(store.value).uses;
    for (const Store& store : stage_.stores) {
      if (stage_.points(true) > 0 || !stage_.is_elementwise(store)) append(store, false);
    }
  }

 private:
  struct Facts {
    Axes axes = 0;
    int uses = 0;
    bool folds = false;   // It is a function of a fold.
    bool leaves = false;  // It has a load that may leave its tensor.
    bool costly = false;  // At each of its points it takes a division, a root or an elementary function.
    int work = 0;         // About how many operations it takes, up to much_work.
    Expr stored = {};     // The load that stands for it, once it is in scratch.
  };

  // A simple stage in the making.
  struct Part {
    Axes axes = 0;
    bool may_fold = false;
    std::vector<Fold> folds = {};
    std::unordered_map<Node, int> uses = {};
    std::unordered_map<Node, Expr> placed = {};
  };

  static Axes bit(int axis) { return Axes{1} << axis; }
  template <class T> static const T& numbered(const std::vector<T>& list, const Expr& leaf) {
    return list[static_cast<std::size_t>(leaf->immediate)];
  }

  template <class Indexed> Axes axes_of(const Indexed& indexed) const {
    Axes axes = 0;
    for (const int axis : order_) axes |= indexed.uses(axis) ? bit(axis) : 0;
    return axes;
  }

  double points(Axes axes) const {
    double count = 1;
    for (const int axis : order_)
      count *= (axes & bit(axis)) != 0 ? static_cast<double>(stage_.axes[axis].extent) : 1;
    return count;
  }

  Facts& facts_of(const Expr& x) {
    if (const auto known = facts_.find(x.operator->()); known != facts_.end()) return known->second;
    Facts facts;
    if (x->op == Op::load) {
      facts.axes = axes_of(numbered(stage_.loads, x));
      facts.leaves = plan_.may_leave(stage_, numbered(stage_.loads, x));
    } else if (x->op == Op::index) {
      facts.axes = axes_of(numbered(stage_.indices, x));
    } else if (x->op == Op::reduced) {
      Facts& term = facts_of(numbered(stage_.folds, x).term);
      ++term.uses;
      facts = {.axes = term.axes & ~reductions_, .folds = true};
    }
    const std::span operands = std::span(x->operands).first(operand_count(x->op));
    for (const Expr& operand : operands) facts.axes |= facts_of(operand).axes;
    facts.costly = x->op == Op::div || x->op == Op::sqrt || x->op >= Op::exp;
    for (const Expr& operand : operands) {
      Facts& its = facts_of(operand);
      ++its.uses;
      facts.work = std::min(facts.work + its.work + (&operand == operands.data() ? 1 : 0), much_work);
      facts.folds |= its.folds;
      facts.leaves |= its.leaves;
      facts.costly |= its.costly && its.axes == facts.axes;
    }
    return facts_[x.operator->()] = facts;
  }

  void count_uses(const Expr& x, Part& part) {
    if (++part.uses[x.operator->()] > 1 || facts_of(x).stored) return;
    for (int i = 0; i < operand_count(x->op); ++i) count_uses(x->operands[i], part);
  }

  // Whether a value is better computed by a stage of its own.
  bool stands_apart(const Expr& x, Part& part) {
    const Facts& facts = facts_of(x);
    if (facts.leaves || x->type == boolean || x->type == undef) return false;
    const bool shared = facts.uses > part.uses[x.operator->()];
    const bool of_rows = facts.folds && (facts.axes & reductions_) == 0;
    if (shared && (of_rows || (facts.costly && points(facts.axes) <= most_kept_points))) return true;
    return (of_rows || facts.costly || facts.work == much_work) &&
           4 * points(facts.axes) <= points(part.axes);
  }

  Expr place_fold(const Expr& x, Part& part) {
    const auto [combiner, term] = numbered(stage_.folds, x);
    if (has_no_terms(plan_, stage_, flatten(term))) return identity_of(combiner, x->type);
    if (!part.may_fold || facts_of(x).axes != part.axes) return stored(x);
    part.may_fold = false;
    Part inner{.axes = part.axes | reductions_};
    count_uses(term, inner);
    part.folds.push_back({combiner, place(term, inner, false)});
    return {Op::reduced, x->type, {}};
  }

  // The value as the part computes it.
  Expr place(const Expr& x, Part& part, bool must_compute) {
    if (facts_of(x).stored) return facts_of(x).stored;
    if (const auto known = part.placed.find(x.operator->()); known != part.placed.end()) return known->second;
    Expr result = x;
    if (!must_compute && stands_apart(x, part)) {
      result = stored(x);
    } else if (x->op == Op::reduced) {
      result = place_fold(x, part);
    } else if (operand_count(x->op) > 0) {
      std::array<Expr, 3> operands;
      for (int i = 0; i < operand_count(x->op); ++i) operands[i] = place(x->operands[i], part, false);
      result = Expr(x->op, x->type, std::move(operands), x->immediate);
    }
    return part.placed[x.operator->()] = result;
  }

  Expr stored(const Expr& x) {
    std::vector<int> axes = order_;
    std::erase_if(axes, [&](int axis) { return (facts_of(x).axes & bit(axis)) == 0; });
    const Access scratch = add_scratch(plan_, stage_, axes, x->type);
    append({scratch, x}, true);
    return facts_of(x).stored = plan_.load(stage_, scratch, x->type);
  }

  void append(const Store& store, bool to_scratch) {
    const Axes axes = axes_of(store.access);
    Part part{.axes = axes, .may_fold = (axes & reductions_) == 0};
    count_uses(store.value, part);
    const Expr value = place(store.value, part, to_scratch);
    Stage simple{stage_.axes, stage_.loads, stage_.indices, part.folds, {{store.access, value}}};
    for (int axis = 0; axis < std::ssize(simple.axes); ++axis) {
      Axis& each = simple.axes[axis];
      if (each.reduction && !part.folds.empty() && !store.access.uses(axis)) continue;
      each = {(axes & bit(axis)) != 0 ? each.extent : 1, false};
    }
    append_chunked(plan_, pruned(std::move(simple)));
  }

  Plan& plan_;
  Stage stage_;  // Its loads grow by those of scratch.
  std::vector<int> order_;
  Axes reductions_ = 0;
  std::unordered_map<Node, Facts> facts_;
};

template <class T> double number_in(std::vector<T>& list, const T& item) {
  const auto position = std::ranges::find(list, item) - list.begin();
  if (position == std::ssize(list)) list.push_back(item);
  return static_cast<double>(position);
}

}  // namespace

void append_split(Plan& plan, const Stage& stage) { Splitter(plan, stage).run(); }

bool has_no_terms(const Plan& plan, const Stage& stage, const Program& term) {
  return stage.points(true) == 0 || std::ranges::any_of(term, [&](const Instruction& step) {
           if (step.op != Op::load) return false;
           const Access& load = stage.loads[static_cast<std::size_t>(step.immediate)];
           return plan.tensors[load.tensor].desc.element_count() == 0;
         });
}

Stage pruned(Stage stage) {
  const std::vector<Access> loads = std::exchange(stage.loads, {});
  const std::vector<Index> indices = std::exchange(stage.indices, {});
  const auto renumber = [&](Expr& expr) {
    Program program = flatten(expr);
    bool changed = false;
    for (Instruction& step : program) {
      if (step.op != Op::load && step.op != Op::index) continue;
      const auto i = static_cast<std::size_t>(step.immediate);
      const double number =
          step.op == Op::load ? number_in(stage.loads, loads[i]) : number_in(stage.indices, indices[i]);
      changed |= std::exchange(step.immediate, number) != number;
    }
    if (changed) expr = rebuild(program, std::identity());
  };
  for (Fold& fold : stage.folds) renumber(fold.term);
  for (Store& store : stage.stores) renumber(store.value);
  return stage;
}

const Access& main_access(const Stage& stage) {
  if (stage.loads.empty()) return stage.stores[0].access;
  return *std::ranges::max_element(stage.loads, {}, [&](const Access& load) {
    double points = 1;
    for (int axis = 0; axis < std::ssize(stage.axes); ++axis)
      points *= load.uses(axis) ? static_cast<double>(stage.axes[axis].extent) : 1;
    return points;
  });
}

std::int64_t distance_along(const Plan& plan, const Access& access, int axis) {
  const MemoryDesc& desc = plan.tensors[access.tensor].desc;
  std::int64_t distance = 0;
  for (std::size_t dim = 0; dim < desc.rank(); ++dim) {
    for (const Index::Term& term : access.indices[dim].terms) {
      if (term.axis == axis && std::abs(term.coefficient) < desc.dims()[dim])
        distance += offset_along(desc.layout(), dim, std::abs(term.coefficient));
    }
  }
  return distance == 0 ? INT64_MAX : distance;
}

std::vector<int> axes_by_distance(const Plan& plan, const Stage& stage) {
  std::vector<int> axes;
  for (int axis = 0; axis < std::ssize(stage.axes); ++axis) {
    if (stage.axes[axis].extent > 1) axes.push_back(axis);
  }
  const Access& main = main_access(stage);
  std::ranges::stable_sort(axes, std::greater(), [&](int axis) { return distance_along(plan, main, axis); });
  return axes;
}

Access add_scratch(Plan& plan, const Stage& stage, const std::vector<int>& axes, DataType type) {
  Index index;
  std::int64_t size = 1;
  for (const int axis : axes) {
    index = index * stage.axes[axis].extent + Index::of_axis(axis);
    size *= stage.axes[axis].extent;
  }
  return {plan.add_tensor(std::nullopt, {{size}, type}), {index}};
}

}  // namespace primjit::detail
