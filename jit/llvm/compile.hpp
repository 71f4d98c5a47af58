#pragma once

#include <llvm-c/Types.h>
#include <primjit/settings.hpp>

#include <memory>

#include "jit/llvm/kernel.hpp"

namespace primjit::detail::llvm {

// The code of a module's function `kernel`, which may call nothing.
std::shared_ptr<const Code> compile(LLVMModuleRef module, Isa isa, Objects objects);

// What compile() would give LLVM.
std::string text_of(LLVMModuleRef module, Isa isa);

}  // namespace primjit::detail::llvm
