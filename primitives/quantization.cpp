#include "primitives/quantization.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "runtime/arithmetic.hpp"
#include "runtime/fail.hpp"

namespace primjit::detail {
namespace {

struct Kind {
  std::vector<Quantization> Attributes::* list;
  Arg (*arg)(Arg tensor);
  std::string_view name;
  std::span<const DataType> types;  // The default first.
};

constexpr std::array scale_types{f32, f64, f16, bf16};
constexpr std::array zero_point_types{s32, s8, u8, s4, u4};
constexpr Kind scales{&Attributes::scales, scales_arg, "scales", scale_types};
constexpr Kind zero_points{&Attributes::zero_points, zero_points_arg, "zero points", zero_point_types};

bool may_be_quantized(Arg arg) {
  return arg == Arg::src || arg == Arg::weights || arg == Arg::dst || arg == Arg::state_weights ||
         arg == Arg::projection_weights || arg == Arg::keys || arg == Arg::values ||
         (arg >= src_arg(1) && arg < src_arg(max_sources));
}

std::optional<Access> access_of(const Kind& kind, const Attributes& attributes, const Operand& operand,
                                const std::vector<Index>& at, Plan& plan) {
  const std::vector<Quantization>& list = attributes.*kind.list;
  const auto found = std::ranges::find(list, operand.arg, &Quantization::tensor);
  if (found == list.end()) return {};
  const auto& [tensor, mask, groups, type] = *found;
  const auto refuse = [&](std::string_view reason) {
    invalid("the {} of {} {} have mask {} and groups ({}), expected {}", kind.name, operand.name(),
            to_string(operand.dims()), found->mask, fmt::join(found->groups, ", "), reason);
  };
  const std::size_t rank = operand.rank();
  if (mask < 0 || mask >> rank != 0) refuse(fmt::format("a mask from 0 to {}", (1 << rank) - 1));
  if (groups.size() > rank) refuse("at most one group size for each dimension");

  Dims dims;
  Access access;
  for (std::size_t d = 0; d < rank; ++d) {
    const std::int64_t group = d + groups.size() < rank ? 1 : groups[d + groups.size() - rank];
    const bool varies = (mask >> d & 1) != 0;
    if (group < 1 || group > max_elements) refuse("group sizes from 1 to 2^56");
    if (group > 1 && !varies) refuse(fmt::format("bit {} in the mask, as that dimension has groups", d));
    dims.push_back(varies ? ceil_div(operand.dims()[d], group) : 1);
    access.indices.push_back(dims[d] == 1 ? Index() : at[d] / group);
  }
  access.tensor = plan.add_tensor(kind.arg(tensor), MemoryDesc(dims, type == undef ? kind.types[0] : type));
  return access;
}

}  // namespace

Expr Quantized::decode(const Plan& plan, Stage& stage, Expr stored) const {
  if (zero_point) stored = stored - plan.load(stage, *zero_point, stored->type);
  return scale ? stored * plan.load(stage, *scale, stored->type) : stored;
}

Expr Quantized::encode(const Plan& plan, Stage& stage, Expr value) const {
  if (scale) value = value / plan.load(stage, *scale, value->type);
  return zero_point ? value + plan.load(stage, *zero_point, value->type) : value;
}

Quantized quantization_of(const Attributes& attributes, const Operand& operand, const std::vector<Index>& at,
                          Plan& plan) {
  return {access_of(scales, attributes, operand, at, plan),
          access_of(zero_points, attributes, operand, at, plan)};
}

void check_quantization(const Attributes& attributes) {
  for (const Kind& kind : {scales, zero_points}) {
    const std::vector<Quantization>& list = attributes.*kind.list;
    for (const Quantization& each : list) {
      const std::string tensor = to_string(each.tensor);
      if (!may_be_quantized(each.tensor))
        invalid("{} are given for {}, expected a source, weights or dst", kind.name, tensor);
      if (&*std::ranges::find(list, each.tensor, &Quantization::tensor) != &each)
        invalid("{} are given twice for {}, expected once", kind.name, tensor);
      if (each.type == undef || std::ranges::count(kind.types, each.type) > 0) continue;
      std::vector<std::string_view> names;
      for (const DataType type : kind.types) names.push_back(to_string(type));
      invalid("the {} of {} have type {}, expected one of {}", kind.name, tensor, to_string(each.type),
              fmt::join(names, ", "));
    }
  }
}

void require_quantization_used(const Attributes& attributes, const Plan& plan) {
  for (const Kind& kind : {scales, zero_points}) {
    for (const Quantization& each : attributes.*kind.list) {
      if (std::ranges::find(plan.tensors, kind.arg(each.tensor), &Tensor::arg) != plan.tensors.end())
        continue;
      invalid("{} are given for {}, expected a tensor whose values this primitive computes with", kind.name,
              to_string(each.tensor));
    }
  }
}

}  // namespace primjit::detail
