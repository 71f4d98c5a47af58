#pragma once

#include <string>
#include <string_view>

#include "jit/executable_memory.hpp"

// What becomes known of the CPU's kernels as they are generated: to Linux perf, and to a dump.
namespace primjit::detail {

// Whether this thread is making a dump, for which it generates kernels past the cache.
bool is_dumping();

// "primjit_contract_6x16_0123abcd". The digits tell apart the kernels of one generator and tile.
std::string kernel_name(std::string_view generator, int rows, int columns, std::string_view key);

// Call it inside a ForkGuard, if is_dumping() or perf_map().
void announce_kernel(std::string name, const Code& code, std::string llvm_ir);

}  // namespace primjit::detail
