#pragma once

#include <functional>
#include <vector>

#include "jit/plan.hpp"

namespace primjit::detail {

// A stage, with the copies through scratch that bring its tensors into better layouts and types. A copy
// holds only what its access touches, and has a dimension for each axis wherever it can.
struct Staging {
  // The copy's dimension with the greatest value is its innermost; equal ones keep their order.
  using Nearness = std::function<int(const Index&)>;

  Staging(const Plan& original, Stage staged) : plan{original.tensors}, stage(std::move(staged)) {}

  // With `widens`, the copy is f32 if that holds the tensor's type exactly.
  void copy_load(int load, const Nearness& nearness, bool widens);
  // Makes an innermost block of one word of `type` along an axis of the sum.
  // Does nothing, and returns false, if there is none.
  bool copy_in_words(int load, const Nearness& nearness, DataType type);
  void copy_store(int store, const Nearness& nearness, bool widens);
  // Makes a contraction's first or second factor a plain load of f32.
  void convert_factor(int which, const Nearness& nearness);

  Plan plan;  // Only tensors: the original's, then the copies.
  Stage stage;
  std::vector<Stage> before = {};
  std::vector<Stage> after = {};
};

}  // namespace primjit::detail
