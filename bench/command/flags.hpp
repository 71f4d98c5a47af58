#pragma once

#include "bench/command/formats.hpp"
#include "bench/problem/tokens.hpp"

#include <primjit/engine.hpp>

#include <CLI/CLI.hpp>

#include <string>
#include <vector>

namespace primjit::bench {

/// The command's own flags, as opposed to the options of problems.
struct Flags {
  std::string impl = {};
  bool check = false;
  int threads = 0;
  std::string engine = {};
  std::string arch = {};
  std::string format = "table";
  std::string output = {};
};

void add_bench_flags(CLI::App& app, Flags& flags);
void add_dump_flags(CLI::App& app, Flags& flags);

/// Applies and removes the flags where a batch file holds them, unless the command line has them too.
/// Those of the other subcommand are taken as well, so that one file serves both.
void take_flags(const CLI::App& command_line, std::vector<Token>& tokens, Flags& flags);

Style style_of(const Flags& flags);
/// By default the CPU. Throws Error if there is no such device.
Engine bench_engine(const Flags& flags);
/// The architecture's stand-in, or else a device.
Engine dump_engine(const Flags& flags);

}  // namespace primjit::bench
