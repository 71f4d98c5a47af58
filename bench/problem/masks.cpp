#include "bench/problem/masks.hpp"

#include "bench/problem/text.hpp"

namespace primjit::bench {

std::string parse_mask(std::string_view text) {
  const std::string mask = lower_case(text);
  return resolve_mask(mask, {}) == 0 ? "common" : mask;
}

std::int64_t resolve_mask(std::string_view mask, const Policies& policies) {
  if (is_among(mask, "common host_scalar")) return 0;
  if (mask == "per_oc") return policies.per_oc;
  if (mask == "per_ocic") return policies.per_ocic;
  if (mask == "per_tensor") return policies.per_tensor;
  constexpr std::string_view per_dim = "per_dim_";
  if (mask.starts_with(per_dim) && mask != per_dim) {
    std::int64_t bits = 0;
    for (std::size_t i = per_dim.size(); i < mask.size(); ++i) {
      bits |= std::int64_t{1} << parse_integer(mask.substr(i, 1), 0, 9);
    }
    return bits;
  }
  if (mask.find_first_not_of("0123456789") != std::string_view::npos) {
    reject("expected a mask (a number, common, per_oc, per_ocic, per_tensor or per_dim_N), got '{}'", mask);
  }
  return parse_integer(mask, 0, max_mask);
}

Dims masked_dims(Dims dims, std::int64_t mask) {
  for (std::size_t i = 0; i < dims.size(); ++i) {
    if ((mask >> i & 1) == 0) dims[i] = 1;
  }
  return dims;
}

}  // namespace primjit::bench
