#pragma once

#include "primitives/drivers/driver.hpp"
#include "primitives/drivers/nest.hpp"

namespace primjit::detail {

// Runs a nest without reduction axes on the transpose generator. The first view that it loads is the
// one that may be transposed on its way; the others are read as the store is written.
Step map_step(Nest nest, const Target& target);

}  // namespace primjit::detail
