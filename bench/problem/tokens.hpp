#pragma once

#include <cstddef>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace primjit::bench {

// A batch file counts towards these each time that it is included.
inline constexpr std::size_t max_batch_bytes = std::size_t{16} << 20;
inline constexpr std::size_t max_batch_files = 10'000;
inline constexpr std::size_t max_batch_depth = 32;
inline constexpr std::size_t max_tokens = 1'000'000;
inline constexpr std::size_t max_token_bytes = 4096;

/// One word of the input.
struct Token {
  std::string text = {};
  std::shared_ptr<const std::string> file = {};  ///< Null on the command line.
  int line = 0;
};

/// "file:line", or "command line".
std::string place_of(const Token& token);
/// What stands before the first '=', and what stands after it.
std::string_view key_of(const Token& token);
std::string_view value_of(const Token& token);

/// The words of a command line, with each --batch=FILE replaced by the file's. `files` gets the paths of
/// those. Throws InputError.
std::vector<Token> read_tokens(const std::vector<std::string>& arguments,
                               std::set<std::string>* files = nullptr);

}  // namespace primjit::bench
