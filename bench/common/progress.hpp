#pragma once

#include <string_view>

namespace primjit::bench {

/// Replaces the status line on standard error, if that is a terminal. An empty text clears it.
void show_progress(std::string_view text);

/// A line on standard error, which no status line disturbs.
void print_note(std::string_view text);

}  // namespace primjit::bench
