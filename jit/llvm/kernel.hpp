#pragma once

#include <primjit/settings.hpp>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "jit/executable_memory.hpp"
#include "jit/llvm/tile.hpp"

// What the LLVM back end takes and how its kernels are called.
namespace primjit::detail::llvm {

// A plain value that says everything about its code, so equal ones share a kernel.
struct LoopsSpec {
  static constexpr std::string_view generator = "loops";

  Isa isa = Isa::baseline;
  Nest nest = {};
  Tile tile = {};
  std::vector<int> parallel = {};  // The axes, outermost first.
  std::vector<int> reduction = {};
  // For each axis, whole tiles. A block of the parallel axes is a task, and one of the reduction axes is a
  // sum that starts from zero.
  std::vector<int64_t> blocks = {};
  bool has_interior = false;  // A second copy of the term serves the tiles in which every bound holds.

  int64_t block_count(const std::vector<int>& axes) const {
    int64_t count = 1;
    for (const int axis : axes) count *= ceil_div(nest.extent(axis), blocks[axis]);
    return count;
  }
};

// Runs the tasks from `first` to `end`, at least one.
using Kernel = void (*)(void* const* slots, std::byte* scratch, int64_t first, int64_t end);

// Why this build or this process cannot have such kernels; empty if it can.
std::string obstacle();

// The processor that code for this instruction set is tuned for.
std::string cpu_name(Isa isa);

// Gives the object file that compile() makes, or one that was kept for the same key().
using Objects = std::string (*)(const std::function<std::string()>& key,
                                const std::function<std::string()>& compile);

// Call it inside a ForkGuard, as LLVM takes locks.
std::shared_ptr<const Code> generate(const LoopsSpec& spec, Objects objects);
// The LLVM IR that it compiles. Likewise.
std::string source_of(const LoopsSpec& spec);

// Any back end's x86 code in Intel's syntax, a line for each instruction. Empty in a build without LLVM.
std::string disassemble(std::span<const std::uint8_t> instructions);

}  // namespace primjit::detail::llvm
