#include "primitives/drivers/breakdown.hpp"

#include <algorithm>
#include <numeric>
#include <set>

#include "jit/executable_memory.hpp"
#include "jit/split.hpp"
#include "primitives/drivers/machine.hpp"
#include "primitives/drivers/nest.hpp"
#include "primitives/drivers/staging.hpp"
#include "primitives/process_cache.hpp"
#include "runtime/arithmetic.hpp"

namespace primjit::detail {
namespace {

constexpr int64_t widest_vector = 16;
constexpr int nominal_threads = 16;  // What the parts are cut for, where they may not depend on the threads.

// The window that an axis is the position or the tap of may leave a tensor.
bool slides(const Plan& plan, const Stage& stage, int axis) {
  return std::ranges::any_of(
      windows_of(plan, stage).value_or(std::vector<Window>()),
      [&](const Window& window) { return window.position_axis == axis || window.tap_axis == axis; });
}

template <class Test> bool any_access(const Stage& stage, const Test& test) {
  return std::ranges::any_of(stage.loads, test) || std::ranges::any_of(stage.stores, test, &Store::access);
}

bool needs_copy(const Plan& plan, const Stage& stage, const Access& access, int lane_axis) {
  if (!is_separable(plan, stage, access)) return true;
  return !stage.folds.empty() && access.uses(lane_axis) && distance_along(plan, access, lane_axis) != 1;
}

Plan expand(const Plan& plan, const Stage& stage, std::optional<int> lane_axis) {
  if (!lane_axis) {
    Plan simple{plan.tensors};
    append_split(simple, stage);
    return simple;
  }
  Staging staging(plan, pruned(stage));
  const auto nearness = [&](const Index& index) { return index.uses(*lane_axis) ? 1 : 0; };
  const auto misfits = [&](const Access& access) { return needs_copy(plan, stage, access, *lane_axis); };
  for (int i = 0; i < std::ssize(staging.stage.loads); ++i) {
    if (misfits(staging.stage.loads[i])) staging.copy_load(i, nearness, !stage.folds.empty());
  }
  for (int i = 0; i < std::ssize(stage.stores); ++i) {
    if (misfits(stage.stores[i].access)) staging.copy_store(i, nearness, !stage.folds.empty());
  }
  Plan simple{std::move(staging.plan.tensors), std::move(staging.before)};
  append_split(simple, staging.stage);
  std::ranges::move(staging.after, std::back_inserter(simple.stages));
  return simple;
}

double bytes_of(const Plan& plan, const Stage& stage) {
  std::set<int> tensors;
  for (const Access& load : stage.loads) tensors.insert(load.tensor);
  for (const Store& store : stage.stores) tensors.insert(store.access.tensor);
  double bytes = 0;
  for (const int tensor : tensors) {
    const MemoryDesc& desc = plan.tensors[tensor].desc;
    bytes += static_cast<double>(desc.element_count()) * std::max(bits_of(desc.type()) / 8, 4);
  }
  return bytes;
}

// The longest part up to `length` that leaves the threads no ragged last round, or else `length`.
int64_t even_length(int64_t extent, int64_t length, int64_t grain, int64_t outer, int threads) {
  for (int64_t even = length; 4 * even >= length && even > 0; even -= grain) {
    if (5 * outer * extent >= 4 * even * round_up(outer * ceil_div(extent, even), threads)) return even;
  }
  return length;
}

// Cuts the outermost axes until a part fits the first-level cache, or no axis is left to cut.
std::optional<Parts> cut_for_cache(const Plan& plan, const Stage& stage, std::optional<int> lane_axis,
                                   int threads) {
  Parts parts(plan, stage);
  double bytes = bytes_of(plan, stage);
  const auto wanted = static_cast<double>(cpu_info().l1_bytes);
  const std::vector<int> order = axes_by_distance(plan, stage);
  for (const int axis : order) {
    int64_t grain = parts.grain(axis);
    if (bytes <= 1.5 * wanted || parts.shapes().size() > 1) break;
    if (grain == 0) continue;
    // The lanes need whole vectors, and memory streams in runs of several lines.
    const bool innermost = axis == order.back();
    if (innermost || axis == lane_axis)
      grain = std::lcm(grain, innermost ? 4 * widest_vector : widest_vector);
    const int64_t extent = stage.axes[axis].extent;
    const auto fitting = static_cast<int64_t>(wanted / bytes * static_cast<double>(extent));
    const int64_t finest = grain;
    if (fitting >= 4) grain = std::lcm<int64_t>(grain, 4);  // The rows that a sweep folds at once.
    const int64_t longest = std::max(fitting / grain, int64_t{1}) * grain;
    int64_t length = longest;
    while (extent % length != 0 && 3 * (length - grain) >= 2 * longest) length -= grain;
    if (extent % length != 0) length = longest;
    if (fitting >= finest) length = even_length(extent, length, finest, parts.count(), threads);
    bytes *= static_cast<double>(length) / static_cast<double>(extent);
    if (length >= extent || (innermost && bytes > static_cast<double>(cpu_info().l2_bytes))) break;
    parts.cut(axis, length);
  }
  const int64_t count = parts.count();
  if (count == 1 || 3 * count < 2 * round_up(count, threads)) return std::nullopt;
  return parts;
}

// All of a plan of one stage, but for the strides that are never taken.
void add_shape(Key& key, const Plan& shape) {
  key.add(shape.tensors.size());
  for (const auto& [arg, desc] : shape.tensors) {
    Layout layout = desc.layout();
    for (std::size_t d = 0; d < desc.rank(); ++d) layout.strides[d] *= desc.dims()[d] > 1 ? 1 : 0;
    key.add(arg.value_or(Arg{}), desc.dims(), desc.type(), layout);
  }
  const auto& [axes, loads, indices, folds, stores] = shape.stages[0];
  key.add(axes, loads, indices, folds, stores);
}

}  // namespace

Breakdown::Breakdown(const Plan& plan, const Stage& stage, const Target& target, std::optional<int> lane_axis)
    : first_scratch_(plan.tensors.size()), lane_axis_(lane_axis) {
  const auto is_elementwise = [&](const Store& store) { return stage.is_elementwise(store); };
  if (stage.folds.empty() || !std::ranges::any_of(stage.stores, is_elementwise)) {
    whole_ = expand(plan, stage, lane_axis);
    const auto passes = std::ranges::count_if(whole_.stages, [&](const Stage& simple) {
      const Access& main = main_access(simple);
      return 8 * whole_.tensors[main.tensor].desc.element_count() >=
             plan.tensors[main_access(stage).tensor].desc.element_count();
    });
    if (passes < 2) return;
  }
  const int threads =
      machine::threads_for(stage.points(), target.deterministic ? nominal_threads : target.threads);
  parts_ = cut_for_cache(plan, stage, lane_axis, threads);
  if (!parts_ && whole_.stages.empty()) whole_ = expand(plan, stage, lane_axis);
}

Breakdown Breakdown::of(const Plan& plan, const Stage& stage, const Target& target) {
  return {plan, stage, target, std::nullopt};
}

// The lanes are best on a parallel axis that no window slides along: the innermost if it is long
// enough, else the longest.
std::optional<Breakdown> Breakdown::staged(const Plan& plan, const Stage& stage, const Target& target) {
  std::vector<int> axes = axes_by_distance(plan, stage);
  if (axes.empty() || stage.points(true) == 0) return std::nullopt;
  const int innermost = axes.back();
  const bool is_short = stage.axes[innermost].extent < widest_vector / 2;
  const bool reuses = stage.is_contraction() ||
                      any_access(stage, [&](const Access& access) { return plan.may_leave(stage, access); });
  if (!is_short && !reuses &&
      !any_access(stage, [&](const Access& access) { return !is_separable(plan, stage, access); }))
    return std::nullopt;
  std::erase_if(axes, [&](int axis) { return stage.axes[axis].reduction || slides(plan, stage, axis); });
  const auto merit = [&](int axis) {
    return axis == innermost && !is_short ? INT64_MAX : stage.axes[axis].extent;
  };
  const int lane_axis = axes.empty() ? innermost : std::ranges::max(axes, {}, merit);
  if (!any_access(stage, [&](const Access& access) { return needs_copy(plan, stage, access, lane_axis); }))
    return std::nullopt;
  return Breakdown(plan, stage, target, lane_axis);
}

// The whole has the name of the step that folds the most, or if none does, of the first that is not light.
Offers Breakdown::sequence(const Plan& simple, Offer family, const Target& target) const {
  const std::string suffix = lane_axis_ ? ":staged" : "";
  std::vector<Step> steps;
  std::string name;
  const double heaviest =
      std::ranges::max_element(simple.stages, {}, [](const Stage& each) { return each.points(); })->points();
  double most = -1;
  for (const Stage& stage : simple.stages) {
    Offers own;
    family(simple, stage, target, own);
    if (own.steps.empty() && 8 * stage.points() <= heaviest) offer_loops(simple, stage, target, own);
    if (own.steps.empty()) return {{}, {{own.declined[0].name + suffix, own.declined[0].reason}}};
    steps.push_back(std::move(own.steps[0]));
    const double weight = 8 * stage.points() <= heaviest ? -1 : stage.folds.empty() ? 0 : stage.points();
    if (weight > most) name = steps.back().name;
    most = std::max(most, weight);
  }
  return {{in_sequence(name + suffix, std::move(steps), simple, first_scratch_)}, {}};
}

// Another batch or length mostly has the same parts.
Offers Breakdown::sequence_for_part(const Plan& shape, Offer family, const Target& target) const {
  Key key(reinterpret_cast<std::uintptr_t>(family), target, lane_axis_.value_or(-1),
          executable_memory_denied());
  add_shape(key, shape);
  return *cached<Offers>(CacheLevel::parts, key.bytes(), [&] {
    const Plan simple = expand(shape, shape.stages[0], lane_axis_);
    return Cache::Built{std::make_shared<const Offers>(sequence(simple, family, target)),
                        simple.stages.size() * 8192};
  });
}

void Breakdown::offer(Offer family, const Target& target, Offers& offers) const {
  std::vector<Step> sequences;
  for (std::size_t i = 0; i < (parts_ ? parts_->shapes().size() : 1); ++i) {
    Offers own = parts_ ? sequence_for_part(parts_->shapes()[i], family, target.alone())
                        : sequence(whole_, family, target);
    if (own.steps.empty()) return offers.declined.push_back(std::move(own.declined[0]));
    sequences.push_back(std::move(own.steps[0]));
  }
  if (!parts_) return offers.steps.push_back(std::move(sequences[0]));
  const double cycles = machine::cycles_of(sequences[0].cost) * static_cast<double>(parts_->count());
  // A few threads more than the work is worth are better than a ragged last round.
  const int64_t rounds = std::max<int64_t>(parts_->count() / machine::threads_for(cycles, target.threads), 1);
  const auto threads = static_cast<int>(std::min<int64_t>(ceil_div(parts_->count(), rounds), target.threads));
  offers.steps.push_back(parts_->repeat(std::move(sequences), threads, target));
}

}  // namespace primjit::detail
