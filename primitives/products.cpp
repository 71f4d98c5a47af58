#include "primitives/products.hpp"

#include <algorithm>

namespace primjit::detail {

DataType product_type(const ProductPass& pass, const Attributes& attributes) {
  if (pass.backward()) {
    Operands operands{pass.src, pass.weights, pass.dst};
    if (pass.biased()) operands.push_back(pass.bias);
    return float_type(pass.direction, operands);
  }
  require_float(pass.src, {s8, u8});
  require_float(pass.weights, {s8, u8, s4, u4});
  require_float(pass.bias, {s8, u8, s32});
  require_float(pass.dst, {s8, u8, s32});
  std::vector<DataType> inputs{pass.src.type(), pass.weights.type()};
  // An s32 bias is no reason to leave f32, where dst holds no more than that.
  if (pass.biased() && pass.bias.type() != s32) inputs.push_back(pass.bias.type());
  return working_type(attributes, inputs, pass.dst.type(), pass.dst.type() == s32);
}

int terms_per_word(const ProductPass& pass, const Attributes& attributes) {
  if (!pass.from().desc) return 1;
  const DataType data = pass.from().type();
  const DataType weights = pass.weights.type();
  if (bits_of(weights) == 4) return 8;
  const auto has_groups = [](const Quantization& each) { return !each.groups.empty(); };
  if (std::ranges::any_of(attributes.scales, has_groups)) return 1;
  if (data == bf16 && weights == bf16) return attributes.zero_points.empty() ? 2 : 1;
  return (data == s8 || data == u8) && (weights == s8 || weights == u8) ? 4 : 1;
}

void settle_channel_bias(const ProductPass& pass) {
  if (!pass.biased()) return;
  require_dims(pass.bias, {pass.dst.dims()[1]}, "for the output channels");
  resolve_row_major(pass.bias.desc);
}

void add_bias_gradient(Builder& builder, const ProductPass& pass) {
  if (!pass.biased()) return;
  Indices at;
  for (std::size_t d = 0; d < pass.dst.rank(); ++d) at.push_back(builder.axis(pass.dst.dims()[d], d != 1));
  builder.store(pass.bias, {at[1]}, builder.sum(builder.load(pass.dst, at)));
  builder.end_stage();
}

}  // namespace primjit::detail
