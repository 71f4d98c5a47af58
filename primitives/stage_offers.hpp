#pragma once

#include <vector>

#include "primitives/drivers/breakdown.hpp"

namespace primjit::detail {

// What the CPU's back ends have to say about one stage.
class StageOffers {
 public:
  StageOffers(const Plan& plan, const Stage& stage, const Target& target);

  Offers x64(Isa isa) const;  // Best first.
  Offers general() const;
  Step interpreted() const { return interpret(plan_, stage_, target_); }
  double points() const { return stage_.points(); }

 private:
  const Plan& plan_;
  const Stage& stage_;
  Target target_;
  std::vector<Breakdown> breakdowns_;
};

}  // namespace primjit::detail
