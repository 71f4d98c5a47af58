#pragma once

#include "primitives/gpu/offers.hpp"

namespace primjit::detail {

// The ways to run a whole plan: generated code by its estimates, then the interpreter.
Offers offers_for(const Plan& plan, const Target& target);
// Those on a GPU, by their estimates. There may be none.
Offers offers_for(const Plan& plan, const gpu::Target& target);

}  // namespace primjit::detail
