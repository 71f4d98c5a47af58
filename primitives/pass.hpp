#pragma once

#include <primjit/operations/direction.hpp>

#include "primitives/operands.hpp"

// Which of an operation's tensors a direction works on.
namespace primjit::detail {

constexpr bool is_backward(Direction direction) {
  return direction != Direction::forward && direction != Direction::forward_training;
}

// An absent descriptor becomes `model`, with the layout `any` if that is packed.
void default_to(MemoryDesc& desc, const MemoryDesc& model);

inline Operand gradient(Arg arg, MemoryDesc& desc, const MemoryDesc& tensor) {
  default_to(desc, tensor);
  return {arg, desc};
}

// The two ends of a layer: src and dst, or their gradients.
struct LayerPass {
  Direction direction;
  Operand src;
  Operand dst;

  bool backward() const { return is_backward(direction); }
  const Operand& from() const { return backward() ? dst : src; }
  const Operand& to() const { return backward() ? src : dst; }
};

// Throws for an unknown direction, and for the one that the primitive lacks.
void require_direction(Direction direction, Direction lacking);

template <class Layer> LayerPass pass_of(Layer& op, Direction lacking = Direction::backward_weights) {
  require_direction(op.direction, lacking);
  const bool gives_diff_src = is_backward(op.direction) && op.direction != Direction::backward_weights;
  return {
      op.direction, gives_diff_src ? gradient(Arg::diff_src, op.diff_src, op.src) : Operand{Arg::src, op.src},
      is_backward(op.direction) ? gradient(Arg::diff_dst, op.diff_dst, op.dst) : Operand{Arg::dst, op.dst}};
}

// Requires floats, or in a forward pass s8, u8 or s32, and gives the type to compute in.
DataType float_type(Direction direction, const Operands& operands);

enum class Shape {
  general,  // Any rank. `any` is row-major.
  image,    // N x C, and up to three more dimensions. `any` is channels-last.
};

// For a layer that keeps its shape: checks the dimensions of its two ends and of `data`, which every pass
// uses, and resolves their layouts.
void settle_alike(const LayerPass& pass, const Operand& data, Shape shape);

// A workspace is laid out like the forward pass's dst, which a backward pass infers from the operation's
// `src` and `dst` as well as it can.
MemoryDesc workspace_of(const LayerPass& pass, MemoryDesc src, MemoryDesc dst, DataType type);

}  // namespace primjit::detail
