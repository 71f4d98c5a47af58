#pragma once

#include "bench/command/formats.hpp"
#include "bench/problem/tokens.hpp"

#include <primjit/engine.hpp>

#include <CLI/CLI.hpp>

#include <set>
#include <string>
#include <string_view>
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
  std::string report = {};
  std::string emit_batch = {};
};

/// Gives a subcommand those that `names` lists, like "--impl --check".
void add_flags(CLI::App& app, Flags& flags, std::string_view names);

/// Applies and removes the flags where a batch file holds them, unless the command line has them too.
/// Those of other subcommands are only removed, so that one file serves all.
void take_flags(const CLI::App& command_line, std::vector<Token>& tokens, Flags& flags);

Style style_of(const Flags& flags);
/// The architecture's stand-in, a device, or by default the CPU. Throws Error if there is no such device.
Engine engine_of(const Flags& flags);

/// Throws InputError if two of the files that the run reads or writes are the same, unless both are read.
void require_separate_files(const Flags& flags, const std::set<std::string>& inputs);

}  // namespace primjit::bench
