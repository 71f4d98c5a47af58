#include "bench/problem/problem.hpp"

#include <primjit/error.hpp>

namespace primjit::bench {

const Request& request_of(const Problem& problem) {
  if (!problem.request)
    throw Error(Status::unimplemented, "primjit does not have " + problem.lacking + " yet");
  return *problem.request;
}

std::string label_of(const Problem& problem) {
  return problem.name.empty() ? problem.shape : problem.name + ' ' + problem.shape;
}

}  // namespace primjit::bench
