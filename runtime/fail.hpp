#pragma once

#include <fmt/format.h>
#include <primjit/error.hpp>

#include <utility>

namespace primjit::detail {

template <class... Args>
[[noreturn]] void fail(Status status, fmt::format_string<Args...> format, Args&&... args) {
  throw Error(status, fmt::format(format, std::forward<Args>(args)...));
}

// The caller's mistake. Name the argument, its value and what was expected.
template <class... Args> [[noreturn]] void invalid(fmt::format_string<Args...> format, Args&&... args) {
  fail(Status::invalid_argument, format, std::forward<Args>(args)...);
}

// Calls act(), and puts the formatted text before the message of any Error that it throws.
template <class Act, class... Args>
auto in_context(const Act& act, fmt::format_string<const Args&...> format, const Args&... args) {
  try {
    return act();
  } catch (const Error& error) {
    fail(error.status(), "{}: {}", fmt::format(format, args...), error.what());
  }
}

}  // namespace primjit::detail
