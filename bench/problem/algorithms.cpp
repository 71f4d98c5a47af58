#include "bench/problem/algorithms.hpp"

#include "bench/problem/text.hpp"

#include <primjit/attributes.hpp>

namespace primjit::bench {
namespace {

template <class Algorithm> std::string names_up_to(Algorithm last) {
  std::string names;
  for (int i = 0; i <= static_cast<int>(last); ++i) {
    const std::string_view name = to_string(static_cast<Algorithm>(i));
    names += i == 0 ? "" : " ";
    names += name == "softplus" ? "soft_relu|softplus|srelu" : name;
  }
  return names;
}

}  // namespace

const std::string& eltwise_names() {
  static const std::string names = names_up_to(EltwiseAlgorithm::hardsigmoid);
  return names;
}

const std::string& binary_names() {
  static const std::string names = names_up_to(BinaryAlgorithm::select);
  return names;
}

std::string bare_algorithm(std::string_view spelled) {
  std::string name = lower_case(spelled);
  const std::size_t end = name.find('_');
  if (end != std::string::npos &&
      is_among(name.substr(0, end),
               "binary convolution deconvolution eltwise lrn pooling reduction resampling softmax")) {
    name.erase(0, end + 1);
  }
  for (const std::string_view suffix : {"_use_dst_for_bwd", "_dst", "_v2"}) {
    if (name.ends_with(suffix)) name.resize(name.size() - suffix.size());
  }
  return name;
}

}  // namespace primjit::bench
