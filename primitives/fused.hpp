#pragma once

#include <primjit/operations/sequences.hpp>

#include <string>

#include "primitives/drivers/driver.hpp"

// Algorithms that stand for a whole plan, and not for its stages.
namespace primjit::detail {

// What the fused kernels of attention need to know, on any engine.
struct AttentionForm {
  // Takes a resolved operation, and its plan.
  AttentionForm(const Attention& operation, const Attributes& attributes, const Plan& plan);

  // How many neighbours of src share one position of the keys, along a leading dimension.
  std::int64_t group(std::size_t dim) const { return op.src.dims()[dim] / op.keys.dims()[dim]; }
  int slot(Arg arg) const;

  Attention op;  // Its mask has the dimensions of the scores, with a stride of 0 where it is broadcast.
  std::vector<std::optional<Arg>> args;  // Of the plan's slots.
  std::size_t leading = 0;               // Dimensions before the last two.
  std::int64_t queries = 0;
  std::int64_t keys = 0;
  std::int64_t key_size = 0;
  std::int64_t value_size = 0;
  std::int64_t ahead = 0;  // Query i sees the keys up to i + ahead.
  std::string obstacle;    // If not empty, why nothing fused can run it, and the rest means little.

  bool hides_keys() const { return ahead < keys - 1; }
};

// For one instruction set that can be used.
Step fused_attention(const AttentionForm& form, const Target& target);

}  // namespace primjit::detail
