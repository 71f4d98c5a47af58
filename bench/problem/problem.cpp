#include "bench/problem/problem.hpp"

#include <primjit/error.hpp>

namespace primjit::bench {

const Request& request_of(const Problem& problem) {
  if (!problem.request)
    throw Error(Status::unimplemented, "primjit does not have " + problem.lacking + " yet");
  return *problem.request;
}

std::string_view heading_of(const Problem& problem) {
  const std::string_view text = problem.text;
  return text.substr(0, text.find(' ' + problem.shape));
}

std::string label_of(const Problem& problem) {
  constexpr std::size_t longest = 64;
  const std::string shape =
      problem.shape.size() > longest ? problem.shape.substr(0, longest - 3) + "..." : problem.shape;
  return problem.name.empty() ? shape : problem.name + ' ' + shape;
}

}  // namespace primjit::bench
