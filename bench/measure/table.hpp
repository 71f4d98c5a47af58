#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace primjit::bench {

using Cells = std::vector<std::string>;

/// Lines of aligned columns. The first `text_columns` are flush left, the others flush right.
/// A row of one cell is a heading, which runs across the columns.
std::string format_table(const std::vector<Cells>& rows, std::size_t text_columns);

/// "540.2 us", in the unit that suits.
std::string format_seconds(double seconds);

}  // namespace primjit::bench
