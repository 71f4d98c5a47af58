#pragma once

#include <cstdint>

#include "jit/scalar_ops.hpp"

// Interval arithmetic on the IR, widened by the errors that an implementation may make.
namespace primjit::detail {

// The values that a correct implementation may have at one place.
struct Interval {
  Interval() = default;  // Holds nothing.
  explicit Interval(Scalar x) { include(x); }
  static Interval anything();

  void include(Scalar x);
  void include(const Interval& other);
  bool holds(Scalar x) const;
  bool has_numbers() const { return low <= high; }

  Scalar low = 1;
  Scalar high = 0;
  bool may_be_nan = false;
};

// The bit operations, which only expansions use, need operands of one value.
Interval compute(const Instruction& step, const Interval& a, const Interval& b, const Interval& c);

// Tensor cores cut their partial sums off.
enum class Additions { rounded, cut };

// What a fold may give when its terms come in another order.
class IntervalTotal {
 public:
  IntervalTotal(Combiner combiner, DataType type);

  void add(const Interval& term);
  Interval value(Additions additions) const;

 private:
  Interval sum(Additions additions) const;
  Interval product() const;

  Combiner combiner_;
  DataType type_;
  std::int64_t count_ = 0;
  Interval in_turn_;  // Of the terms that are combined one by one: all but a sum's finite ones.
  // Of a sum's finite terms: their ends, their sizes, and the largest partial sum.
  Total low_;
  Total high_;
  Scalar magnitude_ = 0;
  Scalar squares_ = 0;
  Scalar peak_ = 0;
  Scalar growth_ = 1;  // The largest that a product of some of the terms can be.
};

}  // namespace primjit::detail
