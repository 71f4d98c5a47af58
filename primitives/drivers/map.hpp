#pragma once

#include <optional>

#include "primitives/drivers/driver.hpp"
#include "primitives/drivers/nest.hpp"

namespace primjit::detail {

// Runs a nest without a fold on the sweep generator or, if a load lies across the lanes, on transpose. Gives
// nothing if no tile keeps the pairs of a 4-bit type together.
std::optional<Step> map_step(Nest nest, const Target& target);

// Adds the better way to run a nest with a fold, on the sweep or the window generator, or the reason
// for having none.
void offer_fold(const Nest& nest, const Target& target, Offers& offers);

}  // namespace primjit::detail
