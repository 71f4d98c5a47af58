#pragma once

#include "jit/llvm/builder.hpp"
#include "jit/plan.hpp"

// The meaning of an Expr's types and operations, in instructions that need no library on any x86-64 CPU.
namespace primjit::detail::llvm {

// How vectors hold a type: f16 and bf16 as their bits, boolean in one bit, and s4 and u4 in 32.
Type type_of(DataType type, int lanes);

// As by cast, between any two types.
Value convert(const Value& x, DataType from, DataType to);
Value constant(Builder& builder, double number, DataType type, int lanes);
Value round_to_even(const Value& x);

// Any operation but a leaf, a cast and an elementary function. `type` is that of the last operand.
Value compute(const Instruction& step, DataType type, const Values& operands);
Value combine(Combiner combiner, DataType type, const Value& total, const Value& term);

}  // namespace primjit::detail::llvm
