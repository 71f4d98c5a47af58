#include "primitives/operands.hpp"

#include <algorithm>
#include <numeric>

#include "runtime/fail.hpp"
#include "runtime/layout.hpp"

namespace primjit::detail {

void require_rank(std::string_view name, const MemoryDesc& desc, std::size_t least, std::size_t most) {
  if (!desc) invalid("{} is missing; it needs a memory descriptor", name);
  if (desc.rank() >= least && desc.rank() <= most) return;
  invalid("{} {} has {} dimensions, expected {}", name, to_string(desc.dims()), desc.rank(),
          least == most ? fmt::to_string(least) : fmt::format("{} to {}", least, most));
}

void require_dims(std::string_view name, const MemoryDesc& desc, const Dims& expected,
                  std::string_view because) {
  if (!desc) invalid("{} is missing; expected {}", name, to_string(expected));
  if (desc.dims() == expected) return;
  invalid("{} is {}, expected {} {}", name, to_string(desc.dims()), to_string(expected), because);
}

void require_broadcasts(std::string_view name, const MemoryDesc& desc, const Dims& to) {
  if (!desc) invalid("{} is missing; it needs a memory descriptor", name);
  const auto fits = [](std::int64_t size, std::int64_t target) { return size == 1 || size == target; };
  if (desc.rank() > to.size() ||
      !std::equal(desc.dims().begin(), desc.dims().end(), to.end() - desc.rank(), fits)) {
    invalid("{} {} does not broadcast to dst {}: from the last dimension on, each must be 1 or dst's", name,
            to_string(desc.dims()), to_string(to));
  }
}

void require_f32(std::string_view name, const MemoryDesc& desc) {
  if (!desc || desc.type() == f32) return;
  fail(Status::unimplemented, "{} has type {}, but only f32 is implemented", name, to_string(desc.type()));
}

MemoryDesc resolve(const MemoryDesc& desc, const Dims& order) {
  return desc.format() == Format::any ? dense_desc(desc.dims(), desc.type(), order) : desc;
}

MemoryDesc resolve_row_major(const MemoryDesc& desc) {
  return desc.format() == Format::any ? MemoryDesc(desc.dims(), desc.type()) : desc;
}

MemoryDesc resolve_weights(const MemoryDesc& desc, const Dims& order, std::size_t output_dim) {
  if (desc.format() != Format::any) return desc;
  if (desc.dims()[output_dim] == 1)
    return dense_desc(desc.dims(), desc.type(), order, {}, {}, Format::packed);
  return dense_desc(desc.dims(), desc.type(), order, {static_cast<std::int64_t>(output_dim)}, {16},
                    Format::packed);
}

Dims channels_last(std::size_t rank, std::size_t channel_dim) {
  Dims order = Dims::filled(rank, 0);
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin() + channel_dim, order.begin() + channel_dim + 1, order.end());
  return order;
}

}  // namespace primjit::detail
