#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace primjit::bench {

/// Calls visit(line, number) for each line of a file, or of standard input if the path is "-". Lines end in
/// LF, CRLF or CR. Memory is bounded, so one of over 128 KiB comes in pieces, which are cut before a log's
/// marker if possible. Throws InputError.
void for_each_line(const std::string& path, const std::function<void(std::string_view, std::int64_t)>& visit);

}  // namespace primjit::bench
