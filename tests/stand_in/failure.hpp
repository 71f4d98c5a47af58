#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string>
#include <utility>

namespace stand_in {

// CUresult.
enum class Status : int {
  success = 0,
  invalid_value = 1,
  out_of_memory = 2,
  not_initialized = 3,
  no_device = 100,
  invalid_device = 101,
  invalid_image = 200,
  invalid_context = 201,
  no_binary_for_gpu = 209,
  invalid_ptx = 218,
  invalid_handle = 400,
  illegal_state = 401,
  not_found = 500,
  not_ready = 600,
  illegal_address = 700,
  launch_out_of_resources = 701,
  launch_timeout = 702,
  illegal_instruction = 715,
  misaligned_address = 716,
  invalid_address_space = 717,
  launch_failed = 719,
  not_supported = 801,
  capture_unsupported = 900,
  capture_invalidated = 901,
  capture_implicit = 906,
  captured_event = 907,
  capture_wrong_thread = 908,
  unknown = 999,
};

// Unwinds to the driver's entry point, which returns the status and keeps the text.
struct Failure : std::runtime_error {
  Failure(Status code, const std::string& text) : std::runtime_error(text), status(code) {}
  Status status;
};

template <class... Args>
[[noreturn, gnu::cold, gnu::noinline]] void fail(Status status, fmt::format_string<Args...> format,
                                                 Args&&... args) {
  throw Failure(status, fmt::format(format, std::forward<Args>(args)...));
}

inline void require(bool condition, const char* otherwise, Status status = Status::invalid_value) {
  if (!condition) fail(status, "{}", otherwise);
}

}  // namespace stand_in
