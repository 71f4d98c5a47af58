#pragma once

#include <primjit/types.hpp>

#include <cfenv>
#include <cstdint>

// Single elements of any type, for the interpreter.
namespace primjit::detail {

// Holds a value of every type exactly.
using Scalar = long double;

// Puts this thread in the default floating-point mode while it lives. A Scalar follows the x87 unit's mode,
// which nothing else in the library uses.
class DefaultScalarMode {
 public:
  DefaultScalarMode() {
    std::fegetenv(&callers_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultScalarMode() { std::fesetenv(&callers_); }
  DefaultScalarMode(const DefaultScalarMode&) = delete;
  DefaultScalarMode& operator=(const DefaultScalarMode&) = delete;

 private:
  std::fenv_t callers_{};
};

// The nearest value of `type`, ties to even. Integers saturate, and they and boolean take NaN as 0.
Scalar convert(Scalar x, DataType type);

// `offset` counts elements. The buffer needs no alignment.
Scalar read_element(const void* buffer, std::int64_t offset, DataType type);
void write_element(void* buffer, std::int64_t offset, DataType type, Scalar value);

}  // namespace primjit::detail
