// Which back ends can run in this process, and why not.

#include "jit/executable_memory.hpp"
#include "jit/llvm/kernel.hpp"
#include "primitives/families.hpp"
#include "runtime/cuda/nvrtc.hpp"
#include "runtime/fail.hpp"

namespace primjit {
namespace {

std::string gpu_obstacle() {
  try {
    gpu_info(0);
    detail::cuda::compiler_identity({detail::cuda::oldest_architecture});
    return {};
  } catch (const Error& error) {
    return error.what();
  }
}

}  // namespace

std::string detail::isa_obstacle(Isa isa, Isa limit) {
  if (isa > cpu_info().isa) return fmt::format("this CPU does not have {}", to_string(isa));
  if (isa > limit)
    return fmt::format("the instruction set is limited to {} (PRIMJIT_MAX_CPU_ISA)", to_string(limit));
  return executable_memory_denial();
}

std::vector<Backend> backends() {
  return {{"x64", detail::isa_obstacle(Isa::avx2, max_cpu_isa())},
          {"llvm", detail::llvm::obstacle()},
          {"nvptx", gpu_obstacle()},
          {"ref", ""}};
}

}  // namespace primjit
