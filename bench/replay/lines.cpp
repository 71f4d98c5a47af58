#include "bench/replay/lines.hpp"

#include "bench/problem/text.hpp"
#include "bench/replay/record.hpp"

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <system_error>

namespace primjit::bench {
namespace {

constexpr std::size_t block_bytes = std::size_t{64} << 10;

/// How much of an unfinished line may go, without cutting a marker or a record of up to a block.
std::size_t finished_part(std::string_view line) {
  if (line.size() < 2 * block_bytes) return 0;
  const std::size_t from = line.size() - block_bytes;
  return from + std::min(find_marker(line.substr(from)), block_bytes - 32);
}

}  // namespace

void for_each_line(const std::string& path,
                   const std::function<void(std::string_view, std::int64_t)>& visit) {
  if (std::error_code ignored; std::filesystem::is_directory(path, ignored))
    throw InputError(path, "it is a folder; expected a log");
  std::ifstream file(path == "-" ? "/dev/stdin" : path, std::ios::binary);
  std::string block(block_bytes, '\0');
  std::string line;
  std::int64_t number = 1;
  char previous = 0;
  for (bool is_first = true; file; is_first = false) {
    file.read(block.data(), block_bytes);
    const std::string_view text(block.data(), static_cast<std::size_t>(file.gcount()));
    if (is_first && 4 * std::ranges::count(text, '\0') > std::ssize(text))
      throw InputError(path, "it is binary or UTF-16; expected UTF-8 text");
    for (const char c : text) {
      const bool follows_return = std::exchange(previous, c) == '\r';
      if (c != '\r' && c != '\n') {
        line += c == '\t' ? ' ' : c;
      } else if (c == '\r' || !follows_return) {
        visit(line, number++);
        line.clear();
      }
    }
    if (const std::size_t size = finished_part(line); size > 0) {
      visit(std::string_view(line).substr(0, size), number);
      line.erase(0, size);
    }
  }
  if (!file.eof()) throw InputError(path, "cannot read it: " + std::generic_category().message(errno));
  visit(line, number);
}

}  // namespace primjit::bench
