// What keeps a stage off the x86 generators.

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "primitives/drivers/nest.hpp"

namespace primjit::detail {
namespace {

std::string name_of(const Tensor& tensor) { return tensor.arg ? to_string(*tensor.arg) : "a scratch tensor"; }

std::string type_obstacle(const Tensor& tensor, const Stage& stage, const Access& access, bool is_product) {
  const DataType type = tensor.desc.type();
  if (!x64::supports(type)) {
    return fmt::format("{} has type {}; kernels load and store f32, s32 and the types of up to 16 bits",
                       name_of(tensor), to_string(type));
  }
  const bool is_map = stage.folds.empty();
  if (bits_of(type) == 4 && !is_map && !is_product)
    return fmt::format("{} has type {}, which only maps and products take", name_of(tensor), to_string(type));
  for (std::size_t dim = 0; dim < tensor.desc.rank(); ++dim) {
    const int64_t divisor = access.indices[dim].divisor;
    if (divisor == 1 || tensor.desc.dims()[dim] == 1) continue;
    if (!is_in_groups(tensor.desc, access, dim) ||
        !(is_map || (is_product && std::has_single_bit<std::uint64_t>(divisor))))
      return fmt::format("an index of {} is divided", name_of(tensor));
  }
  return "";
}

std::string reach_obstacle(const Tensor& tensor, const Stage& stage, const Access& access) {
  double reach = 0;
  for (std::size_t dim = 0; dim < tensor.desc.rank(); ++dim) {
    if (tensor.desc.dims()[dim] == 1) continue;
    double span = std::abs(static_cast<double>(access.indices[dim].constant));
    for (const auto [axis, coefficient] : access.indices[dim].terms) {
      span += std::abs(static_cast<double>(coefficient * (stage.axes[axis].extent - 1)));
    }
    reach += span * static_cast<double>(tensor.desc.layout().strides[dim]);
  }
  // With this margin, no offset of a tile can overflow.
  return reach > 0x1p52 ? fmt::format("{} spans more than 2^52 elements", name_of(tensor)) : "";
}

std::string value_obstacle(const Program& program, Isa isa) {
  for (const Instruction& step : program) {
    const bool is_mask = is_comparison(step.op) && &step != &program.back();
    const DataType type = step.op == Op::cast ? program[step.operands[0]].type : step.type;
    if (step.op == Op::cast || (type != f32 && type != undef && !is_mask))
      return fmt::format("it computes in {}, and kernels in f32", to_string(type == f32 ? step.type : type));
  }
  // A short program cannot run out, and is not worth expanding to see. A store may need two more.
  const int registers = program.size() > 16 ? x64::registers_for(program, isa) + 2 : 0;
  return registers >= x64::registers_of(isa) ? fmt::format("its expression needs {} registers", registers)
                                             : "";
}

}  // namespace

std::string x64_obstacle(const Plan& plan, const Stage& stage, Isa isa, bool converts_factors) {
  std::string obstacle;
  const auto note = [&](std::string found) {
    if (obstacle.empty()) obstacle = std::move(found);
  };
  const Store& store = stage.stores[0];
  const Program epilogue = flatten(store.value);
  const bool empty = sums_nothing(plan, stage);
  const auto check = [&](const Access& access, bool converted) {
    if (!converted) note(type_obstacle(plan.tensors[access.tensor], stage, access, converts_factors));
    if (!empty) note(reach_obstacle(plan.tensors[access.tensor], stage, access));
  };
  check(store.access, false);
  for (int i = 0; i < std::ssize(stage.loads); ++i) {
    const auto loads_it = [&](const Instruction& step) { return step.op == Op::load && step.immediate == i; };
    check(stage.loads[i], converts_factors && std::ranges::none_of(epilogue, loads_it));
  }
  for (const Fold& fold : stage.folds) note(value_obstacle(flatten(fold.term), isa));
  note(value_obstacle(epilogue, isa));
  for (const Index& index : stage.indices) {
    const auto [low, high] = stage.range_of(index);
    if (index.divisor > 1 || std::max(-low, high) > 1 << 23)
      note("it computes with an index that is divided or above 2^23");
  }
  if (const std::size_t operands = 1 + stage.loads.size() + stage.indices.size();
      operands > x64::max_operands)
    note(fmt::format("it has {} operands, and kernels have at most {}", operands, x64::max_operands));
  if (stage.points(true) > 0x1p40) note("each sum has more than 2^40 terms");
  if (!windows_of(plan, stage)) note("a tensor is read out of range, and not by a sliding window");
  return obstacle;
}

}  // namespace primjit::detail
