#include "primitives/drivers/contraction_code.hpp"

#include <algorithm>
#include <cassert>

#include "primitives/drivers/decoding.hpp"
#include "primitives/drivers/map.hpp"
#include "runtime/fail.hpp"

namespace primjit::detail {
namespace {

// Panels as wide as a tile, each dense.
View packed_view(const Product& p, const Schedule& s) {
  View view{.steps = std::vector<Steps>(p.nest.axes.size())};
  view.steps[p.depth].stride = s.tile_columns;
  int64_t stride = s.depth_block * s.tile_columns;
  for (std::size_t t = p.taps.size(); t-- > 0; stride *= p.nest.extent(p.taps[t]))
    view.steps[p.taps[t]].stride = stride;
  view.steps[p.column] =
      p.nest.extent(p.column) > s.tile_columns ? Steps{stride, {{s.tile_columns, 1}}} : Steps{1};
  return view;
}

}  // namespace

ContractionCode::ContractionCode(const Product& product, const Schedule& schedule)
    : p_(product),
      s_(schedule),
      columns_(p_.nest.extent(p_.column)),
      depth_(p_.nest.extent(p_.depth)),
      right_(s_.packs_right ? packed_view(p_, s_) : p_.nest.views[Product::right]) {
  make_kernels();
  if (s_.packs_right) make_packers();
}

const KernelPair& ContractionCode::kernels(const TileShape& shape) const {
  const auto found = std::ranges::find(kernels_, shape, &Tiles::shape);
  assert(found != kernels_.end());
  return found->kernels;
}

std::size_t ContractionCode::bytes() const {
  std::size_t sum = kernels_.size() * sizeof(Tiles) + code_.bytes();
  for (const auto& packer : packers_) sum += packer ? packer->bytes() : 0;
  return sum;
}

x64::ContractSpec ContractionCode::spec(const TileShape& shape, int width) const {
  const bool in_passes = s_.passes > 1;
  const int64_t steps = p_.whole_steps(depth_, s_.step(), true);
  const auto group_stride = [&](int view) { return view == 0 ? 0 : p_.steps(view, p_.depth).stride; };
  x64::ContractSpec spec{.tile = p_.nest.tile(s_.isa, p_.rows[shape.along], shape.rows(), p_.column, width),
                         .depth = {.left = p_.steps(Product::left, p_.depth),
                                   .right = right_.steps[p_.depth],
                                   .unroll = s_.unroll,
                                   .steps = in_passes ? 0 : steps,
                                   .remainder = static_cast<int>(depth_ - steps * s_.step()),
                                   .in_passes = in_passes,
                                   .in_lanes = p_.form == Form::dot,
                                   .last_terms = p_.last_terms,
                                   .group = s_.group,
                                   .zero_point_stride = group_stride(s_.multiplier.right_zero_point),
                                   .scale_stride = group_stride(s_.multiplier.right_scale)},
                         .chains = s_.chains(p_, shape.rows(), width),
                         .prefetch_period = s_.prefetch_period,
                         .prefetch_result = s_.prefetch_result,
                         .multiplier = s_.multiplier};
  for (std::size_t v = 0; v < p_.nest.views.size() && shape.line > 1; ++v) {
    Steps& rows = spec.tile.operands[v].rows;
    const int64_t along_line = p_.nest.views[v].steps[p_.rows[shape.inner]].stride;
    rows = rows.stride == shape.line * along_line ? Steps{along_line}
                                                  : Steps{rows.stride, {{shape.line, along_line}}};
  }
  spec.tile.operands[Product::right].type = right_.type;
  spec.tile.operands[Product::right].in_words = right_.in_words;
  spec.tile.operands[Product::right].columns = s_.packs_right ? Steps{1} : right_.steps[p_.column];
  for (const int tap : p_.taps)
    spec.taps.push_back({p_.steps(Product::left, tap).stride, right_.steps[tap].stride});
  if (p_.folded_words > 0 && !in_passes) {
    spec.taps.back().whole = p_.nest.extent(p_.taps.back());
    spec.taps.back().folded_words = p_.folded_words;
  }
  return spec;
}

// Blocks of rows differ only where they meet the end of a span, so those and a neighbour show
// every tile that there is.
void ContractionCode::make_kernels() {
  const int axis = p_.rows[s_.split];
  const int64_t extent = p_.nest.extent(axis);
  const Window* window = p_.nest.window_on(axis);
  int64_t unseen = 0;
  for (int64_t first = 0, end = 0; first < extent; first = end) {
    end = window == nullptr
              ? extent
              : first + std::min(span_at(*window, p_.nest.extent(window->tap_axis), first).positions,
                                 extent - first);
    const int64_t last = (end - 1) / s_.split_block;
    for (const int64_t block : {first / s_.split_block, std::min(first / s_.split_block + 1, last), last}) {
      if (block < unseen) continue;
      unseen = block + 1;
      for_each_box(p_, s_.block(p_, block, 0), [&](const Box& box) {
        const Cut cut = cut_box(p_, box, s_.tile_rows);
        if (cut.tall > 0) make_kernel_pair(cut.shape);
        if (cut.rest > 0) make_kernel_pair(cut.rest_shape());
      });
    }
  }
}

void ContractionCode::make_kernel_pair(const TileShape& shape) {
  if (std::ranges::find(kernels_, shape, &Tiles::shape) != kernels_.end()) return;
  const auto tail = static_cast<int>(columns_ % s_.tile_columns);
  kernels_.push_back(
      {shape, {code_.get(spec(shape, s_.tile_columns)), tail > 0 ? code_.get(spec(shape, tail)) : nullptr}});
}

std::size_t ContractionCode::packer_index(int64_t depth, int64_t columns) const {
  return (depth < s_.depth_block ? 3 : 0) + (columns == s_.column_block       ? 0
                                             : columns % s_.column_grain == 0 ? 1
                                                                              : 2);
}

void ContractionCode::make_packers() {
  Nest whole{p_.nest.axes, {right_}, {}, {}};
  const auto read = [&](int view) {
    packed_from_.push_back(view);
    View& source = whole.views.emplace_back(p_.nest.views[view]);
    source.offset = 0;
    return source.slot = static_cast<int>(packed_from_.size());
  };
  read(Product::right);
  x64::Multiplier applied;
  if (p_.multiplier.right_zero_point != s_.multiplier.right_zero_point)
    applied.right_zero_point = read(p_.multiplier.right_zero_point);
  if (p_.multiplier.right_scale != s_.multiplier.right_scale)
    applied.right_scale = read(p_.multiplier.right_scale);
  whole.epilogue = decoding_of(applied);
  for (Axis& axis : whole.axes) axis = {axis.reduction ? axis.extent : 1, false};
  for (const int64_t depth : {s_.depth_block, depth_ % s_.depth_block}) {
    for (const int64_t columns : s_.column_widths(p_)) {
      if (depth == 0 || packers_[packer_index(depth, columns)]) continue;
      Nest nest = whole;
      nest.axes[p_.depth].extent = depth;
      nest.axes[p_.column].extent = columns;
      simplify(nest);
      const std::optional<Step> step = map_step(std::move(nest), {.isa = s_.isa});
      if (!step) fail(Status::unimplemented, "x64: a block of 4-bit weights does not start at a byte");
      packers_[packer_index(depth, columns)] = step->build();
    }
  }
}

std::uintptr_t ContractionCode::pack(const Addresses& origins, Range depth, Range columns,
                                     std::byte* scratch) const {
  std::array<void*, 4> slots{scratch};
  for (std::size_t i = 0; i < packed_from_.size(); ++i) {
    const int view = packed_from_[i];
    slots[i + 1] =
        reinterpret_cast<void*>(origins[view] + p_.nest.views[view].bytes_at(p_.column, columns.first));
  }
  packers_[packer_index(depth.count, columns.count)]->run({.slots = slots.data()});
  return reinterpret_cast<std::uintptr_t>(scratch) - right_.bytes_at(p_.column, columns.first);
}

}  // namespace primjit::detail
