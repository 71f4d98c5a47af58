#pragma once

#include "bench/problem/problem.hpp"

#include <primjit/engine.hpp>

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

namespace primjit::bench {

/// One kernel of one implementation. The numbers are those of unstable::KernelDump.
struct KernelRow {
  const Problem* problem = nullptr;
  std::string impl = {};
  std::string file = {};  ///< In the folder, without its extension.
  int registers = 0;
  int spill_bytes = 0;
  int stack_bytes = 0;
  int shared_bytes = 0;
  int threads = 0;
  std::int64_t blocks = 0;
};

struct Dump {
  std::vector<KernelRow> rows = {};
  std::size_t failures = 0;  ///< Problems that could not be compiled.
};

/// Writes the source, the PTX and the compiler's log of every kernel into the folder, which it creates.
Dump dump_problems(std::span<const Problem> problems, const Engine& engine, const std::string& impl,
                   const std::filesystem::path& folder);

}  // namespace primjit::bench
