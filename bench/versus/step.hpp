#pragma once

#include "bench/problem/problem.hpp"

#include <primjit/arg.hpp>

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace primjit::bench {

/// One of several primitives that pass tensors to each other, with the memories that it runs on.
struct Step {
  std::string_view name = {};
  Request request = {};
  std::vector<Argument> arguments = {};
};

/// What a library has made of steps. The buffers that their memories do not own must outlive it.
struct Made {
  std::string impl = {};
  double seconds = 0;  ///< For the descriptors and the primitives, and nothing else.
  std::function<void()> run = {};
};

Made primjit_make(const Step& step);
/// Attention is made as by `unfused`, in its first form.
Made onednn_make(const Step& step);
Made onednn_make_all(std::span<const Step> steps);

/// The layout that the library chooses for the weights of a request, where they are `any`.
MemoryDesc primjit_weights(const Request& request);
MemoryDesc onednn_weights(const Request& request);

/// Every level, the kernels too.
void empty_primjit_cache();
void empty_onednn_cache();

}  // namespace primjit::bench
