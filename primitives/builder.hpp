#pragma once

#include <primjit/attributes.hpp>

#include <deque>
#include <optional>
#include <vector>

#include "jit/plan.hpp"
#include "primitives/number.hpp"
#include "primitives/pass.hpp"

namespace primjit::detail {

using Indices = std::vector<Index>;

// The type in which `inputs` are combined for a result of type `dst`: f32 if that holds the values of
// them all, a 64-bit integer for integer inputs if the operation is `integral`, and otherwise f64.
// If some tensors are given as `scaled`, the scales of others do not count.
DataType working_type(const Attributes& attributes, const std::vector<DataType>& inputs, DataType dst,
                      bool integral, std::initializer_list<Arg> scaled = {});

// Whether anything happens to a result on its way into dst.
bool alters_result(const Attributes& attributes);

// Writes a plan stage by stage, and applies the attributes to what it loads and to Arg::dst.
class Builder {
 public:
  // Values have `type` unless they are given another. Throws for attributes that the direction cannot have.
  Builder(const Attributes& attributes, DataType type, Direction direction = Direction::forward);

  DataType type() const { return type_; }

  Index parallel(std::int64_t extent) { return stage_.parallel(extent); }
  Indices parallel(const Dims& extents) { return stage_.parallel(extents); }
  Index reduction(std::int64_t extent) { return stage_.reduction(extent); }
  Index axis(std::int64_t extent, bool reduced) { return reduced ? reduction(extent) : parallel(extent); }
  // An axis for each of `dims`, which is reduced where `result` would broadcast to them.
  Indices reducing(const Dims& dims, const Dims& result);
  // How many terms each fold of the stage has.
  double terms() const { return stage_.points(true); }

  Expr value_of(const Index& index, DataType type = undef) {
    return stage_.value_of(index, or_default(type));
  }
  // In a stage without reduction axes, the term itself.
  Expr fold(Combiner combiner, const Expr& term);
  Expr sum(const Expr& term) { return fold(Combiner::sum, term); }

  // What an element stands for, after its zero point and scale.
  Expr load(const Operand& operand, const Indices& at, DataType type = undef);
  Expr load_broadcast(const Operand& operand, const Indices& at, DataType type = undef);
  // The same in `type`, or else split, which is only for integers without a scale.
  Number load_number(const Operand& operand, const Indices& at, bool splits, DataType type = undef);
  // The element as it is stored.
  Expr load_stored(const Operand& operand, const Indices& at, DataType type);
  // A broadcast element that is 0 exactly if the stored one is.
  Expr load_condition(const Operand& operand, const Indices& at);
  // A contraction. Integers are multiplied and summed exactly, unless a scale varies along the sum.
  Expr sum_of_products(const Operand& a, const Indices& a_at, const Operand& b, const Indices& b_at);

  // A value for Arg::dst first goes through the post-ops, the store mode, and dst's scale and zero point.
  void store(const Operand& operand, const Indices& at, const Number& number);
  void store(const Operand& operand, const Indices& at, const Expr& value) {
    store(operand, at, Number{value});
  }
  // The value is that of the element as it is stored.
  void store_as_is(const Operand& operand, const Indices& at, const Expr& value);
  // Loads and stores, in a type that loses nothing.
  void copy(const Operand& from, const Indices& from_at, const Operand& to, const Indices& to_at);

  // These add a tensor to the plan, which has the scales and zero points of `like` if that is given.
  Operand declared(Operand operand, std::optional<Arg> like = {});
  Operand argument(Arg arg, const MemoryDesc& desc) { return declared({arg, descs_.emplace_back(desc)}); }
  Operand scratch(const MemoryDesc& desc, Arg like = Arg::scratchpad);

  // A scratch tensor of the builder's type, with the dimensions and the layout of `model`.
  int add_scratch(const MemoryDesc& model);
  Expr load(int scratch, const Indices& at) { return plan_.load(stage_, {scratch, at}, type_); }
  void store(int scratch, const Indices& at, const Expr& value) {
    stage_.stores.push_back({{scratch, at}, value});
  }

  // No index or value outlives its stage. One that stores nothing is left out.
  void end_stage();
  // The stages in between are repeated. After each turn, the tensors move by `step` along their third
  // dimension from the end.
  void begin_loop() { loop_start_ = plan_.stages.size(); }
  void end_loop(std::int64_t turns, const Operands& moving, int step);
  // Ends the last stage. Throws for scales or zero points that were not used.
  Plan finish();

 private:
  DataType or_default(DataType type) const { return type == undef ? type_ : type; }

  int tensor_of(const Operand& operand);
  Number with_zero_point(BinaryAlgorithm algorithm, const Operand& operand, const Indices& at,
                         const Number& x);

  const Attributes& attributes_;
  DataType type_;
  Plan plan_;
  Stage stage_;
  std::deque<MemoryDesc> descs_;  // Of the operands that it made.
  std::size_t loop_start_ = 0;
};

}  // namespace primjit::detail
