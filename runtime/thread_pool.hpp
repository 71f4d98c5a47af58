#pragma once

#include <primjit/engine.hpp>

namespace primjit::detail {

// Runs job(context, 0) on the calling thread, and offers the indices from 1 to count - 1 to the
// library's threads. An offer that is not taken by the time job 0 returns is withdrawn, and none is
// made while the pool serves another caller, so job 0 must be able to do all the work alone.
void run_with_pool(int count, Executor::Job job, void* context);

}  // namespace primjit::detail
