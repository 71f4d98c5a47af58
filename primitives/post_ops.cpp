#include "primitives/post_ops.hpp"

#include <primjit/unstable.hpp>

#include <algorithm>

#include "primitives/functions.hpp"
#include "runtime/fail.hpp"

namespace primjit::detail {
namespace {

// The chain of post-ops on one element of dst.
class Chain {
 public:
  Chain(Builder& builder, const Operand& dst, const Indices& at, Expr value)
      : builder_(builder), dst_(dst), at_(at), value_(std::move(value)) {}

  void apply(const EltwisePostOp& op, int /*position*/) {
    value_ = eltwise_function(op.algorithm, op.alpha, op.beta, value_);
  }

  void apply(PreluPostOp op, int position) {
    value_ = prelu_function(value_, load({post_op_arg(position), op.weights, "its weights"}));
  }

  void apply(const SumPostOp& op, int /*position*/) {
    if (!stored_) stored_ = builder_.load_stored(dst_, at_, value_->type);
    const Expr held = stored_as(op.type);
    value_ = add_scaled(value_, op.zero_point == 0 ? held : held - op.zero_point, op.scale);
  }

  void apply(BinaryPostOp op, int position) {
    check_condition(op.algorithm, op.condition);
    const Expr right = load({post_op_arg(position), op.operand, "its operand"});
    const Operand condition{post_op_condition_arg(position), op.condition, "its condition"};
    const bool selects = op.algorithm == BinaryAlgorithm::select;
    value_ = binary_function(op.algorithm, value_, right,
                             selects ? builder_.load_condition(settled(condition), at_) : Expr());
  }

  Expr combined(StoreMode mode, bool has_zero_point) {
    // A u64 in dst keeps its range beside a signed value, which is then split into its two signs.
    const bool splits =
        mode != StoreMode::assign && value_->type == s64 && dst_.type() == u64 && !has_zero_point;
    Expr value = splits ? cast(value_, u64) : value_;
    const auto held = [&] { return builder_.load(dst_, at_, value->type); };
    const auto below_zero = [&] { return select(value_ < 0, cast(-1 - value_, u64) + 1, 0); };
    switch (mode) {
      case StoreMode::assign: return value;
      case StoreMode::add: return splits ? held() + value - below_zero() : held() + value;
      case StoreMode::sub: return splits ? held() - value + below_zero() : held() - value;
      case StoreMode::mul: return held() * value;
      case StoreMode::div: return splits ? select(value_ < 0, 0, held() / value) : held() / value;
    }
    invalid("store mode {} is unknown; expected assign, add, sub, mul or div", static_cast<int>(mode));
  }

 private:
  // What the bits in dst mean in another type.
  Expr stored_as(DataType type) const {
    if (type == undef || type == dst_.type()) return stored_;
    if (type == u8 && dst_.type() == s8) return select(stored_ < 0, stored_ + 256, stored_);
    if (type == s8 && dst_.type() == u8) return select(stored_ > 127, stored_ - 256, stored_);
    invalid("sum has type {}, expected {} as dst has; only s8 and u8 may stand for each other",
            to_string(type), to_string(dst_.type()));
  }

  Operand settled(const Operand& operand) const {
    require_broadcasts(operand, dst_);
    resolve_like(operand.desc, dst_.desc);
    return operand;
  }

  Expr load(const Operand& operand) { return builder_.load_broadcast(settled(operand), at_, value_->type); }

  Builder& builder_;
  const Operand& dst_;
  const Indices& at_;
  Expr value_;
  Expr stored_;
};

bool dst_has_zero_point(const Attributes& attributes) {
  return std::ranges::count(attributes.zero_points, Arg::dst, &Quantization::tensor) > 0;
}

}  // namespace

DataType chain_type(const Attributes& attributes, DataType result, DataType dst) {
  if (has_infinity(result)) return working_type(attributes, {result}, dst, false);
  std::vector<DataType> types{result, dst};
  // A quotient may be rounded at once if storing it is all that is left.
  bool integral =
      attributes.store_mode != StoreMode::div || (!dst_has_zero_point(attributes) && dst != boolean);
  for (const PostOp& op : attributes.post_ops) {
    if (const auto* sum = std::get_if<SumPostOp>(&op)) {
      integral = integral && sum->scale == 1;
      if (sum->zero_point != 0 || sum->type == s8) types.push_back(s8);  // A term may be negative.
    } else if (const auto* eltwise = std::get_if<EltwisePostOp>(&op)) {
      integral = integral && eltwise->algorithm == EltwiseAlgorithm::relu && eltwise->alpha == 0;
    } else if (const auto* binary = std::get_if<BinaryPostOp>(&op); binary != nullptr && binary->operand) {
      integral = integral && binary->algorithm != BinaryAlgorithm::div;
      types.push_back(binary->operand.type());
      // What follows may bring a negative difference back into the range of dst.
      const bool is_last = &op == &attributes.post_ops.back() && attributes.store_mode == StoreMode::assign;
      if (binary->algorithm == BinaryAlgorithm::sub && !is_last && dst != u64) types.push_back(s8);
    } else {
      integral = false;
    }
  }
  return working_type(attributes, types, dst, integral, {Arg::dst});
}

Expr apply_post_ops(Builder& builder, const Attributes& attributes, const Operand& dst, const Indices& at,
                    const Expr& result) {
  Chain chain(builder, dst, at, cast(result, chain_type(attributes, result->type, dst.type())));
  for (int position = 0; position < std::ssize(attributes.post_ops); ++position) {
    const auto apply = [&](const auto& op) { chain.apply(op, position); };
    in_context([&] { std::visit(apply, attributes.post_ops[position]); }, "post-op {}", position);
  }
  return chain.combined(attributes.store_mode, dst_has_zero_point(attributes));
}

}  // namespace primjit::detail

bool primjit::unstable::reads_dst(const Operation& operation, const Attributes& attributes) {
  const auto is_sum = [](const PostOp& op) { return std::holds_alternative<SumPostOp>(op); };
  const auto* gemm = std::get_if<Gemm>(&operation);
  return attributes.store_mode != StoreMode::assign || std::ranges::any_of(attributes.post_ops, is_sum) ||
         (gemm != nullptr && gemm->beta != 0);
}

primjit::PostOp primjit::eltwise(EltwiseAlgorithm algorithm) {
  using enum EltwiseAlgorithm;
  switch (algorithm) {
    case linear:
    case clip:
    case pow:
      detail::invalid("eltwise: {} has no usual parameters; give alpha and beta", to_string(algorithm));
    case elu:
    case softplus:
    case swish: return eltwise(algorithm, 1);
    case hardswish:
    case hardsigmoid: return eltwise(algorithm, 1.0F / 6, 0.5F);
    default: return eltwise(algorithm, 0);
  }
}
