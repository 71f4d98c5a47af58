#pragma once

#include "bench/command/run.hpp"

#include <span>
#include <string>

namespace primjit::bench {

std::string rows_as_table(std::span<const Row> rows);
std::string rows_as_csv(std::span<const Row> rows);
std::string rows_as_json(std::span<const Row> rows);

}  // namespace primjit::bench
