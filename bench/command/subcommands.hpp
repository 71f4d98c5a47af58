#pragma once

#include "bench/command/flags.hpp"

#include <string>
#include <vector>

namespace primjit::bench {

/// Reads the environment, and returns the path in PRIMJIT_TUNING_FILE, or none. Throws InputError for a bad
/// value, and if that file is missing or damaged.
std::string load_settings();

// Each takes its parsed command line and returns the exit status.
int run_bench(const CLI::App& subcommand, Flags& flags);
int run_explain(const CLI::App& subcommand, Flags& flags);
int run_tune(const CLI::App& subcommand, Flags& flags);
int run_replay(const std::vector<std::string>& logs, const Flags& flags);
int run_dump(const CLI::App& subcommand, Flags& flags);

}  // namespace primjit::bench
