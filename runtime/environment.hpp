#pragma once

#include <cstddef>

namespace primjit::detail {

// PRIMJIT_CACHE_BYTES, or the default. Throws an Error that names the variable.
std::size_t cache_capacity_from_environment();

}  // namespace primjit::detail
