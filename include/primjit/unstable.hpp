#pragma once

// What the primjit command needs beyond the API. It may change in any release.

#include <primjit/primitive.hpp>

#include <cstdint>
#include <span>
#include <string>

namespace primjit::unstable {

struct CheckReport {
  std::int64_t compared = 0;
  std::int64_t wrong = 0;
  std::string first_wrong = {};  ///< Its index, value and the range expected.
};

/// Executes the primitive once and compares its outputs with the interpreter's: all of them on a
/// small problem, and on a large one the borders and a seeded sample of the rest.
PRIMJIT_API CheckReport execute_and_check(const Primitive& primitive, const Stream& stream,
                                          std::span<const Argument> args);

}  // namespace primjit::unstable
