#include <limits>

#include "primitives/definition.hpp"
#include "primitives/sliding.hpp"
#include "runtime/fail.hpp"

namespace primjit::detail {
namespace {

// Taps are numbered in an s32 workspace.
constexpr double max_taps = 0x1p31;

double taps_of(const Pooling& op) {
  double taps = 1;
  for (const std::int64_t size : op.kernel) taps *= static_cast<double>(size);
  return taps;
}

// How many taps of the window at `at` in dst lie inside src along spatial dimension d; at most 0 for none.
Expr taps_inside(Builder& b, const Pooling& op, const LayerPass& pass, const Indices& at, std::size_t d) {
  const auto taps_before = [&](std::int64_t element) {
    return b.value_of((at[2 + d] * -op.strides[d] + (element + op.padding[d] + op.dilation[d] - 1)) /
                      op.dilation[d]);
  };
  const Expr end = min(taps_before(pass.src.dims()[2 + d]), static_cast<double>(op.kernel[d]));
  return end - max(taps_before(0), 0);
}

// What an average divides by, for the window at `at` in dst. An empty window's sum is 0, whatever this is.
Expr divisor(Builder& b, const Pooling& op, const LayerPass& pass, const Indices& at) {
  double whole = 1;
  Expr cut = 1;
  for (std::size_t d = 0; d < op.kernel.size(); ++d) {
    if (op.algorithm == PoolingAlgorithm::average_with_padding ||
        (op.padding[d] <= 0 && op.padding_end[d] <= 0)) {
      whole *= static_cast<double>(op.kernel[d]);
    } else {
      cut = cut * max(taps_inside(b, op, pass, at, d), 1);
    }
  }
  return cast(cut * whole, b.type());
}

// As in oneDNN, the maximum of a window that lies wholly in the padding is finite.
Expr unless_empty(Builder& b, const Pooling& op, const LayerPass& pass, const Indices& at, Expr greatest) {
  for (std::size_t d = 0; d < op.kernel.size(); ++d) {
    const std::int64_t padding = std::max(op.padding[d], op.padding_end[d]);
    const bool may_miss = padding > (op.kernel[d] - 1) * op.dilation[d] ||
                          (padding > 0 && op.dilation[d] > pass.src.dims()[2 + d]);
    if (may_miss)
      greatest =
          select(taps_inside(b, op, pass, at, d) > 0, greatest, static_cast<double>(lowest(pass.dst.type())));
  }
  return greatest;
}

Expr tap_number(Builder& b, const Pooling& op, const Indices& taps) {
  Index number;
  for (std::size_t d = 0; d < taps.size(); ++d) number = number * op.kernel[d] + taps[d];
  return b.value_of(number);
}

// The number of the first tap that is NaN, or else of the first that has the greatest value.
Expr first_greatest(Builder& b, const Expr& x, const Expr& greatest, const Expr& tap) {
  const Expr unless_number = select(equal(x, x), std::numeric_limits<double>::infinity(), tap);
  return b.fold(Combiner::min, select(equal(x, greatest), tap, unless_number));
}

void add_stage(Builder& b, const Pooling& op, const LayerPass& pass, const Operand& workspace,
               const Walks& walks) {
  Indices from = b.parallel({pass.src.dims()[0], pass.src.dims()[1]});
  Indices to = from;
  Indices taps;
  add_walks(b, walks, from, to, taps);
  const Expr x = b.load(pass.from(), from);
  Expr result;
  if (op.algorithm != PoolingAlgorithm::max) {
    const Expr count = divisor(b, op, pass, pass.backward() ? from : to);
    result = pass.backward() && count->op != Op::constant ? b.sum(x * (1 / count)) : b.sum(x) / count;
  } else if (pass.backward()) {
    result = b.sum(select(equal(b.load(workspace, from), tap_number(b, op, taps)), x, 0));
  } else {
    result = b.fold(Combiner::max, x);
    if (workspace.desc) b.store(workspace, to, first_greatest(b, x, result, tap_number(b, op, taps)));
    result = unless_empty(b, op, pass, to, result);
  }
  b.store(pass.to(), to, result);
  b.end_stage();
}

}  // namespace

Definition define(Pooling op, const Attributes& attributes) {
  const LayerPass pass = pass_of(op);
  to_string(op.algorithm);  // Throws for an unknown one.
  require_rank(pass.src, 3, 5);
  const Sliding sliding{op.kernel, op.strides, op.dilation, op.padding, op.padding_end};
  resolve_lists(sliding, pass.src.rank() - 2);
  const double taps = taps_of(op);
  if (taps > max_taps) invalid("kernel {} has {} taps, expected at most 2^31", to_string(op.kernel), taps);
  require_narrowed(sliding, pass.src, pass.dst, pass.src.dims()[1]);
  resolve_alike({pass.src, pass.dst}, channels_last(pass.src.rank()));
  MemoryDesc workspace;
  if (op.algorithm == PoolingAlgorithm::max && op.direction != Direction::forward)
    workspace = workspace_of(pass, op.src, op.dst, taps <= 256 ? u8 : s32);

  const DataType type = float_type(op.direction, {pass.src, pass.dst});
  Builder b(attributes, taps > 0x1p24 ? f64 : type, op.direction);  // The type must hold a tap's number.
  for (const Walks& walks : stages_of(sliding, pass.from(), pass.to(), pass.backward()))
    add_stage(b, op, pass, {Arg::workspace, workspace}, walks);
  return {op, b.finish()};
}

}  // namespace primjit::detail
