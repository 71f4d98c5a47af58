#pragma once

#include <string>
#include <string_view>

namespace primjit::bench {

/// benchdnn's names in the order of the library's enumerators, as choices for parse_choice.
const std::string& eltwise_names();
const std::string& binary_names();

/// A name in lower case, without the kind that oneDNN puts in front ("eltwise_", "pooling_"), and without
/// the endings _dst and _v2, which only choose another formula for the same gradient.
std::string bare_algorithm(std::string_view spelled);

}  // namespace primjit::bench
