#pragma once

#include "bench/report/results.hpp"

#include <primjit/engine.hpp>

#include <string>
#include <string_view>

namespace primjit::bench {

/// One HTML page that loads nothing else: totals, a roofline plot, bars for each problem's candidates, a
/// sortable table, and what did not run.
std::string page_of(std::string_view subcommand, const Results& results, const Engine& engine);

}  // namespace primjit::bench
