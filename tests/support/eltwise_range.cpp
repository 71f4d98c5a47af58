// What each eltwise function is and what its derivative is, by libm in extended precision, and how far
// from that a result may lie.

#include <algorithm>
#include <numbers>
#include <stdexcept>

#include "tests/support/range.hpp"

namespace primjit::test {
namespace {

using enum EltwiseAlgorithm;

constexpr Real pi = std::numbers::pi_v<Real>;
constexpr Real cubic = 0.044715L;

Real sigmoid(Real x) { return 1 / (1 + std::exp(-x)); }
Real soft_maximum(Real x) { return std::max(x, 0.0L) + std::log1p(std::exp(-std::abs(x))); }
// Every gate here closes faster than x grows, so the limit at an infinite x is 0.
Real gated(Real x, Real gate) { return gate == 0 ? 0 : x * gate; }
Real normal_distribution(Real x) { return std::erfc(-x / std::numbers::sqrt2_v<Real>) / 2; }
// (1 + tanh u) / 2 is the sigmoid of 2 u, which this gives.
Real gelu_argument(Real x) { return std::sqrt(8 / pi) * x * (1 + cubic * x * x); }

Real evaluate(const EltwisePostOp& function, Real x) {
  if (std::isnan(x)) return x;
  const Real alpha = function.alpha;
  const Real beta = function.beta;
  switch (function.algorithm) {
    case relu: return x > 0 ? x : gated(x, alpha);
    case elu: return x > 0 ? x : alpha * std::expm1(x);
    case tanh: return std::tanh(x);
    case logistic: return sigmoid(x);
    case exp: return std::exp(x);
    case log: return std::log(x);
    case sqrt: return std::sqrt(x);
    case square: return x * x;
    case abs: return std::abs(x);
    case linear: return alpha * x + beta;
    case clip: return std::clamp(x, alpha, beta);
    case pow: return alpha * std::pow(x, beta);
    case round: return std::nearbyint(x);
    case softplus: return soft_maximum(alpha * x) / alpha;
    case swish: return gated(x, sigmoid(alpha * x));
    case mish: return gated(x, std::tanh(soft_maximum(x)));
    case gelu_erf: return gated(x, normal_distribution(x));
    case gelu_tanh: return gated(x, sigmoid(gelu_argument(x)));
    case hardswish: return gated(x, std::clamp(alpha * x + beta, 0.0L, 1.0L));
    case hardsigmoid: return std::clamp(alpha * x + beta, 0.0L, 1.0L);
  }
  throw std::logic_error("the tests do not know this function");
}

// In units in the last place. The functions left out are rounded once at most.
Real relative_error(const EltwisePostOp& function) {
  switch (function.algorithm) {
    case elu:
    case tanh:
    case logistic:
    case exp:
    case log:
    case sqrt: return 4;
    case softplus:
    case swish:
    case mish:
    case gelu_erf:
    case gelu_tanh: return 8;
    case hardswish: return 1;
    case pow: return function.beta == std::trunc(function.beta) ? 8 : 16;
    default: return 0;
  }
}

Real absolute_error(const EltwisePostOp& function, Real x, DataType type) {
  const Real scaled = function.alpha * x;
  // The rounding of alpha x, which stays when beta cancels it.
  const Real cancelled = unit_roundoff(type) * std::abs(scaled);
  const Real ramp = scaled + function.beta;
  const bool on_ramp = ramp > -cancelled && ramp < 1 + cancelled;
  // Eight ulp of the largest magnitude that a tail has.
  const Real tail = 4 * unit_roundoff(type);
  switch (function.algorithm) {
    case linear: return cancelled;
    case hardsigmoid: return on_ramp ? cancelled : 0;
    case hardswish: return on_ramp ? cancelled * std::abs(x) : 0;
    case softplus:
    case swish: return scaled < -1 ? tail / std::abs(function.alpha) : 0;
    case mish:
    case gelu_erf:
    case gelu_tanh: return x < -1 ? tail : 0;
    default: return 0;
  }
}

// Where the function has a minimum or a maximum other than at 0.
Real turning_point(const EltwisePostOp& function) {
  switch (function.algorithm) {
    case swish: return -1.2784645428 / function.alpha;
    case mish: return -1.1924312145;
    case gelu_erf: return -0.7517915247;
    case gelu_tanh: return -0.7524614221;
    case hardswish: return -function.beta / (2 * function.alpha);
    default: return 0;
  }
}

// At a kink, the side that oneDNN's documentation gives.
Real slope(const EltwisePostOp& function, Real x) {
  if (std::isnan(x)) return x;
  const Real alpha = function.alpha;
  const Real beta = function.beta;
  const Real ramp = alpha * x + beta;
  const auto bell = [](Real z) { return sigmoid(z) * sigmoid(-z); };
  switch (function.algorithm) {
    case relu: return x > 0 ? 1 : alpha;
    case elu: return x > 0 ? 1 : alpha * std::exp(x);
    case tanh: return 4 * bell(2 * x);
    case logistic: return bell(x);
    case exp: return std::exp(x);
    case log: return 1 / x;
    case sqrt: return 1 / (2 * std::sqrt(x));
    case square: return 2 * x;
    case abs: return (x > 0) - (x < 0);
    case linear: return alpha;
    case clip: return x > alpha && x <= beta;
    case pow: return beta == 0 ? 0 : alpha * beta * std::pow(x, beta - 1);
    case round: return 0;
    case softplus: return sigmoid(alpha * x);
    case swish: return sigmoid(alpha * x) + gated(alpha * x, bell(alpha * x));
    case mish: return std::tanh(soft_maximum(x)) + gated(x, 4 * bell(2 * soft_maximum(x)) * sigmoid(x));
    case gelu_erf: return normal_distribution(x) + gated(x, std::exp(-x * x / 2) / std::sqrt(2 * pi));
    case gelu_tanh:
      return sigmoid(gelu_argument(x)) +
             gated(std::sqrt(8 / pi) * x * (1 + 3 * cubic * x * x), bell(gelu_argument(x)));
    case hardswish: return ramp <= 0 ? 0 : ramp >= 1 ? 1 : ramp + alpha * x;
    case hardsigmoid: return ramp > 0 && ramp < 1 ? alpha : 0;
  }
  throw std::logic_error("the tests do not know this function");
}

// A slope that is a sum of terms of about 1 passes through 0, where their errors stay.
Real error_of_slope(const EltwisePostOp& function, Real x, Real slope, DataType type) {
  const Real ulp = spacing(type, slope);
  const Real ulp_of_one = 2 * unit_roundoff(type);
  switch (function.algorithm) {
    case log:
    case sqrt:
    case elu:
    case exp: return 4 * ulp;
    case tanh:
    case logistic:
    case softplus: return 8 * ulp;
    // beta - 1 is rounded.
    case pow:
      return 16 * ulp +
             (x == 0 ? 0 : std::abs(slope * (function.beta - 1) * std::log(std::abs(x))) * ulp_of_one / 2);
    case swish:
    case mish:
    case gelu_erf:
    case gelu_tanh: return 8 * ulp_of_one;
    case hardswish: return slope == 0 ? 0 : 2 * ulp_of_one;
    default: return 0;
  }
}

}  // namespace

Range apply(const EltwisePostOp& function, const Range& x, DataType type) {
  Range result{.nan = x.nan};
  const auto include = [&](Real point) {
    const Real y = evaluate(function, point);
    const Real error =
        std::isfinite(y) ? relative_error(function) * spacing(type, y) + absolute_error(function, point, type)
                         : 0;
    result.include(y - error).include(y + error);
  };
  if (x.has_numbers()) include(x.low);
  if (x.low < x.high) {
    for (const Real point : {x.high, Real{0}, -Real{0}, Real{turning_point(function)}}) {
      if (!std::isnan(point) && x.contains(point)) include(point);
    }
  }
  return result;
}

Range derivative(const EltwisePostOp& function, const Range& x, DataType type) {
  // These round alpha x first.
  const bool scales =
      function.algorithm == softplus || function.algorithm == hardswish || function.algorithm == hardsigmoid;
  const Range argument = scales ? widened(x, type, 2) : x;
  Range result{.nan = x.nan};
  if (!x.has_numbers()) return result;
  for (const Real point : {argument.low, argument.high}) {
    const Real y = slope(function, point);
    const Real error =
        std::isfinite(y) && std::isfinite(point) ? error_of_slope(function, point, y, type) : 0;
    result.include(y - error).include(y + error);
    if (argument.low == argument.high) break;
  }
  return result;
}

}  // namespace primjit::test
