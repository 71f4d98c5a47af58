#pragma once

#include <primjit/attributes.hpp>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace primjit::bench {

/// The scales or the zero points of a tensor that is not known yet.
struct MaskedQuantization {
  Quantization layout = {};  ///< Without its mask.
  std::string mask = {};
  std::optional<double> value = {};  ///< Only with the mask "common".
};

struct QuantizationList {
  std::vector<MaskedQuantization> entries = {};
  std::string text = {};  ///< In its usual spelling.
};

/// "src:common:0.5+wei:per_ocic:f16:128x1". `usual_type` is f32 for scales and s32 for zero points.
QuantizationList parse_quantization(std::string_view text, DataType usual_type);

}  // namespace primjit::bench
