#pragma once

#include <fmt/format.h>
#include <oneapi/dnnl/dnnl_types.h>

#include <primjit/error.hpp>
#include <string_view>
#include <utility>

// Inside, errors are exceptions. Each function of the API turns them into a status.
namespace primjit::dnnl {

template <class... Args> [[noreturn]] void invalid(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(Status::invalid_argument, fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args> [[noreturn]] void unimplemented(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(Status::unimplemented, fmt::format(format, std::forward<Args>(args)...));
}

template <class T> T& required(T* pointer, std::string_view name) {
  if (pointer == nullptr) invalid("{} is null", name);
  return *pointer;
}

// For a result that the caller may not want.
template <class T, class Value> void give(T* result, const Value& value) {
  if (result != nullptr) *result = value;
}

// Returns the status, and under ONEDNN_VERBOSE or PRIMJIT_VERBOSE writes the reason to standard error.
dnnl_status_t refused(const char* function, dnnl_status_t status, const char* reason) noexcept;
// The same for the exception that is being handled.
dnnl_status_t refused(const char* function) noexcept;

template <class Body>
dnnl_status_t guarded(const Body& body, const char* function = __builtin_FUNCTION()) noexcept {
  try {
    body();
    return dnnl_success;
  } catch (...) {
    return refused(function);
  }
}

// Gives the caller a new object with the value that `make` returns.
template <class T, class Make>
dnnl_status_t created(T** result, const Make& make, const char* function = __builtin_FUNCTION()) noexcept {
  return guarded(
      [&] {
        T*& place = required(result, "the place for the result");
        place = new T(make());  // NOLINT(bugprone-unhandled-exception-at-new): `guarded` handles it.
      },
      function);
}

template <class T> dnnl_status_t destroyed(T* object) noexcept {
  delete object;
  return dnnl_success;
}

}  // namespace primjit::dnnl
