#include "primitives/drivers/parts.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <ranges>

#include "primitives/drivers/machine.hpp"
#include "runtime/arithmetic.hpp"
#include "runtime/layout.hpp"
#include "runtime/parallel.hpp"

namespace primjit::detail {
namespace {

class Repeat final : public Driver {
 public:
  Repeat(const std::vector<Step>& steps, std::vector<Parts::Cut> cuts, int64_t count, int threads,
         int64_t worker_bytes)
      : cuts_(std::move(cuts)), count_(count), threads_(threads), worker_bytes_(worker_bytes) {
    for (const Step& step : steps) drivers_.push_back(step.build());
  }

  void run(const Frame& frame) const override {
    parallel_for(frame.executor, threads_, count_, [&](int64_t part, int worker) {
      std::array<void*, max_slots> slots;
      std::copy_n(frame.slots, cuts_[0].slot_steps.size(), slots.begin());
      const bool is_last = (part + 1) % cuts_.back().count == 0;
      for (const Parts::Cut& cut : std::views::reverse(cuts_)) {
        const int64_t position = part % cut.count;
        part /= cut.count;
        for (std::size_t slot = 0; slot < cut.slot_steps.size(); ++slot) {
          if (cut.slot_steps[slot] != 0)
            slots[slot] = static_cast<std::byte*>(slots[slot]) + position * cut.slot_steps[slot];
        }
      }
      (is_last ? drivers_.back() : drivers_.front())
          ->run({slots.data(), frame.scratch + worker * worker_bytes_, frame.executor});
    });
  }

  // A short last part counts as whole.
  std::vector<int64_t> task_sizes() const override {
    return threads_ > 1 ? std::vector<int64_t>(count_, 1) : drivers_[0]->task_sizes();
  }

  std::size_t bytes() const override {
    std::size_t sum = sizeof *this;
    for (const auto& driver : drivers_) sum += driver->bytes();
    return sum;
  }

 private:
  std::vector<std::unique_ptr<const Driver>> drivers_;
  std::vector<Parts::Cut> cuts_;
  int64_t count_;
  int threads_;
  int64_t worker_bytes_;
};

// An axis that is the leading digit of a dimension's index; a coefficient of 0 if it is not used.
struct Place {
  std::size_t dim = 0;
  int64_t coefficient = 0;

  bool operator==(const Place&) const = default;
};

std::optional<Place> place_in(const Plan& shape, const Access& access, int axis) {
  const Stage& stage = shape.stages[0];
  Place place;
  for (std::size_t dim = 0; dim < access.indices.size(); ++dim) {
    Index rest = access.indices[dim];
    const auto term = std::ranges::find(rest.terms, axis, &Index::Term::axis);
    if (term == rest.terms.end()) continue;
    if (place.coefficient != 0 || rest.divisor != 1) return std::nullopt;
    place = {dim, term->coefficient};
    rest.terms.erase(term);
    const auto [low, high] = stage.range_of(rest);
    const int64_t size = shape.tensors[access.tensor].desc.dims()[dim];
    if (low < 0 || high >= place.coefficient || size != place.coefficient * stage.axes[axis].extent)
      return std::nullopt;
  }
  return place;
}

// The axis's place in each tensor, if all accesses agree on one.
std::optional<std::map<int, Place>> places_of(const Plan& shape, int axis) {
  const Stage& stage = shape.stages[0];
  std::map<int, Place> places;
  const auto agrees = [&](const Access& access) {
    const std::optional<Place> place = place_in(shape, access, axis);
    return place && places.emplace(access.tensor, *place).first->second == *place;
  };
  if (stage.axes[axis].reduction ||
      std::ranges::any_of(stage.indices, [&](const Index& index) { return index.uses(axis); }) ||
      !std::ranges::all_of(stage.loads, agrees) || !std::ranges::all_of(stage.stores, agrees, &Store::access))
    return std::nullopt;
  std::erase_if(places, [](const auto& entry) { return entry.second.coefficient == 0; });
  return places;
}

}  // namespace

int64_t Parts::grain(int axis) const {
  const auto places = places_of(shapes_[0], axis);
  if (!places) return 0;
  int64_t grain = 1;
  for (const auto& [tensor, place] : *places) {
    const MemoryDesc& desc = shapes_[0].tensors[tensor].desc;
    // A part starts on a whole byte.
    const int64_t block = block_of(desc.layout(), place.dim) * (bits_of(desc.type()) < 8 ? 2 : 1);
    grain = std::lcm(grain, block / std::gcd(block, place.coefficient));
    if (grain >= shapes_[0].stages[0].axes[axis].extent) return 0;
  }
  return grain;
}

void Parts::cut(int axis, int64_t length) {
  const std::map<int, Place> places = places_of(shapes_[0], axis).value_or(std::map<int, Place>());
  const int64_t extent = shapes_[0].stages[0].axes[axis].extent;
  Cut& cut =
      cuts_.emplace_back(Cut{ceil_div(extent, length), std::vector<int64_t>(shapes_[0].tensors.size())});
  for (const auto& [tensor, place] : places) {
    const MemoryDesc& desc = shapes_[0].tensors[tensor].desc;
    cut.slot_steps[tensor] =
        offset_along(desc.layout(), place.dim, place.coefficient * length) * bits_of(desc.type()) / 8;
  }
  if (extent % length != 0) shapes_.push_back(shapes_[0]);
  for (Plan& shape : shapes_) {
    const int64_t own = &shape == shapes_.data() ? length : extent % length;
    shape.stages[0].axes[axis].extent = own;
    for (const auto& [tensor, place] : places) {
      MemoryDesc& desc = shape.tensors[tensor].desc;
      Dims dims = desc.dims();
      dims[place.dim] = place.coefficient * own;
      desc = MemoryDesc::from_layout(dims, desc.type(), desc.layout());
    }
  }
}

int64_t Parts::count() const {
  int64_t count = 1;
  for (const Cut& cut : cuts_) count *= cut.count;
  return count;
}

int64_t Parts::offset(int64_t part, int tensor) const {
  int64_t bytes = 0;
  for (const Cut& cut : std::views::reverse(cuts_)) {
    bytes += part % cut.count * cut.slot_steps[tensor];
    part /= cut.count;
  }
  return bytes;
}

Step Parts::repeat(std::vector<Step> steps, int threads, const Target& target) const {
  const auto last = static_cast<double>(count()) / static_cast<double>(cuts_.back().count);
  const auto total = [&](auto member) {
    return steps.front().*member * (static_cast<double>(count()) - last) + steps.back().*member * last;
  };
  const int64_t worker_bytes =
      round_up(std::max(steps.front().scratch_bytes, steps.back().scratch_bytes), cache_line);
  Step all{steps[0].name, total(&Step::cost), total(&Step::rank), threads * worker_bytes};
  if (threads > 1) all.cost = machine::on_threads(all.cost, threads);
  if (!target.deterministic) all.rank = all.seconds();
  all.threads = std::max(threads, steps[0].threads);
  all.rounding = std::max(steps.front().rounding, steps.back().rounding);
  if (!steps[0].tiling.empty())
    all.explain(fmt::format("in {} parts that stay in the cache, each:", count()), steps[0]);
  all.build = [steps = std::move(steps), cuts = cuts_, parts = count(), threads, worker_bytes] {
    return std::make_unique<const Repeat>(steps, cuts, parts, threads, worker_bytes);
  };
  return all;
}

}  // namespace primjit::detail
