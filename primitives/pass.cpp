#include "primitives/pass.hpp"

#include "runtime/fail.hpp"

namespace primjit::detail {

void default_to(MemoryDesc& desc, const MemoryDesc& model) {
  if (!desc) desc = model.format() == Format::packed ? MemoryDesc(model.dims(), model.type(), "any") : model;
}

void require_direction(Direction direction, Direction lacking) {
  const std::string_view name = to_string(direction);
  if (direction != lacking) return;
  invalid("direction is {}, expected forward, forward_training, backward_data or {}", name,
          to_string(lacking == Direction::backward ? Direction::backward_weights : Direction::backward));
}

DataType float_type(Direction direction, const Operands& operands) {
  DataType type = f32;
  for (const Operand& operand : operands) {
    if (is_backward(direction)) require_float(operand);
    require_float(operand, {s8, u8, s32});
    if (operand.type() == f64 || operand.type() == s32) type = f64;
  }
  return type;
}

void settle_alike(const LayerPass& pass, const Operand& data, Shape shape) {
  const Operands operands{pass.from(), data, pass.to()};
  if (shape == Shape::image) require_rank(data, 2, 5);
  require_same_dims(operands);
  resolve_alike(operands, shape == Shape::image ? channels_last(data.rank()) : row_major(data.rank()));
}

MemoryDesc workspace_of(const LayerPass& pass, MemoryDesc src, MemoryDesc dst, DataType type) {
  if (dst.dims() != pass.dst.dims()) dst = pass.dst.desc;
  if (src.rank() != dst.rank()) src = dst;
  resolve_alike({{Arg::src, src}, {Arg::dst, dst}}, channels_last(dst.rank()));
  return laid_out_like(dst, dst.dims(), type);
}

}  // namespace primjit::detail
