#pragma once

#include <primjit/attributes.hpp>

#include "jit/expr.hpp"

namespace primjit::detail {

// A plain value, or a split integer: the difference of two u64, of which one is 0. That holds both negative
// values and those beyond s64, as no 64-bit type does.
struct Number {
  Expr value;
  Expr minus = {};

  bool is_split() const { return static_cast<bool>(minus); }
};

// The type in which an integer that is stored as `type` can be split.
constexpr DataType widest_like(DataType type) { return type == u64 ? u64 : s64; }

// Of an integer.
Number split(const Number& x);
// A plain value, from which a cast to `type` gives what it would from x.
Expr joined(const Number& x, DataType type);
// As binary_function. The result is split if an operand is, and then saturates at a magnitude of 2^64 - 1.
Number combined(BinaryAlgorithm algorithm, const Number& left, const Number& right,
                const Expr& condition = {});

}  // namespace primjit::detail
