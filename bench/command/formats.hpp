#pragma once

#include "bench/command/dump.hpp"
#include "bench/command/run.hpp"

#include <span>
#include <string>

namespace primjit::bench {

enum class Style { table, csv, json };

std::string rows_as_table(std::span<const Row> rows);
std::string rows_as_table(std::span<const KernelRow> rows);

std::string format_rows(std::span<const Row> rows, Style style);
std::string format_rows(std::span<const KernelRow> rows, Style style);

}  // namespace primjit::bench
