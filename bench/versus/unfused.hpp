#pragma once

#include "bench/versus/step.hpp"

namespace primjit::bench {

/// The ways to state attention as three primitives. Which is fastest depends on the problem.
struct UnfusedForm {
  /// The queries of the heads that share keys are the rows of one product. Otherwise the keys broadcast.
  bool stacks_heads = false;
  bool scales_by_post_op = false;  ///< Otherwise by the scale of src.
};

/// The scores of all heads, in the type of src.
MemoryDesc scores_of(const Attention& attention);

/// Attention as a matmul with the scale and the mask, a softmax in place, and a matmul. The step has room for
/// the scores as Arg::workspace. A causal mask becomes a buffer, unless it hides nothing. Throws Error if the
/// problem has no such form.
std::vector<Step> unfused(const Step& attention, UnfusedForm form);

}  // namespace primjit::bench
