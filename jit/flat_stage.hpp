#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "jit/plan.hpp"
#include "jit/scalar_ops.hpp"

namespace primjit::detail {

// A position holds a value for each of a stage's axes.
std::int64_t value_at(const Index& index, const std::int64_t* position);

// An access with its tensor's layout applied.
class Place {
 public:
  Place(const Plan& plan, const Stage& stage, const Access& access);

  // In elements. Nothing for one outside the tensor.
  std::optional<std::int64_t> offset(const std::int64_t* position) const;

  int tensor;
  DataType type;

 private:
  struct Dimension {
    std::size_t number;
    std::int64_t size;
    Index index;
  };

  Layout layout_;
  Index linear_;                      // What the dimensions that are not in `irregular_` add up to.
  std::vector<Dimension> irregular_;  // Those that are blocked, divided, or may be left.
};

// A stage in the form in which it is evaluated one element at a time.
struct FlatStage {
  struct FlatFold {
    Combiner combiner;
    Program term;
  };
  struct FlatStore {
    Place place;
    Program value;
    bool elementwise;
    bool copies_bits;
  };

  FlatStage(const Plan& plan, const Stage& stage);

  // Rows are numbered in row-major order. Puts the reduction axes at 0.
  void seek(std::int64_t row, std::int64_t* position) const;

  // Calls visit() at each point of the reduction axes, which start and end at 0.
  template <class Visit> void for_each_point(std::int64_t* position, const Visit& visit) const {
    const auto advance = [&](int axis) {
      if (++position[axis] < axes[axis].extent) return true;
      position[axis] = 0;
      return false;
    };
    for (bool more = has_points; more; more = std::ranges::any_of(reduction_axes, advance)) visit();
  }

  // Puts the result of each instruction in `values`, or returns false if a load lies outside its tensor.
  // A Value is made from a Scalar and has a `compute`; load(number) gives an optional one, as stored.
  template <class Value, class Load>
  bool evaluate(const Program& program, const std::int64_t* position, const Value* reduced, Value* values,
                const Load& load) const {
    Value* next = values;
    for (const Instruction& step : program) {
      const auto number = [&] { return static_cast<std::size_t>(step.immediate); };
      if (step.op == Op::load) {
        const std::optional<Value> element = load(number());
        if (!element) return false;
        const bool converts = step.type != loads[number()].type;
        *next = converts ? compute({Op::cast, step.type}, *element, *element, *element) : *element;
      } else if (step.op == Op::constant) {
        *next = Value(convert(step.immediate, step.type));
      } else if (step.op == Op::index) {
        *next = Value(convert(value_at(indices[number()], position), step.type));
      } else if (step.op == Op::reduced) {
        *next = reduced[number()];
      } else {
        *next = compute(step, values[step.operands[0]], values[step.operands[1]], values[step.operands[2]]);
      }
      ++next;
    }
    return true;
  }

  std::vector<Axis> axes;
  std::vector<int> reduction_axes;  // The innermost first.
  std::int64_t rows = 1;
  bool has_points;  // Of the reduction axes.
  std::vector<Place> loads;
  std::vector<Index> indices;
  std::vector<FlatFold> folds;
  std::vector<FlatStore> stores;
  std::size_t longest_program = 0;
};

}  // namespace primjit::detail
