#pragma once

#include <primjit/attributes.hpp>
#include <primjit/operations.hpp>

#include "jit/plan.hpp"

namespace primjit::detail {

// A checked request: the operation with its defaults and `any` layouts resolved, and what it computes.
struct Definition {
  Operation operation;
  Plan plan;
};

// Each throws an Error, without the primitive's name in front, for a request that it cannot take.
Definition define(Convolution op, const Attributes& attributes);
Definition define(Deconvolution op, const Attributes& attributes);
Definition define(InnerProduct op, const Attributes& attributes);
Definition define(Matmul op, const Attributes& attributes);
Definition define(Gemm op, const Attributes& attributes);
Definition define(Eltwise op, const Attributes& attributes);
Definition define(Prelu op, const Attributes& attributes);
Definition define(Softmax op, const Attributes& attributes);
Definition define(Pooling op, const Attributes& attributes);
Definition define(Lrn op, const Attributes& attributes);
Definition define(Resampling op, const Attributes& attributes);
Definition define(Shuffle op, const Attributes& attributes);
Definition define(BatchNormalization op, const Attributes& attributes);
Definition define(LayerNormalization op, const Attributes& attributes);
Definition define(GroupNormalization op, const Attributes& attributes);
Definition define(Reorder op, const Attributes& attributes);
Definition define(Binary op, const Attributes& attributes);
Definition define(Reduction op, const Attributes& attributes);
Definition define(Concat op, const Attributes& attributes);
Definition define(Sum op, const Attributes& attributes);
Definition define(Rnn op, const Attributes& attributes);
Definition define(Attention op, const Attributes& attributes);

}  // namespace primjit::detail
