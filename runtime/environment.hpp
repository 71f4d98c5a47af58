#pragma once

#include <primjit/settings.hpp>

#include <cstddef>
#include <optional>
#include <string>

// Each reads the environment now, takes an empty variable as unset, and throws an Error that names
// the variable when its value does not parse.
namespace primjit::detail {

// PRIMJIT_CACHE_BYTES, or the default.
std::size_t cache_capacity_from_environment();

// PRIMJIT_CACHE_DIR, or the empty string.
std::string cache_directory_from_environment();

// PRIMJIT_TUNING_FILE, or the empty string.
std::string tuning_file_from_environment();

// A variable that is 0 or 1; false if it is unset.
bool switch_from_environment(const char* name);

// PRIMJIT_NUM_THREADS, else the first number of OMP_NUM_THREADS.
std::optional<int> num_threads_from_environment();

// PRIMJIT_MAX_CPU_ISA.
std::optional<Isa> max_cpu_isa_from_environment();

}  // namespace primjit::detail
