#pragma once

#include <primjit/dims.hpp>

#include <cstdint>
#include <string>
#include <string_view>

namespace primjit::bench {

inline constexpr std::int64_t max_mask = (std::int64_t{1} << max_rank) - 1;
/// The gates and the outputs of an rnn's weights.
inline constexpr int rnn_output_mask = 24;

/// The masks that the policies of these names stand for, on one tensor of one primitive.
struct Policies {
  std::int64_t per_oc = 2;
  std::int64_t per_ocic = 3;
  std::int64_t per_tensor = max_mask;
};

/// Checks a number or a policy, and returns its usual spelling: "common" for every form of 0.
std::string parse_mask(std::string_view text);

/// Bit d is set where the values vary along dimension d.
std::int64_t resolve_mask(std::string_view mask, const Policies& policies);

/// `dims` with a 1 wherever the mask has no bit.
Dims masked_dims(Dims dims, std::int64_t mask);

}  // namespace primjit::bench
