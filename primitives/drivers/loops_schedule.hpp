#pragma once

#include "jit/llvm/kernel.hpp"
#include "primitives/drivers/cost.hpp"

namespace primjit::detail {

struct LoopSchedule {
  llvm::LoopsSpec spec;
  Cost cost;  // On one thread.
};

// Chooses the tile, the order of the loops and their blocks. The thread count has no say, so the order of
// a sum depends only on the nest and the instruction set.
LoopSchedule schedule_loops(llvm::Nest nest, Isa isa);

}  // namespace primjit::detail
