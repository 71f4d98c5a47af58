#include "bench/command/explain.hpp"

#include "bench/command/candidates.hpp"
#include "measure/arguments.hpp"

namespace primjit::bench {

std::vector<Explained> explain_problems(std::span<const Problem> problems, const Engine& engine,
                                        const std::string& impl) {
  std::vector<Explained> explained;
  failures_of(problems, [&](const Problem& problem, std::size_t /*position*/) {
    const PrimitiveDesc desc = chosen_candidates(describe(request_of(problem), engine), impl)[0];
    explained.push_back({&problem, desc.explain(), unstable::explanation(desc)});
  });
  return explained;
}

}  // namespace primjit::bench
