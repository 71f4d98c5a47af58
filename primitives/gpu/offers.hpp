#pragma once

#include <functional>

#include "jit/nvptx/kernel.hpp"
#include "jit/nvptx/nest.hpp"
#include "primitives/drivers/driver.hpp"
#include "primitives/fused.hpp"

// The ways to run a stage on a GPU.
namespace primjit::detail::gpu {

// The GPU that a descriptor is made for.
struct Target {
  Target(const Engine& on, const Attributes& attributes);

  // "nvptx:<algorithm>:<architecture>"
  std::string name(std::string_view algorithm) const;

  Engine engine;
  cuda::Architecture architecture;
  // Under the deterministic attribute it is one number for all devices, since it decides how sums are split.
  int multiprocessors;
  MathMode math_mode;
};

// Best first.
Offers offers_for(const Plan& plan, const Stage& stage, const Target& target);

// One kernel for a whole nest, or why it is too large for one.
Offers offer_rows(nvptx::Nest nest, const Target& target);
// The tuned kernels for the nest of a contraction.
Offers offer_on_tensor_cores(const nvptx::Nest& nest, const Target& target);
Offers offer_on_ordinary_units(const nvptx::Nest& nest, const Target& target);
// Whether it multiplies integers in floats, as with narrow weights, in a sum that one kernel keeps accurate.
// Its first candidate is then a single kernel that needs no scratch memory.
bool prefers_one_kernel(const nvptx::Nest& nest);

// The fused kernels that stand for the whole plan of attention, or why there are none.
Offers offer_attention(const AttentionForm& form, const Target& target);

// A step that launches one kernel, which is printed when the step is built.
Step launching(std::string name, const Cost& cost, std::string tiling, const Target& target,
               std::function<nvptx::Kernel()> print);

}  // namespace primjit::detail::gpu
