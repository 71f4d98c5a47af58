#pragma once

#include "bench/versus/contender.hpp"

#include <cstddef>

namespace primjit::bench {

/// Four times the last-level cache: what is read in turn from so many bytes comes from the memory.
std::size_t cold_bytes();

/// The contender's work, with each call on the next of copies of its weights that total cold_bytes.
Work with_cold_weights(const Contender& contender);

}  // namespace primjit::bench
