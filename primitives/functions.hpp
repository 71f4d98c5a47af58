#pragma once

#include <primjit/attributes.hpp>

#include "jit/expr.hpp"

// The eltwise and binary functions as expressions, for post-ops and primitives alike.
namespace primjit::detail {

// Throws for parameters outside the function's domain.
Expr eltwise_function(EltwiseAlgorithm algorithm, double alpha, double beta, const Expr& x);
// Its derivative at x, which is NaN where x is.
Expr eltwise_derivative(EltwiseAlgorithm algorithm, double alpha, double beta, const Expr& x);
// The same in terms of y = f(x). Throws for the functions whose result does not tell it.
Expr eltwise_derivative_from_result(EltwiseAlgorithm algorithm, double alpha, double beta, const Expr& y);

Expr logistic(const Expr& x);
Expr prelu_function(const Expr& x, const Expr& slope);
Expr prelu_derivative(const Expr& x, const Expr& slope);

// As C's pow, but a NaN stays one when the exponent is 0. The result is multiplied by `factor`, and is
// right even where the power alone is out of range.
Expr power(const Expr& x, double exponent, double factor = 1);

// total + factor x
Expr add_scaled(const Expr& total, const Expr& x, double factor);

// Throws for an unknown algorithm, and for a condition on another than select.
void check_condition(BinaryAlgorithm algorithm, const MemoryDesc& condition);
// Only select looks at `condition`.
Expr binary_function(BinaryAlgorithm algorithm, const Expr& left, const Expr& right,
                     const Expr& condition = {});

}  // namespace primjit::detail
