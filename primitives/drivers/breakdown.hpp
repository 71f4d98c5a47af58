#pragma once

#include <optional>
#include <vector>

#include "primitives/drivers/parts.hpp"

namespace primjit::detail {

// Any stage as simple ones. If those pass over the same data several times, they do so a part at a
// time, while it is in the cache.
class Breakdown {
 public:
  using Offer = void (*)(const Plan& plan, const Stage& stage, const Target& target, Offers& offers);

  static Breakdown of(const Plan& plan, const Stage& stage, const Target& target);
  // With copies that give the lanes a better axis, if the stage's layouts call for that.
  static std::optional<Breakdown> staged(const Plan& plan, const Stage& stage, const Target& target);

  // Adds a step that runs each simple stage on the family's first, or the reason why one has none.
  // A stage with little of the work may be left to LLVM.
  void offer(Offer family, const Target& target, Offers& offers) const;

 private:
  Breakdown(const Plan& plan, const Stage& stage, const Target& target, std::optional<int> lane_axis);

  // Each gives one step, or one reason.
  Offers sequence(const Plan& simple, Offer family, const Target& target) const;
  Offers sequence_for_part(const Plan& shape, Offer family, const Target& target) const;

  std::size_t first_scratch_;
  std::optional<int> lane_axis_;
  Plan whole_;  // In simple stages, unless there are parts.
  std::optional<Parts> parts_;
};

}  // namespace primjit::detail
