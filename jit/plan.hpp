#pragma once

#include <primjit/arg.hpp>

#include <cstdint>
#include <optional>
#include <vector>

#include "jit/expr.hpp"

namespace primjit::detail {

// A constant plus multiples of a stage's axes.
struct Index {
  struct Term {
    int axis = 0;
    std::int64_t coefficient = 1;
  };

  Index(std::int64_t value = 0) : constant(value) {}

  std::vector<Term> terms;
  std::int64_t constant;
};
Index operator+(Index a, const Index& b);
Index operator*(Index a, std::int64_t factor);

struct Axis {
  std::int64_t extent = 1;
  bool reduction = false;
};

// An element of one of the plan's tensors, by its logical indices. The layout is applied last.
struct Access {
  int tensor = 0;
  std::vector<Index> indices = {};
};

struct Tensor {
  std::optional<Arg> arg;  // Without one it lives in scratch memory.
  MemoryDesc desc;
};

struct Store {
  Access access;
  Expr value;
};

// At each point of the parallel axes: sum `body` over the reduction axes, then evaluate the stores,
// in which Op::reduced is that sum. A term whose load lies outside its tensor is left out of the sum,
// which is how padding is stated. The stores' own loads never lie outside.
struct Stage {
  std::vector<Axis> axes = {};
  std::vector<Access> loads = {};
  Expr body = {};  // Absent where nothing is reduced.
  std::vector<Store> stores = {};

  Index parallel(std::int64_t extent) { return add_axis({extent, false}); }
  std::vector<Index> parallel(const Dims& extents);
  Index reduction(std::int64_t extent) { return add_axis({extent, true}); }
  // Makes `term` the body, and returns its sum.
  Expr sum(const Expr& term);

  // Whether the body is the product of two loads.
  bool is_contraction() const;
  // The number of a contraction's first or second load.
  int factor(int which) const { return static_cast<int>(body->operands[which]->immediate); }
  // The points of the parallel or of the reduction axes. A double, as the count may be vast.
  double points(bool of_reduction) const;

 private:
  Index add_axis(Axis axis);
};

// What a primitive computes: stages that run in order.
struct Plan {
  std::vector<Tensor> tensors = {};
  std::vector<Stage> stages = {};

  // The tensor's number, which is its slot at execution. An argument is added only once.
  int add_tensor(std::optional<Arg> arg, const MemoryDesc& desc);
  Expr load(Stage& stage, Access access) const;
  bool writes(int tensor) const;
  // Whether a store is a load of its own floating-point type, whose bits it then keeps, those of a NaN too.
  bool copies_bits(const Stage& stage, const Store& store) const;
};

// The indices with which a tensor of `dims` broadcasts to `indices`, as in NumPy.
std::vector<Index> broadcast(const Dims& dims, const std::vector<Index>& indices);

// A stage that copies one of the plan's tensors into another of the same dimensions.
Stage copy_stage(const Plan& plan, int from, int to);

}  // namespace primjit::detail
