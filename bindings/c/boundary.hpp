#pragma once

#include <fmt/format.h>
#include <primjit/primjit.h>
#include <primjit/error.hpp>

#include <cstddef>
#include <string_view>
#include <utility>

// What every function does on its way in and out: checks of pointers, and exceptions to statuses.
namespace primjit::c {

template <class... Args> [[noreturn]] void invalid(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(Status::invalid_argument, fmt::format(format, std::forward<Args>(args)...));
}

// Keeps the message of the exception being handled as this thread's last error.
primjit_status_t record_exception(const char* function) noexcept;

template <class Body> primjit_status_t guarded(const char* function, const Body& body) noexcept {
  try {
    body();
    return primjit_success;
  } catch (...) {
    return record_exception(function);
  }
}

// Puts the argument's name before the message of an Error from `body`.
template <class Body> auto naming(std::string_view name, const Body& body, std::string_view joint = ": ") {
  try {
    return body();
  } catch (const Error& error) {
    throw Error(error.status(), fmt::format("{}{}{}", name, joint, error.what()));
  }
}

// The same for a struct, whose errors begin with the name of a field.
template <class Body> void within(std::string_view name, const Body& body) { naming(name, body, "."); }

[[noreturn]] void throw_null(std::string_view name);

template <class T> T* non_null(T* pointer, std::string_view name) {
  if (pointer == nullptr) throw_null(name);
  return pointer;
}

template <class T> T& deref(T* pointer, std::string_view name) { return *non_null(pointer, name); }

// The body of a function that makes a handle from what `make` returns.
template <class Handle, class Make>
primjit_status_t create(const char* function, Handle** handle, std::string_view name, const Make& make) {
  return guarded(function, [&] {
    Handle*& result = deref(handle, name);
    result = nullptr;
    result = new Handle{make()};
  });
}

// `value`, which must be from 0 to `most`.
std::size_t checked_count(int value, std::size_t most, std::string_view name);
// `index`, which must be from 0 to below `count`.
std::size_t checked_index(int index, std::size_t count);

// As snprintf does.
void write_text(std::string_view text, char* buffer, std::size_t size, std::size_t* length = nullptr);

}  // namespace primjit::c
