#include "primitives/builder.hpp"

#include <primjit/error.hpp>

#include "primitives/functions.hpp"
#include "primitives/operands.hpp"
#include "runtime/fail.hpp"
#include "runtime/layout.hpp"

namespace primjit::detail {
namespace {

// The chain of post-ops on one element of dst.
class Chain {
 public:
  Chain(Builder& builder, const MemoryDesc& dst, const std::vector<Index>& indices, Expr value)
      : builder_(builder), dst_(dst), indices_(indices), value_(std::move(value)) {}

  void add_held(double scale) {
    value_ = scale == 1 ? value_ + held() : fma(like_value(held()), scale, value_);
  }

  void apply(const EltwisePostOp& op, int /*position*/) {
    value_ = eltwise_function(op.algorithm, op.alpha, op.beta, value_);
  }

  void apply(const PreluPostOp& op, int position) {
    const Expr slope = like_value(load("its weights", post_op_arg(position), op.weights));
    value_ = select(value_ > 0, value_, value_ * slope);
  }

  void apply(const SumPostOp& op, int /*position*/) { add_held(op.scale); }

  void apply(const BinaryPostOp& op, int position) {
    const bool selects = op.algorithm == BinaryAlgorithm::select;
    if (op.condition && !selects)
      invalid("{} has a condition, which only select takes", to_string(op.algorithm));
    const Expr right = like_value(load("its operand", post_op_arg(position), op.operand));
    const Expr condition =
        selects ? load("its condition", post_op_condition_arg(position), op.condition) : Expr();
    value_ = binary_function(op.algorithm, value_, right, condition);
  }

  Expr stored(StoreMode mode) {
    switch (mode) {
      case StoreMode::assign: return value_;
      case StoreMode::add: return held() + value_;
      case StoreMode::sub: return held() - value_;
      case StoreMode::mul: return held() * value_;
      case StoreMode::div: return held() / value_;
    }
    invalid("store mode {} is unknown; expected assign, add, sub, mul or div", static_cast<int>(mode));
  }

 private:
  Expr like_value(const Expr& x) const { return cast(x, value_->type); }

  const Expr& held() {
    if (!held_) held_ = like_value(builder_.load(Arg::dst, dst_, indices_));
    return held_;
  }

  // An operand that is left to us is laid out like dst.
  Expr load(std::string_view name, Arg arg, const MemoryDesc& desc) {
    require_broadcasts(name, desc, dst_.dims());
    const MemoryDesc resolved =
        desc.rank() == dst_.rank() ? resolve(desc, stride_order(dst_)) : resolve_row_major(desc);
    return builder_.load(arg, resolved, broadcast(desc.dims(), indices_));
  }

  Builder& builder_;
  const MemoryDesc& dst_;
  const std::vector<Index>& indices_;
  Expr value_;
  Expr held_;
};

}  // namespace

Expr Builder::load(Arg arg, const MemoryDesc& desc, std::vector<Index> indices) {
  return plan_.load(stage_, {plan_.add_tensor(arg, desc), std::move(indices)});
}

Plan Builder::store(const MemoryDesc& dst, const std::vector<Index>& indices, Expr value,
                    const Attributes& attributes, double dst_scale) {
  if (overlaps_itself(dst)) {
    invalid("dst {} overlaps itself; an output needs a place for each element", to_string(dst));
  }
  Chain chain(*this, dst, indices, std::move(value));
  if (dst_scale != 0) chain.add_held(dst_scale);
  for (int position = 0; position < std::ssize(attributes.post_ops); ++position) {
    try {
      std::visit([&](const auto& op) { chain.apply(op, position); }, attributes.post_ops[position]);
    } catch (const Error& error) {
      fail(error.status(), "post-op {}: {}", position, error.what());
    }
  }
  const Expr stored = chain.stored(attributes.store_mode);
  stage_.stores.push_back({{plan_.add_tensor(Arg::dst, dst), indices}, stored});
  plan_.stages.push_back(std::move(stage_));
  return std::move(plan_);
}

}  // namespace primjit::detail
