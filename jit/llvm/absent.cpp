#include "jit/llvm/kernel.hpp"
#include "runtime/fail.hpp"

// The back end of a build without LLVM.
namespace primjit::detail::llvm {

std::string obstacle() { return "the library was built with PRIMJIT_WITH_LLVM=OFF"; }

std::string cpu_name(Isa /*isa*/) { return "x86-64"; }

std::shared_ptr<const Code> generate(const LoopsSpec& /*spec*/, Objects /*objects*/) {
  fail(Status::runtime_error, "{}", obstacle());
}

std::string source_of(const LoopsSpec& /*spec*/) { return {}; }

std::string disassemble(std::span<const std::uint8_t> /*instructions*/) { return {}; }

}  // namespace primjit::detail::llvm
