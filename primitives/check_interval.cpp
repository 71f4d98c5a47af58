#include "primitives/check_interval.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "jit/nvptx/product.hpp"

namespace primjit::detail {
namespace {

constexpr Scalar infinity = std::numeric_limits<Scalar>::infinity();
constexpr Scalar not_a_number = std::numeric_limits<Scalar>::quiet_NaN();
constexpr Scalar elementary_ulps = 8;

// The gap between neighbours, relative to a normal number at its widest, and between subnormals.
Scalar ulp_of(DataType type) { return type == f32 ? 0x1p-23L : 0x1p-52L; }
Scalar least_of(DataType type) { return type == f32 ? 0x1p-149L : 0x1p-1074L; }

// With -0 below 0, as a division tells them apart.
bool is_below(Scalar x, Scalar y) { return x < y || (x == y && std::signbit(x) && !std::signbit(y)); }

bool is_point(const Interval& x) { return x.low == x.high && !x.may_be_nan; }
Scalar magnitude_of(const Interval& x) { return x.has_numbers() ? std::max(-x.low, x.high) : 0; }

// Every operation but `equal` is monotonic in each operand on either side of 0, so its extremes, poles and
// NaNs show at these values.
template <class Visit> void for_each_extreme(const Interval& x, const Visit& visit) {
  if (x.may_be_nan) visit(not_a_number);
  if (x.has_numbers()) visit(x.low);
  if (!is_below(x.low, x.high)) return;
  visit(x.high);
  if (x.low > 0 || x.high < 0) return;
  visit(-0.0L);
  visit(0.0L);
}

// Moves each end out by error(end) and rounds it to the type. No error of this kind changes a sign.
template <class Error> Interval widened(Interval x, DataType type, const Error& error) {
  if (!x.has_numbers()) return x;
  const auto moved = [&](Scalar end, Scalar side) {
    if (end == 0 || std::isinf(end)) return end;
    const Scalar to = end + side * (error(std::abs(end)) + least_of(type));
    return convert((to < 0) == (end < 0) ? to : std::copysign(0.0L, end), type);
  };
  x.low = moved(x.low, -1);
  x.high = moved(x.high, 1);
  return x;
}

// An error of either sign.
Interval spread(Interval x, DataType type, Scalar error) {
  if (!x.has_numbers()) return x;
  x.low = convert(x.low - error, type);
  x.high = convert(x.high + error, type);
  return x;
}

template <class Function>
Interval at_extremes(const Instruction& step, const Interval& a, const Interval& b,
                     const Function& function) {
  Interval result;
  // A square is not negative, and a number equals itself.
  const bool one_value = operand_count(step.op) == 1 || &a == &b;
  for_each_extreme(a, [&](Scalar x) {
    if (one_value) return result.include(function(x, x));
    for_each_extreme(b, [&](Scalar y) { result.include(function(x, y)); });
  });
  return result;
}

// A whole ulp lets an implementation fuse a product with a sum, or divide by way of a reciprocal.
Interval arithmetic(const Instruction& step, const Interval& a, const Interval& b) {
  const Interval result = at_extremes(step, a, b, [&](Scalar x, Scalar y) {
    switch (step.op) {
      case Op::add: return x + y;
      case Op::sub: return x - y;
      case Op::mul: return x * y;
      case Op::div: return x / y;
      default: return std::sqrt(x);
    }
  });
  const bool exact = step.op != Op::div && is_point(result) && static_cast<float>(result.low) == result.low;
  return exact ? result : widened(result, step.type, [&](Scalar x) { return x * ulp_of(step.type); });
}

Interval elementary(const Instruction& step, const Interval& a, const Interval& b) {
  Interval result = at_extremes(step, a, b, [&](Scalar x, Scalar y) {
    // A base is not negative, though its range may reach there.
    return compute({step.op, f64}, step.op == Op::pow && x < 0 ? 0 : x, y, 0);
  });
  const Scalar error =
      elementary_ulps * ulp_of(step.type) * (step.op == Op::pow ? 1 + magnitude_of(b) / 500 : 1);
  const Scalar least_normal = least_of(step.type) / ulp_of(step.type);
  result = widened(result, step.type, [&](Scalar x) { return error * std::max(x, least_normal); });
  // The tail of erfc is right only absolutely.
  return step.op == Op::erfc ? spread(result, step.type, error / 16) : result;
}

constexpr std::array combining_ops{Op::add, Op::mul, Op::min, Op::max};

}  // namespace

Interval Interval::anything() {
  Interval all(not_a_number);
  all.low = -infinity;
  all.high = infinity;
  return all;
}

void Interval::include(Scalar x) {
  if (std::isnan(x)) {
    may_be_nan = true;
  } else if (has_numbers()) {
    low = std::min(low, x, is_below);
    high = std::max(high, x, is_below);
  } else {
    low = high = x;
  }
}

void Interval::include(const Interval& other) {
  for_each_extreme(other, [this](Scalar x) { include(x); });
}

bool Interval::holds(Scalar x) const { return std::isnan(x) ? may_be_nan : low <= x && x <= high; }

Interval compute(const Instruction& step, const Interval& a, const Interval& b, const Interval& c) {
  switch (step.op) {
    case Op::fma: return compute({Op::add, step.type}, compute({Op::mul, step.type}, a, b, c), c, c);
    case Op::select: {
      Interval result;
      if (a.holds(1)) result.include(b);
      if (a.holds(0)) result.include(c);
      return result;
    }
    case Op::add:
    case Op::sub:
    case Op::mul:
    case Op::div:
    case Op::sqrt:
      if (is_float(step.type)) return arithmetic(step, a, b);
      break;
    default:
      if (step.op >= Op::exp) return elementary(step, a, b);
  }
  Interval result = at_extremes(step, a, b, [&](Scalar x, Scalar y) { return compute(step, x, y, 0); });
  if (step.op == Op::equal && std::max(a.low, b.low) <= std::min(a.high, b.high)) result.include(1);
  return result;
}

IntervalTotal::IntervalTotal(Combiner combiner, DataType type)
    : combiner_(combiner),
      type_(type),
      in_turn_(Total(combiner, type).value()),
      low_(Combiner::sum, type),
      high_(Combiner::sum, type) {}

void IntervalTotal::add(const Interval& term) {
  ++count_;
  const Scalar size = magnitude_of(term);
  if (combiner_ == Combiner::sum && !term.may_be_nan && std::isfinite(size)) {
    low_.add(term.low);
    high_.add(term.high);
    magnitude_ += size;
    squares_ += size * size;
    peak_ = std::max(peak_, std::abs(low_.value()));
    return;
  }
  if (combiner_ == Combiner::product) growth_ *= std::max<Scalar>(size, 1);
  in_turn_ = compute({combining_ops[static_cast<std::size_t>(combiner_)], type_}, in_turn_, term, term);
}

// Each addition errs by a part of a partial sum, and n such errors add up like a random walk. No chain of
// additions is longer than a block. In an order that knows nothing of their signs, the terms' partial sums
// stay within a few standard deviations of those seen here; the sum of their sizes would hide a wrong term.
// Errors of cutting all have one sign. There is one for every four terms at most, in a tensor core's chain.
Interval IntervalTotal::sum(Additions additions) const {
  constexpr std::int64_t longest_block = 4096;
  Interval finite(low_.value());
  finite.include(high_.value());
  if (is_float(type_)) {
    const Scalar partial = std::min(magnitude_, peak_ + 4 * std::sqrt(squares_));
    if (partial > highest(type_) && count_ > 1) return Interval::anything();
    const auto steps = static_cast<Scalar>(std::min(count_, longest_block));
    const std::int64_t cuts = additions == Additions::cut ? std::min(count_, nvptx::longest_chain) / 4 : 0;
    finite =
        spread(finite, type_, ulp_of(type_) * partial * (1 + std::sqrt(steps) + static_cast<Scalar>(cuts)));
  }
  return is_point(in_turn_) && in_turn_.low == 0 ? finite
                                                 : compute({Op::add, type_}, finite, in_turn_, in_turn_);
}

// In another order a product may overflow, underflow or saturate at other terms.
Interval IntervalTotal::product() const {
  if (!is_float(type_)) {
    Interval result = in_turn_;
    if (growth_ > highest(type_) && result.low < 0) {
      result.include(lowest(type_));
      result.include(-highest(type_));
    }
    return result;
  }
  if (growth_ > highest(type_) && in_turn_.has_numbers()) return Interval::anything();
  const Scalar error =
      static_cast<Scalar>(count_) * (ulp_of(type_) * magnitude_of(in_turn_) + least_of(type_) * growth_);
  return spread(in_turn_, type_, error);
}

Interval IntervalTotal::value(Additions additions) const {
  if (combiner_ == Combiner::sum) return sum(additions);
  return combiner_ == Combiner::product ? product() : in_turn_;
}

}  // namespace primjit::detail
