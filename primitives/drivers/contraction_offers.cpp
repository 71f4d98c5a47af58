#include <fmt/format.h>

#include <algorithm>

#include "primitives/drivers/machine.hpp"
#include "primitives/drivers/map.hpp"
#include "primitives/drivers/schedule.hpp"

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

}  // namespace

void offer_contractions(const Plan& plan, const Stage& stage, const Target& target, Offers& offers) {
  for (const FormChoice& choice : forms) {
    const std::string family = fmt::format("x64:{}:{}", choice.name, to_string(target.isa));
    StagedProduct staged = stage_product(plan, stage, choice.form);
    if (!staged.obstacle.empty()) {
      offers.declined.push_back({family, staged.obstacle});
      continue;
    }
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
      offers.steps.push_back(
          in_sequence(fmt::format("{}:{}x{}", family, schedule.tile_rows, schedule.tile_columns),
                      std::move(steps), staged.tensors, plan.tensors.size()));
    }
  }
}

}  // namespace primjit::detail
