#pragma once

#include "bench/problem/problem.hpp"

#include <primjit/engine.hpp>

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace primjit::bench {

/// One kernel of one implementation.
struct KernelRow {
  const Problem* problem = nullptr;
  std::string impl = {};
  std::string file = {};                                           ///< In the folder, without its extension.
  std::vector<std::pair<const char*, std::int64_t>> figures = {};  ///< The same keys for all of an engine's.
};

struct Dump {
  std::vector<KernelRow> rows = {};
  std::size_t failures = 0;  ///< Problems that could not be compiled.
};

/// Writes each problem's plan and the code of its kernels into the folder, which it creates. Without a folder
/// the texts go to standard output, each under its file's name.
Dump dump_problems(std::span<const Problem> problems, const Engine& engine, const std::string& impl,
                   const std::filesystem::path& folder);

}  // namespace primjit::bench
