// What each eltwise function is, by libm in f64, and how far from that an f32 result may lie.

#include <algorithm>
#include <numbers>
#include <stdexcept>

#include "tests/support/range.hpp"

namespace primjit::test {
namespace {

using enum EltwiseAlgorithm;

constexpr double unit_roundoff = 0x1p-24;

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double soft_maximum(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }
// Every gate here closes faster than x grows, so the limit at an infinite x is 0.
double gated(double x, double gate) { return gate == 0 ? 0 : x * gate; }

double evaluate(const EltwisePostOp& function, double x) {
  if (std::isnan(x)) return x;
  const double alpha = function.alpha;
  const double beta = function.beta;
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
    case gelu_erf: return gated(x, std::erfc(-x / std::numbers::sqrt2) / 2);
    case gelu_tanh: return gated(x, sigmoid(std::sqrt(8 / std::numbers::pi) * x * (1 + 0.044715 * x * x)));
    case hardswish: return gated(x, std::clamp(alpha * x + beta, 0.0, 1.0));
    case hardsigmoid: return std::clamp(alpha * x + beta, 0.0, 1.0);
  }
  throw std::logic_error("the tests do not know this function");
}

// In units in the last place. The functions left out are rounded once at most.
double relative_error(const EltwisePostOp& function) {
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

double absolute_error(const EltwisePostOp& function, double x) {
  const double scaled = function.alpha * x;
  // The rounding of alpha x, which stays when beta cancels it.
  const double cancelled = unit_roundoff * std::abs(scaled);
  const double ramp = scaled + function.beta;
  const bool on_ramp = ramp > -cancelled && ramp < 1 + cancelled;
  // Eight ulp of the largest magnitude that a tail has.
  const double tail = 8 * 0x1p-25;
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
double turning_point(const EltwisePostOp& function) {
  switch (function.algorithm) {
    case swish: return -1.2784645428 / function.alpha;
    case mish: return -1.1924312145;
    case gelu_erf: return -0.7517915247;
    case gelu_tanh: return -0.7524614221;
    case hardswish: return -function.beta / (2 * function.alpha);
    default: return 0;
  }
}

}  // namespace

Range apply(const EltwisePostOp& function, const Range& x) {
  Range result{.nan = x.nan};
  const auto include = [&](Real point) {
    const auto argument = static_cast<double>(point);
    const Real y = evaluate(function, argument);
    const Real error = std::isfinite(y)
                           ? relative_error(function) * spacing(f32, y) + absolute_error(function, argument)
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

}  // namespace primjit::test
