#pragma once

#include <primjit/export.h>

#include <stdexcept>
#include <string>

namespace primjit {

enum class Status {
  success,
  invalid_argument,  ///< The request is wrong in itself.
  unimplemented,     ///< The request is valid, but this build or machine cannot run it.
  out_of_memory,
  runtime_error,  ///< The operating system or a device failed.
};

/// What the library throws, apart from std::bad_alloc for its own small objects. The message names
/// the argument, its value and what was expected.
class PRIMJIT_API Error : public std::runtime_error {
 public:
  Error(Status status, const std::string& message) : std::runtime_error(message), status_(status) {}
  Status status() const noexcept { return status_; }

 private:
  Status status_;
};

}  // namespace primjit
