#include "primitives/gpu/offers.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <span>

#include "jit/split.hpp"
#include "jit/zero_points.hpp"

namespace primjit::detail::gpu {
namespace {

// With few long rows, a team for each leaves most of the device idle. Shorter ones are not worth cutting.
constexpr double least_split_points = 4096;

void append(Offers& offers, Offers more) {
  std::ranges::move(more.steps, std::back_inserter(offers.steps));
  std::ranges::move(more.declined, std::back_inserter(offers.declined));
}

// A step of `rows` for each of the stages, or why there is none for one of them.
Offers in_rows(const Plan& plan, std::span<const Stage> stages, const Target& target) {
  Offers all;
  for (const Stage& stage : stages) {
    Offers own = offer_rows(nvptx::lower(plan, stage), target);
    if (own.steps.empty()) return own;
    all.steps.push_back(std::move(own.steps[0]));
  }
  return all;
}

// Each fold by itself, and in chunks.
void offer_split(const Plan& plan, const Stage& stage, const Target& target, Offers& offers) {
  Plan split{.tensors = plan.tensors};
  append_split(split, stage);
  if (split.stages.size() < 2) return;
  const std::string name = target.name("rows") + ":split";
  Offers parts = in_rows(split, split.stages, target);
  if (parts.steps.empty()) return offers.declined.push_back({name, parts.declined[0].reason});
  offers.steps.push_back(in_sequence(name, std::move(parts.steps), split, plan.tensors.size()));
}

// Tensor cores take bytes as they are stored, so what zero points add is worked out beforehand.
std::optional<Offers> offer_compensated(const Plan& plan, const Stage& stage, const Target& target) {
  Plan parts{.tensors = plan.tensors};
  if (!append_compensated(parts, stage)) return {};
  const Offers sums = in_rows(parts, std::span(parts.stages).first(parts.stages.size() - 1), target);
  if (sums.steps.empty()) return {};
  Offers offers = offer_on_tensor_cores(nvptx::lower(parts, parts.stages.back()), target);
  for (Step& product : offers.steps) {
    std::vector<Step> steps = sums.steps;
    steps.push_back(product);
    product = in_sequence(product.name + ":compensated", std::move(steps), parts, plan.tensors.size());
  }
  return offers;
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
  if (is_product) {
    Offers direct = offer_on_tensor_cores(nest, target);
    std::optional<Offers> compensated;
    if (direct.steps.empty()) compensated = offer_compensated(plan, stage, target);
    append(offers, std::move(compensated ? *compensated : direct));
    append(offers, offer_on_ordinary_units(nest, target));
  }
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
