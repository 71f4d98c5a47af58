// Lays threads over a nest.

#include "jit/nvptx/rows.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>

#include "primitives/gpu/machine.hpp"
#include "primitives/gpu/offers.hpp"

namespace primjit::detail::gpu {
namespace {

using namespace nvptx;

constexpr int block_threads = 256;
constexpr int tile_elements = 4096;

// The least power of two that reaches `x`, within limits.
int power_of_two(double x, int least, int most) {
  return static_cast<int>(
      std::bit_ceil(static_cast<unsigned>(std::clamp<double>(std::ceil(x), least, most))));
}

// The access whose layout matters: the largest that a fold loads, or else the first store.
const View& main_view(const Nest& nest) {
  const View* main = nullptr;
  for (const Nest::Fold& fold : nest.folds) {
    for (const int load : loads_in(fold.term)) {
      if (main == nullptr || nest.footprint(nest.loads[load]) > nest.footprint(*main))
        main = &nest.loads[load];
    }
  }
  return main != nullptr ? *main : nest.stores[0].view;
}

// As many as fill an access to the widest of the large tensors.
int most_lanes(const Nest& nest, const View& main) {
  int most = per_access(main.type);
  for (const View& view : nest.loads) {
    if (2 * nest.footprint(view) >= nest.footprint(main)) most = std::min(most, per_access(view.type));
  }
  return nest.folds.empty() ? most : std::min(most, 8);
}

// A product of integers saturates, so it has to be made in order.
bool may_share_folds(const Nest& nest) {
  return std::ranges::none_of(nest.folds, [](const Nest::Fold& fold) {
    return fold.combiner == Combiner::product && !has_infinity(fold.term.back().type);
  });
}

Rows schedule_rows(const Nest& nest, const Target& target) {
  const View& main = main_view(nest);
  Rows rows{nest.axes_along(main, false), nest.axes_along(main, true)};
  const int nearest = nest.nearest_axis(main);
  rows.across = nearest < 0 || !nest.axes[nearest].reduction || !may_share_folds(nest);
  if (const Axes& inner = rows.across ? rows.parallel : rows.reduction; !inner.empty()) {
    rows.lanes = lanes_for(nest, main, inner[0], most_lanes(nest, main));
    const Lanes whole{inner[0], most_lanes(nest, main)};
    if (nest.axes.size() == 1 && nest.folds.empty() && rows.across && nest.extent(0) > block_threads &&
        piece_of(main, whole) == whole.count)
      rows.lanes = whole;
  }

  const double row_count = rows.row_count(nest);
  const double points = rows.point_count(nest);
  const double to_fill_the_device = target.multiprocessors * machine::resident_threads / row_count;
  if (!rows.across) {
    // About four vectors each, for enough loads in flight, and a whole sector for the team.
    const double wanted = std::max(std::min(points / 4, points <= 8192 ? 1024.0 : block_threads), 8.0);
    rows.members = power_of_two(std::min(std::max(wanted, to_fill_the_device), points), 1, 1024);
    // A block of 1024 threads has only 64 registers for each.
    if (nest.folds.size() + nest.loads.size() > 3 || nest.is_wide())
      rows.members = std::min(rows.members, 512);
  } else if (may_share_folds(nest) && points >= 32) {
    const double to_hold_the_row = nest.folds.size() > 1 && points <= 256 ? points / 8 : 1;
    rows.members = power_of_two(std::min(std::max(to_fill_the_device, to_hold_the_row), points / 4), 1,
                                std::max(32, block_threads / power_of_two(row_count, 1, 8)));
  }
  rows.teams = std::max(block_threads / rows.members, 1);
  // Short rows without a loop cost little code, and a window's positions become constants.
  rows.unrolled = std::ceil(points / rows.members) <= (rows.members == 1 && rows.lanes.count <= 8 ? 9 : 8);
  return rows;
}

// The bytes that one element of an access costs in the cache, where neighbouring threads lie along `axis`.
double traffic_of(const Nest& nest, const View& view, int axis) {
  const double bytes = machine::bytes_of(view.type);
  const double stride = axis < 0 ? 1 : view.offset.stride(axis);
  if (stride == 0) return bytes / 16;
  // Past a short axis, the next threads come back to the same sectors.
  return nest.extent(axis) < 8 ? bytes : std::min<double>(bytes * stride, machine::sector_bytes);
}

// `turned` is a load that costs only its own bytes.
Cost cost_of(const Nest& nest, const Rows& rows, const Target& target, int turned = -1) {
  const Axes& inner = rows.across ? rows.parallel : rows.reduction;
  const int axis = inner.empty() ? -1 : inner[0];
  double bytes = 0;
  double instructions = 0;
  double passes = 0;
  const auto add = [&](const Program& program, const View* store, bool at_each_point) {
    const double count = nest.points(rows.parallel) * (at_each_point ? nest.points(rows.reduction) : 1);
    for (const int load : loads_in(program)) {
      bytes += count * traffic_of(nest, nest.loads[load], load == turned ? -1 : axis);
      instructions += count * 4 / std::max(piece_of(nest.loads[load], rows.lanes), 1);
    }
    if (store != nullptr) bytes += count * traffic_of(nest, *store, axis);
    instructions += count * machine::instruction_count(program);
    passes += at_each_point ? 1 : 0;
  };
  for (const Nest::Fold& fold : nest.folds) add(fold.term, nullptr, true);
  for (const Nest::Store& store : nest.stores) add(store.value, &store.view, store.elementwise);

  const double busy = std::min<double>(std::ceil(rows.row_count(nest) / rows.teams), target.multiprocessors);
  const double waits =
      passes * std::ceil(rows.point_count(nest) / rows.members / 4) * machine::memory_latency;
  return machine::launches(1) +
         std::max({machine::memory_cost(nest, target.multiprocessors),
                   machine::cost(Limit::l2, bytes / machine::l2_bytes / busy),
                   machine::cost(Limit::arithmetic, instructions / machine::instructions / busy),
                   machine::cost(Limit::overhead, waits)});
}

std::optional<Transpose> schedule_transpose(const Nest& nest, const Rows& rows) {
  const View& store = nest.stores[0].view;
  if (!nest.folds.empty() || !rows.reduction.empty() || rows.parallel.size() < 2 || bits_of(store.type) < 8)
    return {};
  const int b = rows.parallel[0];
  for (int load = 0; load < std::ssize(nest.loads); ++load) {
    const View& view = nest.loads[load];
    const int a = nest.nearest_axis(view);
    if (a == b || nest.extent(a) < 4 || nest.extent(b) < 4 || view.offset.stride(b) == 0 ||
        2 * nest.footprint(view) < nest.footprint(store))
      continue;
    const auto size_along = [&](int axis, int most) {
      return power_of_two(static_cast<double>(nest.extent(axis)), 1, most);
    };
    const int size_b = size_along(b, tile_elements / size_along(a, 64));
    return Transpose{load, lanes_for(nest, view, a, std::min(8, per_access(view.type))),
                     lanes_for(nest, store, b, std::min(8, per_access(store.type))),
                     size_along(a, tile_elements / size_b), size_b};
  }
  return {};
}

}  // namespace

Offers offer_rows(Nest nest, const Target& target) {
  const Rows rows = schedule_rows(nest, target);
  if (rows.row_count(nest) / rows.teams >= cuda::max_blocks - 1 || rows.point_count(nest) > 0x1p56)
    return {{}, {{target.name("rows"), "the problem is too large for one launch"}}};
  const auto shared = std::make_shared<const Nest>(std::move(nest));
  Offers offers;
  const auto add = [&](std::string_view algorithm, const Cost& cost, std::string tiling,
                       const auto& schedule) {
    offers.steps.push_back(launching(target.name(algorithm), cost, std::move(tiling), target,
                                     [shared, schedule] { return print(*shared, schedule); }));
  };
  if (const auto transpose = schedule_transpose(*shared, rows);
      transpose && transpose->tile_count(*shared) < cuda::max_blocks) {
    add("transpose", cost_of(*shared, rows, target, transpose->load),
        fmt::format("transpose: tiles of {} x {} in shared memory", transpose->size_a, transpose->size_b),
        *transpose);
  }
  add("rows", cost_of(*shared, rows, target),
      fmt::format("rows: {:.0f} rows, {} in a block; threads in a row: {}", rows.row_count(*shared),
                  rows.teams, rows.members),
      rows);
  return offers;
}

}  // namespace primjit::detail::gpu
