#pragma once

#include <primjit/arg.hpp>

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "jit/expr.hpp"

namespace primjit::detail {

// A constant plus multiples of a stage's axes. The sum may be divided, rounding down, to say what no
// split of an axis can.
struct Index {
  struct Term {
    int axis = 0;
    std::int64_t coefficient = 1;

    bool operator==(const Term&) const = default;
  };

  Index(std::int64_t value = 0) : constant(value) {}
  static Index of_axis(int axis);

  bool uses(int axis) const;
  bool operator==(const Index&) const = default;

  std::vector<Term> terms;
  std::int64_t constant;
  std::int64_t divisor = 1;
};
Index operator+(Index a, const Index& b);       // `b` is not divided.
Index operator*(Index a, std::int64_t factor);  // Nor is `a`.
Index operator/(Index a, std::int64_t divisor);

struct Axis {
  std::int64_t extent = 1;
  bool reduction = false;
};

// An element of one of the plan's tensors, by its logical indices. The layout is applied last.
struct Access {
  int tensor = 0;
  std::vector<Index> indices = {};

  bool uses(int axis) const;
  bool operator==(const Access&) const = default;
};

struct Tensor {
  std::optional<Arg> arg;  // Without one it lives in scratch memory.
  MemoryDesc desc;
};

struct Store {
  Access access;
  Expr value;
};

// A sum of s64 or u64 wraps, so that its order makes no difference. A product saturates.
enum class Combiner { sum, product, min, max };

// What a combiner gives for no terms, as a constant of `type`.
Expr identity_of(Combiner combiner, DataType type);
Op op_of(Combiner combiner);
Expr combine(Combiner combiner, const Expr& total, const Expr& term);

struct Fold {
  Combiner combiner = Combiner::sum;
  Expr term = {};
};

// At each point of the parallel axes, which is called a row: combine the term of each fold in turn over
// all the reduction axes, then make the stores in turn. A term may use the folds before it, and a store
// any. A store whose indices use the reduction axes is made at each of their points, and any other once.
//
// A term whose load lies outside its tensor is left out, which is how padding is stated. The stores and
// their own loads never lie outside. A stage loads an element that it stores only at the point that stores
// it.
struct Stage {
  std::vector<Axis> axes = {};
  std::vector<Access> loads = {};
  std::vector<Index> indices = {};  // Those that are used as values.
  std::vector<Fold> folds = {};
  std::vector<Store> stores = {};

  Index parallel(std::int64_t extent) { return add_axis({extent, false}); }
  std::vector<Index> parallel(const Dims& extents);
  Index reduction(std::int64_t extent) { return add_axis({extent, true}); }
  Expr fold(Combiner combiner, const Expr& term);
  Expr sum(const Expr& term) { return fold(Combiner::sum, term); }
  Expr value_of(const Index& index, DataType type);

  // Whether the store is made at each point of the reduction axes.
  bool is_elementwise(const Store& store) const;
  // The least and the greatest value of an index, if no axis is empty.
  std::pair<std::int64_t, std::int64_t> range_of(const Index& index) const;
  // Whether every value of an index lies in a dimension of that size.
  bool stays_within(const Index& index, std::int64_t size) const;
  // Whether all that it does is to store a function of one sum of products.
  bool is_contraction() const;
  // The number of a contraction's first or second load. Where that factor is not the load alone, but has
  // a zero point or a scale, the load is its leftmost leaf.
  int factor(int which) const;
  // The points of the parallel or of the reduction axes. A double, as the count may be vast.
  double points(bool of_reduction) const;
  double points() const { return points(false) * points(true); }

 private:
  Index add_axis(Axis axis);
};

// Neighbouring stages that run `turns` times, with some tensors moved on after each turn. The stages start
// with the same three parallel axes, which their stores all use. What a stage loads from other points
// of those axes is not stored again before a later stage has done the same.
struct Loop {
  struct Move {
    int tensor = 0;
    std::int64_t bytes = 0;
  };

  std::size_t first = 0;
  std::size_t end = 0;
  std::int64_t turns = 1;
  std::vector<Move> moves = {};
};

// What a primitive computes: stages that run in order.
struct Plan {
  std::vector<Tensor> tensors = {};
  std::vector<Stage> stages = {};
  std::vector<Loop> loops = {};  // In order, and none inside another.

  // The tensor's number, which is its slot at execution. An argument is added only once.
  int add_tensor(std::optional<Arg> arg, const MemoryDesc& desc);
  // Without a type, the element's value_type.
  Expr load(Stage& stage, Access access, DataType type = undef) const;
  // Whether the access may lie outside its tensor.
  bool may_leave(const Stage& stage, const Access& access) const;
  bool writes(int tensor) const;
  // Whether a store is a load of its own floating-point type, whose bits it then keeps, those of a NaN too.
  bool copies_bits(const Stage& stage, const Store& store) const;
};

// The indices with which a tensor of `dims` broadcasts to `indices`, as in NumPy.
std::vector<Index> broadcast(const Dims& dims, const std::vector<Index>& indices);

// A stage that copies one of the plan's tensors into another of the same dimensions.
Stage copy_stage(const Plan& plan, int from, int to);

}  // namespace primjit::detail
