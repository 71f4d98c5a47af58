// The forward hint. It only checks and completes the operation, so it plays no part in the cache's key.

#include <primjit/primitive_desc.hpp>

#include <tuple>

#include "primitives/choices.hpp"
#include "primitives/pass.hpp"
#include "runtime/fail.hpp"

namespace primjit {
namespace {

using namespace detail;

template <class Op>
concept Layer = requires(Op op) { op.direction; };

// Calls visit(name, value in a, value in b) for the fields that two passes of one layer must agree on.
template <Layer Op, class Visit> void for_each_parameter(const Op& a, const Op& b, const Visit& visit) {
  if constexpr (requires { a.strides; }) {
    visit("strides", a.strides, b.strides);
    visit("dilation", a.dilation, b.dilation);
    visit("padding", a.padding, b.padding);
    visit("padding_end", a.padding_end, b.padding_end);
  }
  if constexpr (requires { to_string(a.algorithm); })
    visit("algorithm", to_string(a.algorithm), to_string(b.algorithm));
  if constexpr (requires { a.kernel; }) visit("kernel", a.kernel, b.kernel);
  if constexpr (requires { a.alpha; }) {
    visit("alpha", a.alpha, b.alpha);
    visit("beta", a.beta, b.beta);
  }
  if constexpr (requires { a.k; }) {
    visit("size", a.size, b.size);
    visit("k", a.k, b.k);
  }
  if constexpr (requires { a.axis; }) visit("axis", a.axis, b.axis);
  if constexpr (requires { a.logarithm; }) visit("logarithm", a.logarithm, b.logarithm);
  if constexpr (requires { a.groups; }) visit("groups", a.groups, b.groups);
  if constexpr (requires { a.epsilon; }) {
    visit("epsilon", a.epsilon, b.epsilon);
    visit("given_statistics", a.given_statistics, b.given_statistics);
    visit("scale", to_string(a.scale), to_string(a.scale && b.scale ? a.scale : b.scale));
  }
  if constexpr (requires { a.order; }) {
    visit("order", to_string(a.order), to_string(b.order));
    visit("activation", to_string(a.activation), to_string(b.activation));
    visit("peephole_weights", a.peephole_weights.dims(), b.peephole_weights.dims());
    visit("projection_weights", a.projection_weights.dims(), b.projection_weights.dims());
  }
  if constexpr (requires { a.relu; }) visit("relu", a.relu, b.relu);
  if constexpr (requires { a.rms; }) visit("rms", a.rms, b.rms);
}

// Packed weights suit the forward pass alone.
void follow(std::string_view name, MemoryDesc& desc, const MemoryDesc& forward) {
  if (!desc) return;
  if (desc.dims() != forward.dims()) {
    invalid("{} is {}, but the hint's tensor is {}", name, to_string(desc.dims()), to_string(forward.dims()));
  }
  if (forward.format() == Format::strided) resolve_like(desc, forward);
}

void inherit(std::string_view name, MemoryDesc& desc, const MemoryDesc& forward) {
  default_to(desc, forward);
  follow(name, desc, forward);
}

template <Layer Op> void complete(Op& op, const Op& forward) {
  if (!is_backward(op.direction))
    invalid("direction is {}, but only a backward pass takes a hint", to_string(op.direction));
  if (is_backward(forward.direction))
    invalid("the hint's direction is {}, expected a forward pass", to_string(forward.direction));
  inherit("src", op.src, forward.src);
  inherit("dst", op.dst, forward.dst);
  follow("diff_src", op.diff_src, forward.src);
  follow("diff_dst", op.diff_dst, forward.dst);
  if constexpr (requires { op.weights; }) {
    // Weights that are `any` stay so: a backward pass reads them best in a layout of its own.
    if (op.direction == Direction::backward_weights) default_to(op.diff_weights, op.weights);
    if (op.weights.format() != Format::any || op.weights.dims() != forward.weights.dims())
      inherit("weights", op.weights, forward.weights);
    follow("diff_weights", op.diff_weights, forward.weights);
  }
  if constexpr (std::is_same_v<Op, Rnn>) {
    if (op.state_weights.format() != Format::any || op.state_weights.dims() != forward.state_weights.dims())
      inherit("state_weights", op.state_weights, forward.state_weights);
    for (const auto optional :
         {&Rnn::bias, &Rnn::peephole_weights, &Rnn::projection_weights, &Rnn::attention})
      default_to(op.*optional, forward.*optional);
    for (const auto& [arg, state, gradient] :
         {std::tuple(Arg::src_state, &Rnn::src_state, &Rnn::diff_src_state),
          {Arg::src_cell, &Rnn::src_cell, &Rnn::diff_src_cell},
          {Arg::dst_state, &Rnn::dst_state, &Rnn::diff_dst_state},
          {Arg::dst_cell, &Rnn::dst_cell, &Rnn::diff_dst_cell}}) {
      if (!(forward.*state)) continue;
      inherit(to_string(arg), op.*state, forward.*state);
      follow("diff_" + to_string(arg), op.*gradient, forward.*state);
    }
  }
  if constexpr (requires { op.statistics; }) inherit("statistics", op.statistics, forward.statistics);
  // These read no dst, whose descriptor only gives the workspace its layout.
  if constexpr (std::is_same_v<Op, Pooling> || std::is_same_v<Op, BatchNormalization>) {
    default_to(op.diff_dst, op.dst);
    op.dst = forward.dst;
  }
}

Operation completed(Operation operation, const Engine& engine, const PrimitiveDesc& forward) {
  naming(operation, [&] {
    if (operation.index() != forward.operation().index())
      invalid("the hint is a {}, expected a forward pass of the same kind", to_string(forward.kind()));
    if (engine != forward.engine()) invalid("the hint is for another engine");
    std::visit(
        [&]<class Op>(Op& op) {
          if constexpr (Layer<Op>) {
            complete(op, *forward.operation_as<Op>());
          } else {
            invalid("it has no backward pass, so it takes no hint");
          }
        },
        operation);
  });
  return operation;
}

struct RequireEqual {
  template <class T> void operator()(std::string_view name, const T& own, const T& forward) const {
    if (own != forward) invalid("{} is {}, but in the hint it is {}", name, own, forward);
  }
  void operator()(std::string_view name, const Dims& own, const Dims& forward) const {
    if (own != forward) (*this)(name, to_string(own), to_string(forward));
  }
};

}  // namespace

// The parameters are compared afterwards, when both passes have their defaults filled in.
PrimitiveDesc::PrimitiveDesc(const Operation& operation, const Attributes& attributes, const Engine& engine,
                             const PrimitiveDesc& forward)
    : PrimitiveDesc(completed(operation, engine, forward), attributes, engine) {
  naming(operation, [&] {
    std::visit(
        [&]<class Op>(const Op& op) {
          if constexpr (Layer<Op>) for_each_parameter(op, *forward.operation_as<Op>(), RequireEqual());
        },
        this->operation());
    if (workspace_desc() && !forward.workspace_desc())
      invalid("the hint's direction is forward, expected forward_training, which writes the workspace");
    if (workspace_desc() && workspace_desc().type() != forward.workspace_desc().type())
      invalid("it computes in {}, but the hint in {}", to_string(workspace_desc().type()),
              to_string(forward.workspace_desc().type()));
  });
}

}  // namespace primjit
