#pragma once

#include "bench/problem/problem.hpp"

#include <primjit/unstable.hpp>

#include <span>
#include <string>
#include <vector>

namespace primjit::bench {

struct Explained {
  const Problem* problem = nullptr;
  std::string text = {};
  unstable::Explanation parts = {};
};

/// Those that can run; the others are reported. The text marks the candidate that `impl` names.
std::vector<Explained> explain_problems(std::span<const Problem> problems, const Engine& engine,
                                        const std::string& impl);

}  // namespace primjit::bench
