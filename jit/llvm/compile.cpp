#include "jit/llvm/compile.hpp"

#include <elf.h>
#include <llvm-c/Analysis.h>
#include <llvm-c/Disassembler.h>
#include <llvm-c/ErrorHandling.h>
#include <llvm-c/Target.h>
#include <llvm-c/TargetMachine.h>
#include <llvm/Config/llvm-config.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>

#include "jit/llvm/builder.hpp"
#include "jit/llvm/kernel.hpp"
#include "runtime/fail.hpp"
#include "runtime/fork.hpp"

namespace primjit::detail::llvm {
namespace {

constexpr const char* triple = "x86_64-unknown-linux-gnu";
constexpr const char* base_cpu = "x86-64";
constexpr LLVMCodeGenOptLevel level = LLVMCodeGenLevelDefault;
constexpr LLVMRelocMode relocation_mode = LLVMRelocPIC;
constexpr LLVMCodeModel code_model = LLVMCodeModelSmall;

// By Isa. They are added to the plainest CPU, so the host's name decides only the tuning: a name that a
// virtual machine makes up cannot bring in instructions, nor make LLVM abort for a lack of 64-bit ones.
constexpr std::array features{"", "+avx2,+fma,+f16c",
                              "+avx2,+fma,+f16c,+avx512f,+avx512bw,+avx512dq,+avx512vl,+evex512"};

std::string take_message(char* text) {
  const Owned<char*> owned(text, LLVMDisposeMessage);
  return text != nullptr ? text : "";
}

// LLVM would abort the process. No destructor of its own runs as this passes, so that compilation's memory
// leaks. The handler is for this library's copy of LLVM alone.
struct GaveUp {
  std::string reason;
};

LLVMTargetRef x86_target() {
  static const auto target = [] {
    LLVMInstallFatalErrorHandler(
        [](const char* reason) { throw GaveUp{std::string(reason, std::strcspn(reason, "\n"))}; });
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
    return LLVMGetTargetFromName("x86-64");
  }();
  return target;
}

void set_attributes(LLVMModuleRef module, Isa isa) {
  LLVMValueRef function = LLVMGetNamedFunction(module, "kernel");
  LLVMAddTargetDependentFunctionAttr(function, "tune-cpu", cpu_name(isa).c_str());
  constexpr std::string_view nounwind = "nounwind";
  const unsigned kind = LLVMGetEnumAttributeKindForName(nounwind.data(), nounwind.size());
  LLVMAddAttributeAtIndex(function, LLVMAttributeFunctionIndex,
                          LLVMCreateEnumAttribute(LLVMGetModuleContext(module), kind, 0));
}

std::string emit(LLVMModuleRef module, Isa isa) {
  // Without a handler LLVM prints its diagnostics, and exits after an error.
  std::string errors;
  const auto note = [](LLVMDiagnosticInfoRef info, void* text) {
    if (LLVMGetDiagInfoSeverity(info) == LLVMDSError)
      *static_cast<std::string*>(text) += take_message(LLVMGetDiagInfoDescription(info));
  };
  LLVMContextSetDiagnosticHandler(LLVMGetModuleContext(module), note, &errors);
  const auto check = [&](LLVMBool failed, char* message) {
    errors += take_message(message);
    if (failed != 0 || !errors.empty())
      fail(Status::runtime_error, "LLVM cannot compile a kernel: {}", errors);
  };

  const Owned<LLVMTargetMachineRef> machine(
      LLVMCreateTargetMachine(x86_target(), triple, base_cpu, features[static_cast<std::size_t>(isa)], level,
                              relocation_mode, code_model),
      LLVMDisposeTargetMachine);
  char* message = nullptr;
  LLVMBool failed = LLVMVerifyModule(module, LLVMReturnStatusAction, &message);
  check(failed, std::exchange(message, nullptr));
  LLVMMemoryBufferRef buffer = nullptr;
  failed = LLVMTargetMachineEmitToMemoryBuffer(machine.get(), module, LLVMObjectFile, &message, &buffer);
  const Owned<LLVMMemoryBufferRef> object(buffer, LLVMDisposeMemoryBuffer);
  check(failed, message);
  return {LLVMGetBufferStart(buffer), LLVMGetBufferSize(buffer)};
}

// LLVM 19 fails to select instructions for a few modules, such as one that widens the lower half of a
// shuffle to 512 bits. Whatever is written for AVX-512 is valid for AVX2 too.
std::string emit_or_retry(LLVMModuleRef module, Isa isa) {
  try {
    return emit(module, isa);
  } catch (const GaveUp& failure) {
    if (isa == Isa::avx512) return emit_or_retry(module, Isa::avx2);
    fail(Status::runtime_error, "LLVM cannot compile a kernel: {}", failure.reason);
  }
}

// Lays the constants and then the code of an ELF object end to end. Only distances between them need filling
// in.
std::shared_ptr<const Code> link(const char* object) {
  const auto read = [object]<class T>(T item, std::size_t table, std::size_t number) {
    std::memcpy(&item, object + table + number * sizeof item, sizeof item);
    return item;
  };
  const Elf64_Ehdr header = read(Elf64_Ehdr{}, 0, 0);
  std::vector<Elf64_Shdr> sections;
  std::vector<std::uint8_t> image;
  std::size_t entry = 0;
  sections.reserve(header.e_shnum);
  for (std::size_t i = 0; i < header.e_shnum; ++i) sections.push_back(read(Elf64_Shdr{}, header.e_shoff, i));
  for (const bool is_code : {false, true}) {
    for (Elf64_Shdr& section : sections) {
      if ((section.sh_flags & SHF_ALLOC) == 0 || ((section.sh_flags & SHF_EXECINSTR) != 0) != is_code)
        continue;
      image.resize(
          round_up(std::ssize(image), std::max<int64_t>(section.sh_addralign, is_code ? cache_line : 1)));
      entry = section.sh_addr = image.size();
      image.insert(image.end(), object + section.sh_offset, object + section.sh_offset + section.sh_size);
    }
  }
  for (const Elf64_Shdr& section : sections) {
    for (std::size_t i = 0; section.sh_type == SHT_RELA && i < section.sh_size / sizeof(Elf64_Rela); ++i) {
      const Elf64_Rela relocation = read(Elf64_Rela{}, section.sh_offset, i);
      const Elf64_Shdr& symbols = sections[section.sh_link];
      const Elf64_Sym symbol = read(Elf64_Sym{}, symbols.sh_offset, ELF64_R_SYM(relocation.r_info));
      if (symbol.st_shndx == SHN_UNDEF || ELF64_R_TYPE(relocation.r_info) != R_X86_64_PC32) {
        fail(Status::runtime_error, "LLVM made a kernel that needs the symbol '{}'",
             object + sections[symbols.sh_link].sh_offset + symbol.st_name);
      }
      const std::size_t place = sections[section.sh_info].sh_addr + relocation.r_offset;
      const auto distance = static_cast<std::uint32_t>(sections[symbol.st_shndx].sh_addr + symbol.st_value +
                                                       relocation.r_addend - place);
      std::memcpy(&image[place], &distance, sizeof distance);
    }
  }
  return std::make_shared<const Code>(image, entry);
}

}  // namespace

std::string obstacle() { return executable_memory_denial(); }

// LLVM names a CPU that it does not know after one that it does, or "generic".
std::string cpu_name(Isa isa) {
  if (isa != cpu_info().isa) return isa == Isa::baseline ? "x86-64" : "x86-64-v3";
  const ForkGuard guard;
  static const char* const host = LLVMGetHostCPUName();
  return host;
}

std::string text_of(LLVMModuleRef module, Isa isa) {
  LLVMSetTarget(module, triple);
  set_attributes(module, isa);
  return take_message(LLVMPrintModuleToString(module));
}

std::string disassemble(std::span<const std::uint8_t> instructions) {
  const ForkGuard guard;
  x86_target();
  [[maybe_unused]] static const bool is_ready = (LLVMInitializeX86Disassembler(), true);
  const Owned<LLVMDisasmContextRef> context(LLVMCreateDisasm(triple, nullptr, 0, nullptr, nullptr),
                                            LLVMDisasmDispose);
  // The other variant is Intel's syntax. It replaces the printer, so it has to come first.
  LLVMSetDisasmOptions(context.get(), LLVMDisassembler_Option_AsmPrinterVariant);
  LLVMSetDisasmOptions(context.get(), LLVMDisassembler_Option_PrintImmHex);
  std::string text;
  for (std::size_t at = 0, size = 0; at < instructions.size(); at += size) {
    std::array<char, 256> line{};
    size = LLVMDisasmInstruction(context.get(), const_cast<std::uint8_t*>(&instructions[at]),
                                 instructions.size() - at, at, line.data(), line.size());
    if (size == 0)
      fail(Status::runtime_error, "LLVM cannot read the instruction at offset {:#x} of a kernel", at);
    text += fmt::format("{:6x}:{}", at, line.data());
    // The printer gives a jump as its distance from the next instruction.
    if (const std::string_view words = line.data(); words.starts_with("\tj")) {
      const long long distance = std::strtoll(&line[words.rfind('\t')], nullptr, 16);
      text += fmt::format("\t# to {:x}", static_cast<long long>(at + size) + distance);
    }
    text += '\n';
  }
  return text;
}

std::shared_ptr<const Code> compile(LLVMModuleRef module, Isa isa, Objects objects) {
  LLVMSetTarget(module, triple);
  set_attributes(module, isa);
  // The key has the module's text rather than the specification, of which another build may make other code.
  const auto key = [&] {
    return fmt::format("LLVM {} {} {} {} {} {}\n{}", LLVM_VERSION_STRING, base_cpu,
                       features[static_cast<std::size_t>(isa)], static_cast<int>(level),
                       static_cast<int>(relocation_mode), static_cast<int>(code_model),
                       take_message(LLVMPrintModuleToString(module)));
  };
  return link(objects(key, [&] { return emit_or_retry(module, isa); }).data());
}

}  // namespace primjit::detail::llvm
