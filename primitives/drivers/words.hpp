#pragma once

#include <optional>
#include <vector>

#include "primitives/drivers/product.hpp"

// Contractions whose factors are multiplied as they are stored, several terms to a word.
namespace primjit::detail {

// The ways in which an instruction set can do that for a contraction on this CPU; none for most.
std::vector<x64::Multiplier> word_multipliers(const Plan& plan, const Stage& stage, Isa isa);

// "avx512_vnni"
std::string target_name(const x64::Multiplier& multiplier, Isa isa);

// A contraction of integers as the generators see it: its factors and its total are typed f32, and the kernel
// converts the total. A result that has to stay exact is stored as it is, in s32, and finished by another
// stage.
struct IntegerProduct {
  IntegerProduct(const Plan& original, const Stage& contraction);

  Plan plan;  // Only tensors: the original's, then that of the totals.
  Stage stage;
  std::vector<Stage> after = {};
};

// Makes the depth count words, and the right operand a view of them. False if they do not lie in whole words.
// With `right_is_padded`, zeros follow the right operand's last term.
bool count_words(Product& product, bool right_is_padded);

}  // namespace primjit::detail
