#pragma once

#include <primjit/attributes.hpp>

#include "jit/expr.hpp"

// The eltwise and binary functions as expressions, for post-ops and primitives alike.
namespace primjit::detail {

// Throws for parameters outside the function's domain.
Expr eltwise_function(EltwiseAlgorithm algorithm, double alpha, double beta, const Expr& x);

// Only select looks at `condition`.
Expr binary_function(BinaryAlgorithm algorithm, const Expr& left, const Expr& right,
                     const Expr& condition = {});

}  // namespace primjit::detail
