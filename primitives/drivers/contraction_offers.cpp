#include <fmt/format.h>

#include <algorithm>

#include "primitives/drivers/machine.hpp"
#include "primitives/drivers/map.hpp"
#include "primitives/drivers/schedule.hpp"
#include "primitives/drivers/slabs.hpp"

namespace primjit::detail {
namespace {

struct FormChoice {
  Form form;
  std::string_view name;
  std::size_t tilings;  // How many of its best are offered.
};
constexpr std::array forms{FormChoice{Form::direct, "direct", 3},
                           FormChoice{Form::transposed, "transposed", 2}, FormChoice{Form::dot, "dot", 1}};

std::vector<Step> copies(const Plan& plan, const std::vector<Stage>& stages, const Target& target) {
  std::vector<Step> steps;
  for (const Stage& stage : stages) steps.push_back(map_step(lower(plan, stage), target));
  return steps;
}

// Only if a slab keeps rows enough to share the right operand, which a few rows of a matrix do not.
std::optional<Slabs> slabs_for(const Plan& plan, const Stage& stage, Form form, StagedProduct& staged) {
  double bytes = 0;
  for (std::size_t slot = plan.tensors.size(); slot < staged.tensors.tensors.size(); ++slot) {
    bytes += static_cast<double>(staged.tensors.tensors[slot].desc.size_bytes());
  }
  std::optional<Slabs> slabs = cut_into_slabs(plan, stage, bytes);
  if (!slabs) return slabs;
  StagedProduct part = stage_product(slabs->plan, slabs->plan.stages[0], form);
  const int64_t rows = part.product.points(part.product.rows);
  if (!part.obstacle.empty() || rows < std::min<int64_t>(48, staged.product.points(staged.product.rows)))
    return std::nullopt;
  staged = std::move(part);
  return slabs;
}

}  // namespace

void offer_contractions(const Plan& plan, const Stage& stage, const Target& target, Offers& offers) {
  for (const FormChoice& choice : forms) {
    const std::string family = fmt::format("x64:{}:{}", choice.name, to_string(target.isa));
    StagedProduct staged = stage_product(plan, stage, choice.form);
    if (!staged.obstacle.empty()) {
      offers.declined.push_back({family, staged.obstacle});
      continue;
    }
    const std::optional<Slabs> slabs = slabs_for(plan, stage, choice.form, staged);
    const auto product = std::make_shared<const Product>(std::move(staged.product));
    const std::vector<Step> before = copies(staged.tensors, staged.before, target);
    const std::vector<Step> after = copies(staged.tensors, staged.after, target);
    const auto rank = [&](const Schedule& s) {
      return target.deterministic ? machine::seconds(s.cycles, 1) : s.seconds;
    };
    std::vector<Schedule> schedules = schedules_for(*product, target);
    std::ranges::stable_sort(schedules, {}, rank);
    schedules.resize(std::min(schedules.size(), choice.tilings));
    for (const Schedule& schedule : schedules) {
      std::vector<Step> steps = before;
      steps.push_back({.seconds = schedule.seconds,
                       .rank = rank(schedule),
                       .scratch_bytes = schedule.threads * schedule.worker_bytes(),
                       .build = [product, schedule] { return build_contraction(product, schedule); }});
      steps.insert(steps.end(), after.begin(), after.end());
      Step step = in_sequence(fmt::format("{}:{}x{}", family, schedule.tile_rows, schedule.tile_columns),
                              std::move(steps), staged.tensors, plan.tensors.size());
      offers.steps.push_back(slabs ? slabs->repeat(std::move(step)) : std::move(step));
    }
  }
}

}  // namespace primjit::detail
