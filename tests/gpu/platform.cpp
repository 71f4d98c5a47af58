#include "tests/support/platform.hpp"

#include "tests/support/fixtures.hpp"

namespace primjit::test {

Engine tested_engine() { return Engine::gpu(static_cast<int>(setting("PRIMJIT_TEST_GPU", 0))); }
std::vector<Isa> tested_isas(std::vector<Isa> of_the_cpu) {
  of_the_cpu = {Isa::baseline};
  return of_the_cpu;
}
std::string name_of_run(Isa /*isa*/) { return "gpu"; }

}  // namespace primjit::test
