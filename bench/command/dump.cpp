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

}  // namespace

Dump dump_problems(std::span<const Problem> problems, const Engine& engine, const std::string& impl,
                   const std::filesystem::path& folder) {
  create_folder(folder);
  Dump dump;
  dump.failures = count_failures(problems, [&](const Problem& problem, std::size_t position) {
    for (const PrimitiveDesc& desc : chosen_candidates(describe(request_of(problem), engine), impl)) {
      const std::string& name = desc.impl_info_str();
      show_progress(fmt::format("[{}/{}] {} {}", position, problems.size(), label_of(problem), name));
      int launch = 0;
      for (const unstable::KernelDump& kernel : unstable::dump_kernels(desc)) {
        const std::string file =
            fmt::format("{:03}-{}-{}-{}", position,
                        plain(problem.name.empty() ? problem.shape : problem.name), plain(name), ++launch);
        Output(folder / (file + ".cu")).write(kernel.source);
        Output(folder / (file + ".ptx")).write(kernel.ptx);
        Output(folder / (file + ".log")).write(kernel.log);
        dump.rows.push_back({&problem, name, file, kernel.registers, kernel.spill_bytes, kernel.stack_bytes,
                             kernel.shared_bytes, kernel.threads, kernel.blocks});
      }
    }
    return true;
  });
  return dump;
}

}  // namespace primjit::bench
