#include "primitives/gpu/offers.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "jit/split.hpp"

namespace primjit::detail::gpu {
namespace {

// With few long rows, a team for each leaves most of the device idle. Shorter ones are not worth cutting.
constexpr double least_split_points = 4096;

void append(Offers& offers, Offers more) {
  std::ranges::move(more.steps, std::back_inserter(offers.steps));
  std::ranges::move(more.declined, std::back_inserter(offers.declined));
}

// Each fold by itself, and in chunks.
void offer_split(const Plan& plan, const Stage& stage, const Target& target, Offers& offers) {
  Plan split{.tensors = plan.tensors};
  append_split(split, stage);
  if (split.stages.size() < 2) return;
  const std::string name = target.name("rows") + ":split";
  std::vector<Step> steps;
  for (const Stage& part : split.stages) {
    Offers own = offer_rows(nvptx::lower(split, part), target);
    if (own.steps.empty()) return offers.declined.push_back({name, own.declined[0].reason});
    steps.push_back(std::move(own.steps[0]));
  }
  offers.steps.push_back(in_sequence(name, std::move(steps), split, plan.tensors.size()));
}

}  // namespace

Target::Target(const Engine& on, const Attributes& attributes)
    : engine(on),
      architecture(cuda::architecture_of(on)),
      multiprocessors(attributes.deterministic ? 128 : architecture.multiprocessors),
      math_mode(attributes.math_mode) {}

std::string Target::name(std::string_view algorithm) const {
  return fmt::format("nvptx:{}:{}", algorithm, architecture.name());
}

Offers offers_for(const Plan& plan, const Stage& stage, const Target& target) {
  const nvptx::Nest nest = nvptx::lower(plan, stage);
  Offers offers = offer_rows(nest, target);
  const bool is_product = stage.is_contraction() && !nest.folds.empty();
  if (is_product) append(offers, offer_products(nest, target));
  if (stage.points(true) > least_split_points && stage.points(false) <= 16 * stage.points(true))
    offer_split(plan, stage, target, offers);
  std::ranges::stable_sort(offers.steps, {}, &Step::rank);
  if (is_product && prefers_one_kernel(nest)) {
    const auto single = std::ranges::find(offers.steps, 0, &Step::scratch_bytes);
    if (single != offers.steps.end()) std::rotate(offers.steps.begin(), single, single + 1);
  }
  return offers;
}

}  // namespace primjit::detail::gpu
