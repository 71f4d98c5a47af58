#pragma once

#include <primjit/error.hpp>
#include <primjit/memory_desc.hpp>

#include <fmt/core.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace primjit::bench {

/// Input that cannot be read. The message is "place: cause".
class InputError : public std::runtime_error {
 public:
  InputError(std::string_view place, std::string_view cause)
      : std::runtime_error(fmt::format("{}: {}", place, cause)) {}
  /// For one of the library's that names its place.
  explicit InputError(const Error& error) : std::runtime_error(error.what()) {}
};

/// Throws the cause alone, as the library would; `located` adds the place.
template <class... Args> [[noreturn]] void reject(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(Status::invalid_argument, fmt::format(format, std::forward<Args>(args)...));
}

/// Returns read(), and turns an Error from it into an InputError about `word` at `where`.
template <class Read> auto located(std::string_view where, std::string_view word, const Read& read) {
  try {
    return read();
  } catch (const Error& error) {
    throw InputError(where, fmt::format("'{}': {}", word, error.what()));
  }
}

/// Keeps empty parts, so there is always at least one.
std::vector<std::string_view> split(std::string_view text, char separator);
/// Splits at each '+' but that of an exponent, as in 1e+3.
std::vector<std::string_view> split_chain(std::string_view text);
std::string lower_case(std::string_view text);
/// Whether `word` is one of the space-separated `words`.
bool is_among(std::string_view word, std::string_view words);

/// The position of `word`, in any letter case, among the space-separated `choices`. A choice may have
/// several spellings, the usual one first: "false|0 true|1".
std::optional<std::size_t> find_choice(std::string_view word, std::string_view choices);
std::size_t parse_choice(std::string_view word, std::string_view choices);
std::string_view choice_name(std::size_t position, std::string_view choices);
std::int64_t parse_integer(std::string_view text, std::int64_t lowest, std::int64_t highest);
float parse_float(std::string_view text);
/// "1x64x56x56"
Dims parse_dims(std::string_view text);
/// As the constructor, but benchdnn also lets abx and axb describe a vector.
MemoryDesc tagged_desc(const Dims& dims, DataType type, std::string_view tag);

}  // namespace primjit::bench
