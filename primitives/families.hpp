#pragma once

#include "primitives/drivers/driver.hpp"

namespace primjit::detail {

// The ways to run a whole plan: x86 code by its estimates, then LLVM's, then the interpreter.
Offers offers_for(const Plan& plan, const Target& target);

}  // namespace primjit::detail
