#pragma once

#include <optional>

#include "primitives/gpu/offers.hpp"

namespace primjit::detail {

// Why no code can be generated for an instruction set in this process; empty if it can.
std::string isa_obstacle(Isa isa, Isa limit);

// The ways to run a whole plan: generated code by its estimates, then the interpreter.
Offers offers_for(const Plan& plan, const Target& target);
// The one that goes first, if it is so near the machine's limits that the others need no estimates for that.
std::optional<Step> certain_first(const Plan& plan, const Target& target);
// Those on a GPU, by their estimates. There may be none.
Offers offers_for(const Plan& plan, const gpu::Target& target);

}  // namespace primjit::detail
