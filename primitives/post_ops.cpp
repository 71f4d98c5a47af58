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
  Chain(Builder& builder, const Operand& dst, const Indices& at, Number value)
      : builder_(builder), dst_(dst), at_(at), value_(std::move(value)) {}

  void apply(const EltwisePostOp& op, int /*position*/) {
    // Only relu reaches a split value, and it drops the negative part.
    value_ = value_.is_split() ? split({value_.value})
                               : Number{eltwise_function(op.algorithm, op.alpha, op.beta, value_.value)};
  }

  void apply(PreluPostOp op, int position) {
    value_ = {prelu_function(value_.value, load({post_op_arg(position), op.weights, "its weights"}))};
  }

  void apply(const SumPostOp& op, int /*position*/) {
    if (!stored_) stored_ = builder_.load_stored(dst_, at_, type_for(dst_));
    const Expr held = stored_as(op.type);
    if (value_.is_split()) {
      const Number term = combined(BinaryAlgorithm::sub, split({held}), {cast(op.zero_point, s64)});
      value_ = combined(BinaryAlgorithm::add, value_, term);
    } else {
      value_ = {add_scaled(value_.value, op.zero_point == 0 ? held : held - op.zero_point, op.scale)};
    }
  }

  void apply(BinaryPostOp op, int position) {
    check_condition(op.algorithm, op.condition);
    const Expr right = load({post_op_arg(position), op.operand, "its operand"});
    const Operand condition{post_op_condition_arg(position), op.condition, "its condition"};
    const bool selects = op.algorithm == BinaryAlgorithm::select;
    value_ = combined(op.algorithm, value_, {right},
                      selects ? builder_.load_condition(settled(condition), at_) : Expr());
  }

  Number stored_by(StoreMode mode) {
    const auto with_held = [&](BinaryAlgorithm algorithm) {
      return combined(algorithm, builder_.load_number(dst_, at_, value_.is_split(), value_.value->type),
                      value_);
    };
    switch (mode) {
      case StoreMode::assign: return value_;
      case StoreMode::add: return with_held(BinaryAlgorithm::add);
      case StoreMode::sub: return with_held(BinaryAlgorithm::sub);
      case StoreMode::mul: return with_held(BinaryAlgorithm::mul);
      case StoreMode::div: return with_held(BinaryAlgorithm::div);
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

  DataType type_for(const Operand& operand) const {
    return value_.is_split() ? widest_like(operand.type()) : value_.value->type;
  }

  Expr load(const Operand& operand) {
    return builder_.load_broadcast(settled(operand), at_, type_for(operand));
  }

  Builder& builder_;
  const Operand& dst_;
  const Indices& at_;
  Number value_;
  Expr stored_;
};

bool dst_has_zero_point(const Attributes& attributes) {
  return std::ranges::count(attributes.zero_points, Arg::dst, &Quantization::tensor) > 0;
}

// The result as the chain needs it. An integer stays one if dst, every operand and every operation allow it.
Number chain_start(const Attributes& attributes, const Number& result, DataType dst) {
  const DataType own = result.value->type;
  if (has_infinity(own)) return {cast(result.value, working_type(attributes, {own}, dst, false))};
  std::vector<DataType> types{own, dst};
  // A quotient may be rounded at once if storing it is all that is left.
  bool integral =
      attributes.store_mode != StoreMode::div || (!dst_has_zero_point(attributes) && dst != boolean);
  // Whether unsigned operands can give a negative value that matters.
  bool negative = result.is_split() || (attributes.store_mode == StoreMode::sub && dst == boolean);
  for (const PostOp& op : attributes.post_ops) {
    if (const auto* sum = std::get_if<SumPostOp>(&op)) {
      integral = integral && sum->scale == 1;
      negative = negative || sum->zero_point != 0 || sum->type == s8;
    } else if (const auto* eltwise = std::get_if<EltwisePostOp>(&op)) {
      integral = integral && eltwise->algorithm == EltwiseAlgorithm::relu && eltwise->alpha == 0;
    } else if (const auto* binary = std::get_if<BinaryPostOp>(&op); binary != nullptr && binary->operand) {
      integral = integral && binary->algorithm != BinaryAlgorithm::div;
      negative = negative || binary->algorithm == BinaryAlgorithm::sub;
      types.push_back(binary->operand.type());
    } else {
      integral = false;
    }
  }
  if (negative) types.push_back(s8);
  const DataType type = working_type(attributes, types, dst, integral, {Arg::dst});
  const bool splits = type == s64 && std::ranges::count(types, u64) > 0;
  return splits ? split(result) : Number{cast(joined(result, type), type)};
}

}  // namespace

Number apply_post_ops(Builder& builder, const Attributes& attributes, const Operand& dst, const Indices& at,
                      const Number& result) {
  Chain chain(builder, dst, at, chain_start(attributes, result, dst.type()));
  for (int position = 0; position < std::ssize(attributes.post_ops); ++position) {
    const auto apply = [&](const auto& op) { chain.apply(op, position); };
    in_context([&] { std::visit(apply, attributes.post_ops[position]); }, "post-op {}", position);
  }
  return chain.stored_by(attributes.store_mode);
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
