#pragma once

#include "runtime/fail.hpp"

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

// For enums that count from 0, with their names in a table in the same order.
namespace primjit::detail {

using Names = std::span<const std::string_view>;

template <class Enum> std::string_view name_of(Enum value, Names names, std::string_view what) {
  const auto index = static_cast<std::size_t>(value);
  if (index >= names.size()) {
    invalid("{} is {}, expected 0 to {} ({})", what, static_cast<int>(value), names.size() - 1,
            fmt::join(names, ", "));
  }
  return names[index];
}

// Where `name` is in `names`. Throws an Error that lists them when it is not there.
std::size_t position_of(std::string_view name, Names names, std::string_view what);

// ASCII only, whatever the locale.
std::string lower_case(std::string_view text);

}  // namespace primjit::detail
