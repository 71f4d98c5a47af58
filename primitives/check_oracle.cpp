#include "primitives/check_oracle.hpp"

#include <algorithm>
#include <span>

#include "runtime/arithmetic.hpp"
#include "runtime/layout.hpp"

namespace primjit::detail {
namespace {

// Finds the position at which some indices have given values. Those of a store are digits, so the first
// guess for each axis is right.
class Locator {
 public:
  Locator(const std::vector<Axis>& axes, const std::vector<Index>& indices, const Dims& wanted)
      : axes_(axes), indices_(indices), wanted_(wanted), position_(axes.size(), open) {}

  std::optional<std::vector<int64_t>> find() && {
    if (!solve(0)) return std::nullopt;
    std::ranges::replace(position_, open, 0);
    return std::move(position_);
  }

 private:
  static constexpr int64_t open = -1;

  bool solve(std::size_t dim) {
    if (dim == indices_.size()) return true;
    const Index& index = indices_[dim];
    const int64_t least = wanted_[dim] * index.divisor - index.constant;
    return solve(dim, index.terms, least, least + index.divisor - 1);
  }

  // The terms must add up to a value from `least` to `most`.
  bool solve(std::size_t dim, std::span<const Index::Term> terms, int64_t least, int64_t most) {
    if (terms.empty()) return least <= 0 && most >= 0 && solve(dim + 1);
    const auto [axis, coefficient] = terms[0];
    const std::span rest = terms.subspan(1);
    int64_t low = least;
    int64_t high = most;
    for (const Index::Term& term : rest)
      (term.coefficient > 0 ? low : high) -= term.coefficient * (axes_[term.axis].extent - 1);
    const int64_t step = std::abs(coefficient);
    const int64_t before = position_[axis];
    const int64_t first =
        std::max(-floor_div(coefficient > 0 ? -low : high, step), std::max<int64_t>(before, 0));
    const int64_t last = std::min(floor_div(coefficient > 0 ? high : -low, step),
                                  before == open ? axes_[axis].extent - 1 : before);
    for (int64_t value = first; value <= last; ++value) {
      position_[axis] = value;
      if (solve(dim, rest, least - coefficient * value, most - coefficient * value)) return true;
    }
    position_[axis] = before;
    return false;
  }

  const std::vector<Axis>& axes_;
  const std::vector<Index>& indices_;
  const Dims& wanted_;
  std::vector<int64_t> position_;
};

}  // namespace

Dims index_at(const Access& access, const int64_t* position) {
  Dims index;
  for (const Index& each : access.indices) index.push_back(value_at(each, position));
  return index;
}

int64_t offset_of(const MemoryDesc& desc, const Dims& index) {
  int64_t offset = desc.layout().offset;
  for (std::size_t dim = 0; dim < index.size(); ++dim) offset += offset_along(desc.layout(), dim, index[dim]);
  return offset;
}

Oracle::Oracle(const Plan& plan, std::vector<void*> buffers, Additions additions)
    : plan_(plan),
      buffers_(std::move(buffers)),
      additions_(additions),
      writers_(plan.tensors.size()),
      folds_(plan.stages.size()) {
  for (std::size_t s = 0; s < plan.stages.size(); ++s) {
    const Stage& stage = plan.stages[s];
    const FlatStage& flat = stages_.emplace_back(plan, stage);
    for (std::size_t store = 0; store < stage.stores.size(); ++store) {
      if (flat.rows == 0 || (flat.stores[store].elementwise && !flat.has_points)) continue;
      auto [tensor, indices] = stage.stores[store].access;
      for (Index& index : indices) {
        std::erase_if(index.terms, [](const Index::Term& term) { return term.coefficient == 0; });
        std::ranges::sort(index.terms, {},
                          [](const Index::Term& term) { return -std::abs(term.coefficient); });
      }
      writers_[tensor].insert(writers_[tensor].begin(), {{s, store}, std::move(indices)});
    }
  }
}

Interval Oracle::expect(int tensor, const Dims& index) {
  if (const std::optional<Interval> range = stored(tensor, index, {stages_.size()})) return *range;
  const MemoryDesc& desc = plan_.tensors[tensor].desc;
  return Interval(read_element(buffers_[tensor], offset_of(desc, index), desc.type()));
}

std::optional<Interval> Oracle::stored(int tensor, const Dims& index, Moment now) {
  for (const auto& [moment, indices] : writers_[tensor]) {
    if (moment >= now) continue;
    const FlatStage& stage = stages_[moment.stage];
    work_ += std::ssize(stage.axes);
    const std::optional<Position> position = Locator(stage.axes, indices, index).find();
    if (!position) continue;
    const FlatStage::FlatStore& store = stage.stores[moment.store];
    std::vector<Interval> values(store.value.size());
    if (!evaluate(store.value, moment, *position, reduce(moment.stage, *position), values)) continue;
    return compute({Op::cast, store.place.type}, values.back(), {}, {});
  }
  return std::nullopt;
}

std::vector<Interval> Oracle::reduce(std::size_t stage, Position position) {
  constexpr std::size_t most_rows_kept = 1 << 20;
  const FlatStage& flat = stages_[stage];
  if (flat.folds.empty()) return {};
  int64_t row = 0;
  for (std::size_t axis = 0; axis < position.size(); ++axis) {
    if (!flat.axes[axis].reduction) row = row * flat.axes[axis].extent + position[axis];
  }
  if (const auto found = folds_[stage].find(row); found != folds_[stage].end()) return found->second;

  flat.seek(row, position.data());
  std::vector<Interval> reduced;
  for (const FlatStage::FlatFold& fold : flat.folds) {
    std::vector<Interval> values(fold.term.size());
    IntervalTotal total(fold.combiner, fold.term.back().type);
    flat.for_each_point(position.data(), [&] {
      if (evaluate(fold.term, {stage}, position, reduced, values)) total.add(values.back());
    });
    reduced.push_back(total.value(additions_));
  }
  if (folds_[stage].size() == most_rows_kept) folds_[stage].clear();
  return folds_[stage][row] = reduced;
}

bool Oracle::evaluate(const Program& program, Moment now, const Position& position,
                      const std::vector<Interval>& reduced, std::vector<Interval>& values) {
  work_ += std::ssize(program);
  const FlatStage& stage = stages_[now.stage];
  const auto load = [&](std::size_t number) -> std::optional<Interval> {
    const Place& place = stage.loads[number];
    const std::optional<int64_t> offset = place.offset(position.data());
    if (!offset) return std::nullopt;
    if (!writers_[place.tensor].empty()) {
      const Dims index = index_at(plan_.stages[now.stage].loads[number], position.data());
      if (const std::optional<Interval> range = stored(place.tensor, index, now)) return range;
    }
    return plan_.tensors[place.tensor].arg
               ? Interval(read_element(buffers_[place.tensor], *offset, place.type))
               : Interval::anything();
  };
  return stage.evaluate(program, position.data(), reduced.data(), values.data(), load);
}

}  // namespace primjit::detail
