#include "bindings/c/boundary.hpp"

#include <array>
#include <cstdio>
#include <new>

namespace primjit::c {
namespace {

// Plain bytes, which need neither memory to report the lack of it nor a destructor at thread exit.
constinit thread_local std::array<char, 2048> last_error{};

}  // namespace

static_assert(primjit_invalid_arguments == static_cast<int>(Status::invalid_argument));
static_assert(primjit_runtime_error == static_cast<int>(Status::runtime_error));

primjit_status_t record_exception(const char* function) noexcept {
  const auto record = [function](Status status, const char* message) {
    std::snprintf(last_error.data(), last_error.size(), "%s: %s", function, message);
    return static_cast<primjit_status_t>(status);
  };
  try {
    throw;
  } catch (const Error& error) {
    return record(error.status(), error.what());
  } catch (const std::bad_alloc&) {
    return record(Status::out_of_memory, "out of memory");
  } catch (const std::exception& error) {
    return record(Status::runtime_error, error.what());
  } catch (...) {
    return record(Status::runtime_error, "an exception of unknown type");
  }
}

void throw_null(std::string_view name) { invalid("{} is null, expected a valid pointer", name); }

std::size_t checked_count(int value, std::size_t most, std::string_view name) {
  if (value < 0 || std::cmp_greater(value, most)) invalid("{} is {}, expected 0 to {}", name, value, most);
  return static_cast<std::size_t>(value);
}

std::size_t checked_index(int index, std::size_t count) {
  if (count == 0) invalid("index is {}, but the list is empty", index);
  return checked_count(index, count - 1, "index");
}

void write_text(std::string_view text, char* buffer, std::size_t size, std::size_t* length) {
  if (size > 0) buffer[text.copy(non_null(buffer, "buffer"), size - 1)] = '\0';
  if (length != nullptr) *length = text.size();
}

}  // namespace primjit::c

const char* primjit_last_error() { return primjit::c::last_error.data(); }
