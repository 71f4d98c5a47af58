#pragma once

#include "measure/timing.hpp"

#include <cstddef>
#include <string>
#include <vector>

namespace primjit::bench {

using measure::format_seconds;
using Cells = std::vector<std::string>;

/// Lines of aligned columns. The first `text_columns` are flush left, the others flush right.
/// A row of one cell is a heading, which runs across the columns.
std::string format_table(const std::vector<Cells>& rows, std::size_t text_columns);

}  // namespace primjit::bench
