#pragma once

#include "bench/command/dump.hpp"
#include "bench/command/explain.hpp"
#include "bench/report/results.hpp"

#include <span>
#include <string>

namespace primjit::bench {

enum class Style { table, csv, json };

std::string as_table(const Results& results);
std::string as_table(std::span<const KernelRow> rows);
std::string as_table(std::span<const Explained> problems);

std::string formatted(const Results& results, Style style);
std::string formatted(std::span<const KernelRow> rows, Style style);
std::string formatted(std::span<const Explained> problems, Style style);

}  // namespace primjit::bench
