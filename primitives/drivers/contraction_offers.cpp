#include <fmt/format.h>

#include <algorithm>

#include "primitives/drivers/machine.hpp"
#include "primitives/drivers/parts.hpp"
#include "primitives/drivers/schedule.hpp"
#include "primitives/drivers/words.hpp"
#include "runtime/run_sums.hpp"

namespace primjit::detail {
namespace {

struct FormChoice {
  Form form;
  std::string_view name;
  std::size_t tilings;  // How many of its best are offered.
};
constexpr std::array forms{FormChoice{Form::direct, "direct", 3},
                           FormChoice{Form::transposed, "transposed", 2}, FormChoice{Form::dot, "dot", 1}};

// Large enough to keep many threads busy, and small enough to stay in L3.
constexpr double shared_slab_bytes = 8 << 20;

// What the x86 generators cannot convert, such as f64, is left to LLVM. Returns why neither can.
std::string add_copies(const Plan& plan, const std::vector<Stage>& stages, const Target& target,
                       std::vector<Step>& steps) {
  for (const Stage& stage : stages) {
    Offers offers;
    offer_sweeps(plan, stage, target, offers);
    if (offers.steps.empty()) offer_loops(plan, stage, target, offers);
    if (offers.steps.empty()) return offers.declined[0].reason;
    steps.push_back(std::move(offers.steps[0]));
  }
  return {};
}

double scratch_bytes(const Plan& plan, const StagedProduct& staged) {
  double bytes = 0;
  for (const Tensor& copy : std::span(staged.staging.plan.tensors).subspan(plan.tensors.size()))
    bytes += static_cast<double>(copy.desc.size_bytes());
  return bytes;
}

bool is_copied_along(const Staging& staging, const Plan& plan, int axis) {
  const auto is_copy = [&](const Access& access) {
    return access.tensor >= std::ssize(plan.tensors) && access.uses(axis);
  };
  return std::ranges::any_of(staging.stage.loads, is_copy) || is_copy(staging.stage.stores[0].access);
}

// Large copies are made and used a slab at a time, along the first axis that shrinks them. A slab must
// keep rows enough to share the right operand, which a few rows of a matrix do not.
std::optional<Parts> slabs_for(const Plan& plan, const Stage& stage, Form form, double slab_bytes,
                               int threads, StagedProduct& staged) {
  const double bytes = scratch_bytes(plan, staged);
  if (bytes <= 2 * slab_bytes) return std::nullopt;
  const Parts whole(plan, stage);
  for (int axis = 0; axis < std::ssize(stage.axes); ++axis) {
    const int64_t extent = stage.axes[axis].extent;
    const int64_t grain = extent == 1 || !is_copied_along(staged.staging, plan, axis) ? 0 : whole.grain(axis);
    if (grain == 0 || extent % grain != 0) continue;
    const double fitting = slab_bytes / bytes * static_cast<double>(extent);
    int64_t grains = std::clamp<int64_t>(static_cast<int64_t>(fitting) / grain, 1, 4096);
    while (extent / grain % grains != 0) --grains;
    if (const int64_t count = extent / grain / grains; 10 * count < 9 * round_up(count, threads)) continue;
    Parts slabs = whole;
    slabs.cut(axis, grains * grain);
    const Plan& shape = slabs.shapes()[0];
    StagedProduct part = stage_product(shape, shape.stages[0], form, staged.product.multiplier);
    const auto keeps = [&](const auto& measure) {
      return measure(part.product) >= std::min<int64_t>(48, measure(staged.product));
    };
    if (!part.obstacle.empty() || scratch_bytes(plan, part) > 0.75 * bytes ||
        !keeps([](const Product& p) { return p.points(p.rows); }) ||
        !keeps([](const Product& p) { return p.nest.extent(p.column); }))
      continue;
    staged = std::move(part);
    return slabs;
  }
  return std::nullopt;
}

// A copy that few columns use is a large part of the work, so each thread keeps slabs of its own in L2.
// Otherwise the threads share one slab at a time. Also returns how many are under way at once.
std::pair<std::optional<Parts>, int> choose_slabs(const Plan& plan, const Stage& stage, Form form,
                                                  const Target& target, StagedProduct& staged) {
  if (!staged.obstacle.empty()) return {std::nullopt, 1};
  const Product& p = staged.product;
  if (!target.deterministic && p.nest.extent(p.column) * p.points(p.taps) <= 128) {
    const auto bytes = static_cast<double>(cpu_info().l2_bytes) / 4;
    if (auto own = slabs_for(plan, stage, form, bytes, target.threads, staged))
      return {std::move(own), target.threads};
  }
  return {slabs_for(plan, stage, form, shared_slab_bytes, 1, staged), 1};
}

void offer_form(const Plan& plan, const Stage& stage, const FormChoice& choice,
                const x64::Multiplier& multiplier, const Target& whole, Offers& offers) {
  const std::string family = fmt::format("x64:{}:{}", choice.name, target_name(multiplier, whole.isa));
  StagedProduct staged = stage_product(plan, stage, choice.form, multiplier);
  const auto [slabs, slab_threads] = choose_slabs(plan, stage, choice.form, whole, staged);
  Target target = whole;
  target.threads /= slab_threads;
  const Staging& staging = staged.staging;
  std::vector<Step> before;
  std::vector<Step> after;
  if (staged.obstacle.empty()) staged.obstacle = add_copies(staging.plan, staging.before, target, before);
  if (staged.obstacle.empty()) staged.obstacle = add_copies(staging.plan, staging.after, target, after);
  if (!staged.obstacle.empty()) {
    return offers.declined.push_back({family, staged.obstacle});
  }
  const auto product = std::make_shared<const Product>(std::move(staged.product));
  const auto rank = [&](const Schedule& s) {
    return target.deterministic ? machine::seconds(s.cycles, 1) : s.cost.seconds();
  };
  std::vector<Schedule> schedules = schedules_for(*product, target);
  std::ranges::stable_sort(schedules, {}, rank);
  schedules.resize(std::min(schedules.size(), target.wants_all ? choice.tilings : 1));
  for (const Schedule& schedule : schedules) {
    std::vector<Step> steps = before;
    steps.push_back(
        {.cost = schedule.cost,
         .rank = rank(schedule),
         .scratch_bytes = schedule.threads * schedule.worker_bytes() + (product->reads_past ? cache_line : 0),
         .build = [product, schedule] { return build_contraction(product, schedule); },
         .threads = schedule.threads});
    if (target.explains) steps.back().tiling = describe(*product, schedule);
    steps.insert(steps.end(), after.begin(), after.end());
    Step step = in_sequence(fmt::format("{}:{}x{}", family, schedule.tile_rows, schedule.tile_columns),
                            std::move(steps), staging.plan, plan.tensors.size());
    offers.steps.push_back(slabs ? slabs->repeat({std::move(step)}, slab_threads, whole) : std::move(step));
  }
}

bool declines(const Plan& plan, const Stage& stage, const Target& target, Offers& offers) {
  std::string obstacle = x64_obstacle(plan, stage, target.isa, true);
  if (obstacle.empty()) return false;
  offers.declined.push_back({fmt::format("x64:all:{}", to_string(target.isa)), std::move(obstacle)});
  return true;
}

void offer_words(const Plan& plan, const Stage& stage, std::span<const x64::Multiplier> multipliers,
                 const Target& target, Offers& offers) {
  for (const x64::Multiplier& multiplier : multipliers) {
    FormChoice choice = forms[0];
    if (!multiplier.has_dot && multipliers.size() > 1) choice.tilings = 1;
    offer_form(plan, stage, choice, multiplier, target, offers);
  }
}

void offer_integers(const Plan& plan, const Stage& stage, std::span<const x64::Multiplier> multipliers,
                    const Target& target, Offers& offers) {
  const IntegerProduct integers(plan, stage);
  if (declines(integers.plan, integers.stage, target, offers)) return;
  std::vector<Step> steps(1);
  if (std::string obstacle = add_copies(integers.plan, integers.after, target, steps); !obstacle.empty())
    return offers.declined.push_back({fmt::format("x64:all:{}", to_string(target.isa)), std::move(obstacle)});
  const std::size_t first = offers.steps.size();
  offer_words(integers.plan, integers.stage, multipliers, target, offers);
  for (Step& step : std::span(offers.steps).subspan(first)) {
    steps[0] = std::move(step);
    step = in_sequence(steps[0].name, steps, integers.plan, plan.tensors.size());
  }
}

void offer_short_sums(const Plan& plan, const Stage& stage, const Target& target, Offers& offers) {
  const Plan cut = in_short_sums(plan, stage);
  if (cut.stages.empty()) return;
  std::vector<Step> steps;
  for (const Stage& part : std::span(cut.stages).first(cut.stages.size() - 1)) {
    Offers own;
    offer_contractions(cut, part, target, own);
    if (own.steps.empty()) return;
    steps.push_back(std::ranges::min(own.steps, {}, &Step::rank));
  }
  if (!add_copies(cut, {cut.stages.back()}, target, steps).empty()) return;
  std::string name = steps[0].name;
  offers.steps.push_back(in_sequence(std::move(name), std::move(steps), cut, plan.tensors.size()));
}

// Lanes can then follow neither the rows nor the sum.
bool has_few_rows_by_panels(const Plan& plan, const Stage& stage) {
  const MemoryDesc& weights = plan.tensors[stage.loads[stage.factor(1)].tensor].desc;
  const Layout& layout = weights.layout();
  return weights.format() == Format::packed && !layout.block_dims.empty() &&
         layout.block_sizes[0] == panel_outputs && weights.dims()[layout.block_dims[0]] >= panel_outputs &&
         stage.points() <= 4 * static_cast<double>(weights.element_count());
}

}  // namespace

void offer_contractions(const Plan& plan, const Stage& stage, const Target& target, Offers& offers) {
  const std::vector<x64::Multiplier> multipliers = word_multipliers(plan, stage, target.isa);
  const std::size_t before = offers.steps.size();
  const bool bytes = !multipliers.empty() && multipliers[0].is_integer();
  if (bytes) offer_integers(plan, stage, multipliers, target, offers);
  offer_short_sums(plan, stage, target, offers);
  if (offers.steps.size() > before) return;
  const std::optional<Stage> exact = in_floats(plan, stage);
  if ((bytes && !exact) || declines(plan, exact ? *exact : stage, target, offers)) return;
  if (!bytes) offer_words(plan, stage, multipliers, target, offers);
  // The other forms are for what leaves the direct one far from the peak.
  const double peak_cycles =
      stage.points() / x64::lanes_of(target.isa) / machine::multiply_adds_per_cycle(target.isa);
  const auto is_near_peak = [&](const Step& step) {
    return step.rank <= machine::seconds(1.25 * peak_cycles, target.deterministic ? 1 : target.threads);
  };
  for (const FormChoice& choice : forms) {
    offer_form(plan, exact ? *exact : stage, choice, {}, target, offers);
    const std::span own = std::span(offers.steps).subspan(before);
    if (!target.wants_all && !own.empty() &&
        (has_few_rows_by_panels(plan, stage) || std::ranges::any_of(own, is_near_peak)))
      break;
  }
}

}  // namespace primjit::detail
