#include "primitives/stage_offers.hpp"

#include <algorithm>

#include "jit/split.hpp"
#include "primitives/drivers/machine.hpp"
#include "primitives/drivers/words.hpp"

namespace primjit::detail {
namespace {

// A contraction may be many small ones side by side.
struct Groups {
  explicit Groups(const Stage& stage) {
    for (int axis = 0; axis < std::ssize(stage.axes); ++axis) {
      if (stage.axes[axis].reduction || !stage.loads[stage.factor(1)].uses(axis)) continue;
      (stage.loads[stage.factor(0)].uses(axis) ? count : outputs) *=
          static_cast<double>(stage.axes[axis].extent);
    }
  }

  double count = 1;
  double outputs = 1;  // Of each.
};

// Whether each group has too few outputs for a vector: a depthwise convolution, or one in narrow groups.
bool is_narrow(const Stage& stage) {
  const Groups groups(stage);
  return stage.points(true) > 0 && groups.count > groups.outputs && groups.outputs < 16;
}

// With padding, no vector of `contract` spans the groups, the positions or the taps that are trimmed.
double least_contraction_seconds(const Plan& plan, const Stage& stage, const Target& target) {
  const std::vector<Window> windows = windows_of(plan, stage).value_or(std::vector<Window>());
  double steps = windows.empty() ? 0 : stage.points(false) / Groups(stage).outputs;
  for (const Window& window : windows) steps *= static_cast<double>(stage.axes[window.tap_axis].extent);
  return machine::seconds(
      steps / machine::vector_operations_per_cycle / (target.deterministic ? 1 : target.threads), 1);
}

// A contraction with few results has too few tiles for the threads, which can share chunks of its sum
// instead.
void offer_split_contraction(const Plan& plan, const Stage& stage, const Target& target, Offers& offers) {
  if (stage.points(false) > 128 || stage.points(true) < 32768) return;
  Plan split{.tensors = plan.tensors};
  append_chunked(split, stage);
  if (split.stages.size() < 2) return;
  std::vector<Step> steps;
  for (const Stage& part : split.stages) {
    Offers own;
    (part.is_contraction() ? offer_contractions : offer_sweeps)(split, part, target, own);
    if (own.steps.empty()) return;
    steps.push_back(std::ranges::min(own.steps, {}, &Step::rank));
  }
  std::string name = steps[0].name + ":split";
  offers.steps.push_back(in_sequence(std::move(name), std::move(steps), split, plan.tensors.size()));
}

}  // namespace

StageOffers::StageOffers(const Plan& plan, const Stage& stage, const Target& target)
    : plan_(plan), stage_(stage), target_(target) {
  if (stage.is_contraction() && !is_narrow(stage)) return;
  const Stage exact = in_floats(plan, stage).value_or(stage);
  breakdowns_.push_back(Breakdown::of(plan, exact, target));
  if (auto staged = Breakdown::staged(plan, exact, target)) breakdowns_.push_back(std::move(*staged));
}

Offers StageOffers::x64(Isa isa) const {
  const Target target = target_.with(isa);
  Offers offers;
  for (const Breakdown& breakdown : breakdowns_) breakdown.offer(offer_sweeps, target, offers);
  const auto may_be_beaten = [&] {
    return offers.steps.empty() || std::ranges::min_element(offers.steps, {}, &Step::rank)->rank >=
                                       least_contraction_seconds(plan_, stage_, target);
  };
  if (stage_.is_contraction() && (target.wants_all || may_be_beaten())) {
    offer_contractions(plan_, stage_, target, offers);
    offer_split_contraction(plan_, stage_, target, offers);
  }
  std::ranges::stable_sort(offers.steps, {}, &Step::rank);
  return offers;
}

Offers StageOffers::general() const {
  Offers offers;
  breakdowns_.empty() ? offer_loops(plan_, stage_, target_, offers)
                      : breakdowns_[0].offer(offer_loops, target_, offers);
  return offers;
}

}  // namespace primjit::detail
