#pragma once

#include <primjit/types.hpp>

#include <cstdint>

// Single elements of any type, for the interpreter.
namespace primjit::detail {

// Holds a value of every type exactly.
using Scalar = long double;

// The nearest value of `type`, ties to even. Integers saturate, and they and boolean take NaN as 0.
Scalar convert(Scalar x, DataType type);

// `offset` counts elements. The buffer needs no alignment.
Scalar read_element(const void* buffer, std::int64_t offset, DataType type);
void write_element(void* buffer, std::int64_t offset, DataType type, Scalar value);

}  // namespace primjit::detail
