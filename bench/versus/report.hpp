#pragma once

#include "bench/versus/suite.hpp"

#include <span>
#include <string>

namespace primjit::bench {

/// The lines for a case that has just run, with the headings that differ from those of the case before.
class CaseLines {
 public:
  std::string describe(const Group& group, const Case& each);

 private:
  const Group* group_ = nullptr;
  std::string heading_;
};

/// Each group's figures beside their targets.
std::string summarize(std::span<const Group> groups);

}  // namespace primjit::bench
