#include "bench/command/dump.hpp"

#include "bench/command/candidates.hpp"
#include "bench/command/output.hpp"
#include "bench/common/progress.hpp"
#include "measure/arguments.hpp"

#include <primjit/unstable.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

namespace primjit::bench {
namespace {

/// Letters, digits and underscores, so that a name can neither leave the folder nor be too long for a file.
std::string plain(std::string_view text) {
  std::string name(text.substr(0, 64));
  std::ranges::replace_if(name, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  return name;
}

struct Files {
  void write(const std::string& name, std::string_view text) const {
    if (text.empty()) return;
    if (!folder.empty()) return Output(folder / name).write(text);
    Output().write(fmt::format("==> {} <==\n{}\n", name, text));
  }

  std::filesystem::path folder;
};

/// `row.file` is how the files' names start.
void dump_for_cpu(const PrimitiveDesc& desc, const KernelRow& row, const Files& files,
                  std::vector<KernelRow>& rows) {
  for (const unstable::CodeDump& kernel : unstable::dump_code(desc)) {
    const std::string file = fmt::format("{}-{}", row.file, kernel.name);
    files.write(file + ".ll", kernel.llvm_ir);
    files.write(file + ".s", kernel.assembly);
    if (kernel.assembly.empty()) {
      print_note(
          "this build has no LLVM to disassemble with; --output=DIR gets the machine code as .bin files");
      if (!files.folder.empty()) files.write(file + ".bin", kernel.instructions);
    }
    rows.push_back({row.problem, row.impl, file, {{"code_bytes", std::ssize(kernel.instructions)}}});
  }
}

void dump_for_gpu(const PrimitiveDesc& desc, const KernelRow& row, const Files& files,
                  std::vector<KernelRow>& rows) {
  int launch = 0;
  for (const unstable::KernelDump& kernel : unstable::dump_kernels(desc)) {
    const std::string file = fmt::format("{}-{}", row.file, ++launch);
    files.write(file + ".cu", kernel.source);
    files.write(file + ".ptx", kernel.ptx);
    files.write(file + ".log", kernel.log);
    rows.push_back({row.problem,
                    row.impl,
                    file,
                    {{"registers", kernel.registers},
                     {"spill_bytes", kernel.spill_bytes},
                     {"stack_bytes", kernel.stack_bytes},
                     {"shared_bytes", kernel.shared_bytes},
                     {"threads", kernel.threads},
                     {"blocks", kernel.blocks}}});
  }
}

}  // namespace

Dump dump_problems(std::span<const Problem> problems, const Engine& engine, const std::string& impl,
                   const std::filesystem::path& folder) {
  create_folder(folder, "--output");
  const Files files{folder};
  Dump dump;
  const auto dump_problem = [&](const Problem& problem, std::size_t position) {
    const std::vector<PrimitiveDesc> candidates =
        chosen_candidates(describe(request_of(problem), engine), impl);
    const std::string stem =
        fmt::format("{:03}-{}", position, plain(problem.name.empty() ? problem.shape : problem.name));
    files.write(stem + ".plan", unstable::dump_plan(candidates[0]));
    for (const PrimitiveDesc& desc : candidates) {
      const KernelRow row{&problem, desc.impl_info_str(), stem + '-' + plain(desc.impl_info_str())};
      (engine.kind() == Engine::Kind::cpu ? dump_for_cpu : dump_for_gpu)(desc, row, files, dump.rows);
    }
  };
  dump.failures = failures_of(problems, dump_problem).size();
  return dump;
}

}  // namespace primjit::bench
