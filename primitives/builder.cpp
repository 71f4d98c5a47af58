#include "primitives/builder.hpp"

#include <algorithm>
#include <utility>

#include "primitives/post_ops.hpp"
#include "primitives/quantization.hpp"
#include "runtime/fail.hpp"
#include "runtime/layout.hpp"

namespace primjit::detail {
namespace {

// Sums of integer products are typed for zero points of at most this magnitude.
constexpr double max_zero_point = 256;

bool is_quantized(const Attributes& attributes) {
  return !attributes.scales.empty() || !attributes.zero_points.empty();
}

bool uses_reduction(const Stage& stage, const std::optional<Access>& access) {
  return access && stage.is_elementwise({*access, {}});
}

double greatest_magnitude(DataType type, const Quantized& parameters) {
  return static_cast<double>(std::max(-lowest(type), highest(type))) +
         (parameters.zero_point ? max_zero_point : 0);
}

}  // namespace

DataType working_type(const Attributes& attributes, const std::vector<DataType>& inputs, DataType dst,
                      bool integral, std::initializer_list<Arg> scaled) {
  const auto fits_f32 = [](DataType type) { return value_type(type) == f32; };
  if (fits_f32(dst) && std::ranges::all_of(inputs, fits_f32)) return f32;
  const bool has_scale = std::ranges::any_of(attributes.scales, [&](const Quantization& each) {
    return scaled.size() == 0 || std::ranges::count(scaled, each.tensor) > 0;
  });
  if (!integral || has_scale || std::ranges::any_of(inputs, has_infinity)) return f64;
  const bool has_sign = !attributes.zero_points.empty() ||
                        std::ranges::any_of(inputs, [](DataType type) { return lowest(type) < 0; });
  return !has_sign && (dst == u64 || std::ranges::count(inputs, u64) > 0) ? u64 : s64;
}

bool alters_result(const Attributes& attributes) {
  return !attributes.post_ops.empty() || attributes.store_mode != StoreMode::assign ||
         is_quantized(attributes);
}

Builder::Builder(const Attributes& attributes, DataType type, Direction direction)
    : attributes_(attributes), type_(type) {
  if (attributes.math_mode < MathMode::strict || attributes.math_mode > MathMode::bf16)
    invalid("math mode {} is unknown; expected strict, tf32 or bf16", static_cast<int>(attributes.math_mode));
  if (is_backward(direction) && alters_result(attributes)) {
    invalid("the attributes have {}, but only a forward pass takes that, and the direction is {}",
            !attributes.scales.empty()        ? "scales"
            : !attributes.zero_points.empty() ? "zero points"
            : !attributes.post_ops.empty()    ? "post-ops"
                                              : "a store mode",
            to_string(direction));
  }
  check_quantization(attributes);
}

Indices Builder::reducing(const Dims& dims, const Dims& result) {
  const std::size_t missing = dims.size() - result.size();
  Indices indices;
  for (std::size_t d = 0; d < dims.size(); ++d)
    indices.push_back(axis(dims[d], dims[d] != (d < missing ? 1 : result[d - missing])));
  return indices;
}

Expr Builder::fold(Combiner combiner, const Expr& term) {
  return std::ranges::any_of(stage_.axes, &Axis::reduction) ? stage_.fold(combiner, term) : term;
}

int Builder::tensor_of(const Operand& operand) {
  return operand.tensor >= 0 ? operand.tensor : plan_.add_tensor(operand.arg, operand.desc);
}

Operand Builder::declared(Operand operand, std::optional<Arg> like) {
  operand.tensor = tensor_of(operand);
  operand.arg = like.value_or(operand.arg);
  return operand;
}

Operand Builder::scratch(const MemoryDesc& desc, Arg like) {
  return {like, descs_.emplace_back(desc), {}, plan_.add_tensor({}, desc)};
}

Expr Builder::load_stored(const Operand& operand, const Indices& at, DataType type) {
  return plan_.load(stage_, {tensor_of(operand), at}, type);
}

Expr Builder::load(const Operand& operand, const Indices& at, DataType type) {
  const Expr stored = load_stored(operand, at, or_default(type));
  return quantization_of(attributes_, operand, at, plan_).decode(plan_, stage_, stored);
}

Expr Builder::load_broadcast(const Operand& operand, const Indices& at, DataType type) {
  return load(operand, broadcast(operand.dims(), at), type);
}

Number Builder::with_zero_point(BinaryAlgorithm algorithm, const Operand& operand, const Indices& at,
                                const Number& x) {
  const std::optional<Access> zero_point = quantization_of(attributes_, operand, at, plan_).zero_point;
  return zero_point ? combined(algorithm, x, {plan_.load(stage_, *zero_point, s64)}) : x;
}

Number Builder::load_number(const Operand& operand, const Indices& at, bool splits, DataType type) {
  if (!splits) return {load(operand, at, type)};
  return with_zero_point(BinaryAlgorithm::sub, operand, at,
                         split({load_stored(operand, at, widest_like(operand.type()))}));
}

Expr Builder::load_condition(const Operand& operand, const Indices& at) {
  return load_stored(operand, broadcast(operand.dims(), at), operand.type() == f64 ? f64 : f32);
}

Expr Builder::sum_of_products(const Operand& a, const Indices& a_at, const Operand& b, const Indices& b_at) {
  tensor_of(a);
  tensor_of(b);
  Quantized of_a = quantization_of(attributes_, a, a_at, plan_);
  Quantized of_b = quantization_of(attributes_, b, b_at, plan_);
  std::vector<Access> outer_scales;
  for (std::optional<Access>* scale : {&of_a.scale, &of_b.scale}) {
    if (*scale && !uses_reduction(stage_, *scale)) outer_scales.push_back(*std::exchange(*scale, {}));
  }

  DataType type = type_;
  if (!has_infinity(a.type()) && !has_infinity(b.type()) && !of_a.scale && !of_b.scale) {
    const double bound = terms() * greatest_magnitude(a.type(), of_a) * greatest_magnitude(b.type(), of_b);
    type = bound < 0x1p31 ? s32 : s64;
  }
  const Expr x = of_a.decode(plan_, stage_, load_stored(a, a_at, type));
  const Expr total = stage_.sum(x * of_b.decode(plan_, stage_, load_stored(b, b_at, type)));
  Expr factor = 1;
  for (const Access& scale : outer_scales) factor = factor * plan_.load(stage_, scale, type_);
  return cast(total, type_) * factor;
}

void Builder::store_as_is(const Operand& operand, const Indices& at, const Expr& value) {
  if (overlaps_itself(operand.desc)) {
    invalid("{} {} overlaps itself; an output needs a place for each element",
            operand.tensor < 0 ? operand.name()
                               : to_string(plan_.tensors[operand.tensor].arg.value_or(operand.arg)),
            to_string(operand.desc));
  }
  stage_.stores.push_back({{tensor_of(operand), at}, value});
}

void Builder::store(const Operand& operand, const Indices& at, const Number& number) {
  const bool alters = operand.arg == Arg::dst && alters_result(attributes_);
  const Number result = alters ? apply_post_ops(*this, attributes_, operand, at, number) : number;
  store_as_is(operand, at,
              result.is_split()
                  ? joined(with_zero_point(BinaryAlgorithm::add, operand, at, result), operand.type())
                  : quantization_of(attributes_, operand, at, plan_).encode(plan_, stage_, result.value));
}

void Builder::copy(const Operand& from, const Indices& from_at, const Operand& to, const Indices& to_at) {
  const DataType type = alters_result(attributes_)
                            ? working_type(attributes_, {from.type()}, to.type(), true, {from.arg, to.arg})
                            : value_type(from.type());
  const bool splits = type == s64 && alters_result(attributes_) && (from.type() == u64 || to.type() == u64);
  store(to, to_at, load_number(from, from_at, splits, type));
}

int Builder::add_scratch(const MemoryDesc& model) {
  return plan_.add_tensor({}, laid_out_like(model, model.dims(), type_));
}

void Builder::end_stage() {
  Stage ended = std::exchange(stage_, {});
  if (!ended.stores.empty()) plan_.stages.push_back(std::move(ended));
}

void Builder::end_loop(std::int64_t turns, const Operands& moving, int step) {
  if (turns == 0) return plan_.stages.resize(loop_start_);
  Loop& loop = plan_.loops.emplace_back(Loop{loop_start_, plan_.stages.size(), turns});
  for (const Operand& operand : moving) {
    const std::int64_t stride = operand.desc.layout().strides[operand.rank() - 3];
    loop.moves.push_back({tensor_of(operand), step * stride * bits_of(operand.type()) / 8});
  }
}

Plan Builder::finish() {
  end_stage();
  require_quantization_used(attributes_, plan_);
  return std::move(plan_);
}

}  // namespace primjit::detail
