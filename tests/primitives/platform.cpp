#include "tests/support/platform.hpp"

#include "tests/support/fixtures.hpp"

namespace primjit::test {

Engine tested_engine() { return Engine::cpu(); }
std::vector<Isa> tested_isas(std::vector<Isa> of_the_cpu) {
  return setting("PRIMJIT_TEST_BASELINE", 0) != 0 ? std::vector{Isa::baseline} : std::move(of_the_cpu);
}
std::string name_of_run(Isa isa) { return std::string(to_string(isa)); }

}  // namespace primjit::test
