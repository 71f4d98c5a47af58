#pragma once

#include <primjit/attributes.hpp>
#include <primjit/error.hpp>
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
Definition define(InnerProduct op, const Attributes& attributes);
Definition define(Matmul op, const Attributes& attributes);
Definition define(Gemm op, const Attributes& attributes);
Definition define(const Reorder& op, const Attributes& attributes);
template <class Other> Definition define(const Other& /*op*/, const Attributes& /*attributes*/) {
  throw Error(Status::unimplemented, "it has no definition");
}

}  // namespace primjit::detail
