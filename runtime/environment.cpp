#include "runtime/environment.hpp"

#include "runtime/fail.hpp"
#include "runtime/names.hpp"

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <limits>

namespace primjit::detail {
namespace {

constexpr std::size_t default_cache_capacity = std::size_t{64} << 20;

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  const std::size_t first = text.find_first_not_of(blanks);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(blanks) + 1 - first);
}

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? trimmed(value) : std::string_view();
}

// Where the value may be a list, `separators` end the number.
template <class T>
std::optional<T> number_in(const char* name, T low, T high, std::string_view separators = {}) {
  const std::string_view value = variable(name);
  if (value.empty()) return std::nullopt;
  const std::string_view text = trimmed(value.substr(0, value.find_first_of(separators)));
  T number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size() || number < low || number > high) {
    invalid("{} is \"{:.64}\", expected a whole number from {} to {}", name, value, low, high);
  }
  return number;
}

}  // namespace

std::size_t cache_capacity_from_environment() {
  return number_in<std::size_t>("PRIMJIT_CACHE_BYTES", 0, std::numeric_limits<std::size_t>::max())
      .value_or(default_cache_capacity);
}

std::string cache_directory_from_environment() { return std::string(variable("PRIMJIT_CACHE_DIR")); }

std::string tuning_file_from_environment() { return std::string(variable("PRIMJIT_TUNING_FILE")); }

// Users of oneDNN are used to 2 and "all" for more of the same.
bool switch_from_environment(const char* name) {
  const std::string value = lower_case(variable(name));
  if (value.empty() || value == "0" || value == "none") return false;
  if (value == "1" || value == "2" || value == "all") return true;
  invalid("{} is \"{:.64}\", expected 0 or none, or else 1, 2 or all", name, variable(name));
}

std::optional<int> num_threads_from_environment() {
  if (const auto own = number_in("PRIMJIT_NUM_THREADS", 1, max_threads)) return own;
  // Another runtime's variable may ask for more than this library can use.
  const auto shared = number_in("OMP_NUM_THREADS", 1, std::numeric_limits<int>::max(), ",");
  return shared ? std::optional(std::min(*shared, max_threads)) : shared;
}

std::optional<Isa> max_cpu_isa_from_environment() {
  constexpr const char* name = "PRIMJIT_MAX_CPU_ISA";
  const std::string_view value = variable(name);
  if (value.empty()) return std::nullopt;
  try {
    return parse_isa(value);
  } catch (const Error& error) {
    invalid("{}: {}", name, error.what());
  }
}

}  // namespace primjit::detail
