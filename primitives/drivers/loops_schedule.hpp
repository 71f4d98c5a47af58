#pragma once

#include "jit/llvm/kernel.hpp"

namespace primjit::detail {

struct LoopSchedule {
  llvm::LoopsSpec spec;
  double cycles = 0;  // On one thread.
};

// Chooses the tile, the order of the loops and their blocks. The thread count has no say, so the order of
// a sum depends only on the nest and the instruction set.
LoopSchedule schedule_loops(llvm::Nest nest, Isa isa);

}  // namespace primjit::detail
