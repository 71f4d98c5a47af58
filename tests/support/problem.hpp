#pragma once

#include <primjit/primjit.hpp>

#include <map>
#include <string>

#include "tests/support/elements.hpp"

namespace primjit::test {

using Inputs = std::map<Arg, Values>;

enum class Data {
  exact,  // Multiples of 1/16, whose products add up without rounding: one wrong term shows.
  full,   // All bits of the type in use: lost precision shows.
};

struct Problem {
  Operation operation = {};
  Attributes attributes = {};
  Data data = Data::exact;
  // Values to use in place of generated ones. Those of dst are what it holds beforehand.
  Inputs values = {};
  // The least precision in which post-ops and the store mode may be computed; `undef` for exactly.
  DataType arithmetic = f32;
  int threads = 3;
};

// The descriptor of each argument, as the problem states it.
std::map<Arg, MemoryDesc> declared_args(const Problem& problem);
// Values for every input, and for dst if the problem reads it. They depend on the problem alone.
Inputs make_inputs(const Problem& problem);
// The multiply-adds, or for a reorder the elements.
std::int64_t work_of(const Problem& problem);

// All of the problem, and the command that repeats it if its syntax can say it.
std::string to_string(const Problem& problem);

}  // namespace primjit::test
