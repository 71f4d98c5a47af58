#pragma once

#include <llvm-c/Types.h>
#include <primjit/settings.hpp>

#include <memory>

#include "jit/llvm/kernel.hpp"

namespace primjit::detail::llvm {

// The code of a module's function `kernel`, which may call nothing.
std::shared_ptr<const Code> compile(LLVMModuleRef module, Isa isa, Objects objects);

}  // namespace primjit::detail::llvm
