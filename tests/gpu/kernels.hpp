#pragma once

#include <set>

#include "tests/support/fixtures.hpp"
#include "tests/support/shapes.hpp"

namespace primjit::test {

class KernelTest : public IsaTest {
 protected:
  // Checks every candidate, among which must be one that starts with each of the `wanted`, as "mma:64x64"
  // would after its back end and without its architecture. Those that the device cannot have are not asked
  // for.
  void check_with(const Problem& problem, std::initializer_list<std::string_view> wanted) const {
    check(problem);
    const int version = gpu_info(engine.index()).compute_capability;
    std::set<std::string> names;
    for (const PrimitiveDesc& desc : candidates(describe(problem))) {
      std::string name = desc.impl_info_str().substr(std::string_view("nvptx:").size());
      const std::size_t target = name.find(":sm_");
      names.insert(name.erase(target, name.find(':', target + 1) - target));
    }
    for (const std::string_view start : wanted) {
      if ((start.starts_with("wgmma") && version != 90) || (start.starts_with("mma") && version < 80))
        continue;
      const auto found = names.lower_bound(std::string(start));
      EXPECT_TRUE(found != names.end() && found->starts_with(start))
          << start << " is not among " << testing::PrintToString(names);
    }
  }
};

}  // namespace primjit::test
