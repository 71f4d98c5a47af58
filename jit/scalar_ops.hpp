#pragma once

#include <cstdint>

#include "jit/element.hpp"
#include "jit/plan.hpp"

// The IR's operations on single values.
namespace primjit::detail {

// Of the types that values have.
constexpr bool is_float(DataType type) { return type == f32 || type == f64; }

// An instruction that is no leaf, with its result in its type. The elementary functions are the C library's.
Scalar compute(const Instruction& step, Scalar a, Scalar b, Scalar c);

// The result of a fold so far. One of floats is kept in extended precision.
class Total {
 public:
  Total(Combiner combiner, DataType type);

  void add(Scalar term);
  // Not rounded to the type.
  Scalar value() const { return blocks_ == 0 ? value_ : blocks_ + value_; }

 private:
  Combiner combiner_;
  DataType type_;
  Scalar value_;
  Scalar blocks_ = 0;  // The sum of the blocks of terms that are complete.
  std::int64_t count_ = 0;
};

}  // namespace primjit::detail
