#include "primitives/operands.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "runtime/fail.hpp"
#include "runtime/layout.hpp"
#include "runtime/run_sums.hpp"

namespace primjit::detail {
namespace {

void require_given(const Operand& operand) {
  if (!operand.desc) invalid("{} is missing; it needs a memory descriptor", operand.name());
  if (operand.desc.format() == Format::packed && operand.arg != Arg::weights &&
      operand.arg != Arg::projection_weights && operand.arg != Arg::state_weights) {
    invalid("{} is {}, expected a strided layout or any; only weights may be packed", operand.name(),
            to_string(operand.desc));
  }
}

}  // namespace

Operands sources_of(std::vector<MemoryDesc>& sources) {
  if (sources.empty() || std::ssize(sources) > max_sources)
    invalid("there are {} sources, expected 1 to {}", sources.size(), max_sources);
  Operands operands;
  for (int i = 0; i < std::ssize(sources); ++i)
    operands.push_back({src_arg(i), sources[i], i == 0 ? "source 0" : ""});
  return operands;
}

void require_rank(const Operand& operand, std::size_t least, std::size_t most) {
  require_given(operand);
  if (operand.rank() >= least && operand.rank() <= most) return;
  invalid("{} {} has {} dimensions, expected {}", operand.name(), to_string(operand.dims()), operand.rank(),
          least == most ? fmt::to_string(least) : fmt::format("{} to {}", least, most));
}

void require_dims(const Operand& operand, const Dims& expected, std::string_view because) {
  if (!operand.desc) invalid("{} is missing; expected {}", operand.name(), to_string(expected));
  require_given(operand);
  if (operand.dims() == expected) return;
  invalid("{} is {}, expected {} {}", operand.name(), to_string(operand.dims()), to_string(expected),
          because);
}

void require_same_dims(const Operands& operands) {
  require_given(operands[0]);
  const std::string because = "like " + operands[0].name();
  for (const Operand& operand : operands) require_dims(operand, operands[0].dims(), because);
}

void require_broadcasts(const Operand& operand, const Operand& to) {
  require_given(operand);
  const auto fits = [](std::int64_t size, std::int64_t target) { return size == 1 || size == target; };
  if (operand.rank() > to.rank() ||
      !std::equal(operand.dims().begin(), operand.dims().end(), to.dims().end() - operand.rank(), fits)) {
    invalid("{0} {1} does not broadcast to {2} {3}: from the last dimension on, each must be 1 or {2}'s",
            operand.name(), to_string(operand.dims()), to.name(), to_string(to.dims()));
  }
}

void require_float(const Operand& operand, std::initializer_list<DataType> or_else) {
  if (!operand.desc || has_infinity(operand.type()) || std::ranges::count(or_else, operand.type()) > 0)
    return;
  std::string expected = "f32, f64, f16, bf16";
  for (const DataType type : or_else) expected += fmt::format(", {}", to_string(type));
  invalid("{} has type {}, expected one of {}", operand.name(), to_string(operand.type()), expected);
}

void require_whole_bytes(const Operand& operand) {
  if (operand.desc && bits_of(operand.type()) < 8)
    invalid("{} has type {}, expected one of 8 bits or more", operand.name(), to_string(operand.type()));
}

void require_finite(std::string_view name, float value) {
  if (!std::isfinite(value)) invalid("{} is {}, expected a finite number", name, value);
}

void require_at_least(std::string_view name, float value, float least) {
  require_finite(name, value);
  if (value < least) invalid("{} is {}, expected at least {}", name, value, least);
}

void require_groups(std::int64_t groups, const Operand& operand, std::size_t dim) {
  if (groups >= 1 && groups <= max_elements && operand.dims()[dim] % groups == 0) return;
  invalid("groups is {}, expected a positive divisor of {}, which is dimension {} of {} {}", groups,
          operand.dims()[dim], dim, operand.name(), to_string(operand.dims()));
}

std::size_t resolve_axis(int& axis, const Operand& operand) {
  require_rank(operand, 1, max_rank);
  const auto rank = static_cast<int>(operand.rank());
  if (axis < -rank || axis >= rank) {
    invalid("axis is {}, expected {} to {} for {} {}", axis, -rank, rank - 1, operand.name(),
            to_string(operand.dims()));
  }
  if (axis < 0) axis += rank;
  return axis;
}

MemoryDesc laid_out_like(const MemoryDesc& model, const Dims& dims, DataType type) {
  const Layout& layout = model.layout();
  Dims block_dims;
  Dims block_sizes;
  for (std::size_t b = 0; b < layout.block_dims.size(); ++b) {
    const std::int64_t dim = layout.block_dims[b];
    if (dims[dim] == 1 && model.dims()[dim] != 1) continue;  // The block would be all padding.
    block_dims.push_back(dim);
    block_sizes.push_back(layout.block_sizes[b]);
  }
  return dense_desc(dims, type, stride_order(model), block_dims, block_sizes);
}

void resolve(MemoryDesc& desc, const Dims& order) {
  if (desc.format() == Format::any) desc = dense_desc(desc.dims(), desc.type(), order);
}

void resolve_row_major(MemoryDesc& desc) { resolve(desc, row_major(desc.rank())); }

void resolve_like(MemoryDesc& desc, const MemoryDesc& model) {
  if (desc.format() == Format::any && desc.rank() == model.rank())
    desc = laid_out_like(model, desc.dims(), desc.type());
  resolve_row_major(desc);
}

void resolve_alike(const Operands& operands, const Dims& order) {
  // The strides of a broadcast say nothing of an order.
  const auto model = std::ranges::find_if(operands, [](const Operand& operand) {
    return operand.desc.format() == Format::strided && !overlaps_itself(operand.desc);
  });
  for (const Operand& operand : operands) {
    if (model != operands.end()) resolve_like(operand.desc, model->desc);
    resolve(operand.desc, order);
  }
}

void resolve_weights(MemoryDesc& desc, const Dims& order, std::size_t output_dim, int terms) {
  if (desc.format() != Format::any) return;
  Dims block_dims;
  Dims block_sizes;
  for (const auto& [dim, size] :
       {std::pair<std::int64_t, int>(output_dim, 16), {order[order.size() - 1], terms}}) {
    if (desc.dims()[dim] == 1 || size == 1) continue;
    block_dims.push_back(dim);
    block_sizes.push_back(size);
  }
  desc = with_room_for_run_sums(
      dense_desc(desc.dims(), desc.type(), order, block_dims, block_sizes, Format::packed));
}

Dims row_major(std::size_t rank) {
  Dims order = Dims::filled(rank, 0);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

Dims moved_last(Dims order, std::size_t dim) {
  std::int64_t* moved = std::ranges::find(order, static_cast<std::int64_t>(dim));
  std::rotate(moved, moved + 1, order.end());
  return order;
}

}  // namespace primjit::detail
