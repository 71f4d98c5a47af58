#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "primitives/drivers/driver.hpp"

namespace primjit::detail {

// A stage cut into equal parts along its outermost axis, such as a batch of images, so that a copy
// through scratch is only ever needed of one part.
struct Slabs {
  Plan plan;  // The tensors and the one stage of the first part.
  std::int64_t count = 1;
  std::vector<std::int64_t> slot_steps = {};  // How many bytes each tensor moves on by.

  // Runs a step that was made for the first part on each in turn.
  Step repeat(Step step) const;
};

// Nothing if the copies, of `scratch_bytes` for the whole stage, are small or the stage cannot be cut.
std::optional<Slabs> cut_into_slabs(const Plan& plan, const Stage& stage, double scratch_bytes);

}  // namespace primjit::detail
