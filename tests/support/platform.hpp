#pragma once

#include <primjit/engine.hpp>
#include <primjit/settings.hpp>

#include <string>
#include <vector>

// The tests of primitives are linked into two programs, one for the CPU and one for a GPU. Each defines
// these.
namespace primjit::test {

Engine tested_engine();
// A test runs once for each, under its name. A GPU has one run.
std::vector<Isa> tested_isas(std::vector<Isa> of_the_cpu);
std::string name_of_run(Isa isa);

}  // namespace primjit::test
