#include "primitives/drivers/nest.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>

#include "jit/elementary.hpp"
#include "runtime/arithmetic.hpp"
#include "runtime/layout.hpp"

namespace primjit::detail {
namespace {

const MemoryDesc& desc_of(const Plan& plan, const Access& access) { return plan.tensors[access.tensor].desc; }

bool may_leave(const Stage& stage, const Index& index, int64_t size) {
  int64_t low = index.constant;
  int64_t high = index.constant;
  for (const Index::Term& term : index.terms) {
    (term.coefficient < 0 ? low : high) += term.coefficient * (stage.axes[term.axis].extent - 1);
  }
  return low < 0 || high >= size;
}

// An empty sum reads nothing, and its operands' strides may mean nothing.
bool sums_nothing(const Plan& plan, const Stage& stage) {
  if (!stage.is_contraction()) return false;
  return stage.points(true) == 0 || desc_of(plan, stage.loads[stage.factor(0)]).element_count() == 0 ||
         desc_of(plan, stage.loads[stage.factor(1)]).element_count() == 0;
}

// The steps of a dimension's own index, without the blocks that `extent` never leaves.
Steps steps_of(const Layout& layout, std::size_t dim, int64_t extent) {
  Steps steps{.stride = layout.strides[dim]};
  int64_t stride = 1;
  for (std::size_t i = layout.block_dims.size(); i-- > 0; stride *= layout.block_sizes[i]) {
    if (layout.block_dims[i] != static_cast<int64_t>(dim) || layout.block_sizes[i] == 1) continue;
    if (extent <= steps.period() * layout.block_sizes[i]) {
      steps.stride = stride;
      break;
    }
    steps.blocks.push_back({layout.block_sizes[i], stride});
  }
  while (!steps.blocks.empty() && steps.stride == steps.blocks.back().size * steps.blocks.back().stride) {
    steps.stride = steps.blocks.back().stride;
    steps.blocks.pop_back();
  }
  return steps;
}

View view_of(const Plan& plan, const Stage& stage, const Access& access) {
  const MemoryDesc& desc = desc_of(plan, access);
  const Layout& layout = desc.layout();
  View view{access.tensor, desc.type(), bits_of(desc.type()) / 8, layout.offset,
            std::vector<Steps>(stage.axes.size())};
  for (std::size_t dim = 0; dim < desc.rank(); ++dim) {
    if (desc.dims()[dim] == 1) continue;
    const int64_t block = block_of(layout, dim);
    view.offset += access.indices[dim].constant / block * layout.strides[dim];
    for (const auto [axis, coefficient] : access.indices[dim].terms) {
      const int64_t extent = stage.axes[axis].extent;
      if (extent <= 1) continue;
      view.steps[axis] = coefficient % block == 0 ? Steps{coefficient / block * layout.strides[dim]}
                                                  : steps_of(layout, dim, extent);
    }
  }
  return view;
}

void add_windows(const Plan& plan, const Stage& stage, const Access& access, Nest& nest) {
  const Dims& dims = desc_of(plan, access).dims();
  for (std::size_t dim = 0; dim < dims.size(); ++dim) {
    const Index& index = access.indices[dim];
    if (!may_leave(stage, index, dims[dim])) continue;
    const bool tap_first = stage.axes[index.terms[0].axis].reduction;
    const Index::Term& position = index.terms[tap_first ? 1 : 0];
    const Index::Term& tap = index.terms[tap_first ? 0 : 1];
    nest.windows.push_back(
        {position.axis, tap.axis, index.constant, position.coefficient, tap.coefficient, dims[dim]});
  }
}

void remove_axis(Nest& nest, int axis) {
  nest.axes.erase(nest.axes.begin() + axis);
  for (View& view : nest.views) view.steps.erase(view.steps.begin() + axis);
  for (Window& window : nest.windows) {
    if (window.position_axis > axis) --window.position_axis;
    if (window.tap_axis > axis) --window.tap_axis;
  }
}

bool continues(const Nest& nest, int inner, int outer) {
  return inner != outer && nest.axes[inner].reduction == nest.axes[outer].reduction &&
         nest.window_on(inner) == nullptr && nest.window_on(outer) == nullptr &&
         std::ranges::all_of(nest.views, [&](const View& view) {
           return view.steps[inner].blocks.empty() && view.steps[outer].blocks.empty() &&
                  view.steps[outer].stride == view.steps[inner].stride * nest.extent(inner);
         });
}

std::string access_obstacle(const Plan& plan, const Stage& stage, const Access& access) {
  const Tensor& tensor = plan.tensors[access.tensor];
  const auto name = [&] { return tensor.arg ? to_string(*tensor.arg) : "a scratch tensor"; };
  if (!x64::supports(tensor.desc.type())) {
    return fmt::format("{} has type {}; kernels load and store f32 and the types of 8 and 16 bits", name(),
                       to_string(tensor.desc.type()));
  }
  if (sums_nothing(plan, stage)) return {};
  double reach = 0;
  for (std::size_t dim = 0; dim < tensor.desc.rank(); ++dim) {
    const Index& index = access.indices[dim];
    const auto kind = [&](int i) { return stage.axes[index.terms[i].axis].reduction; };
    if (may_leave(stage, index, tensor.desc.dims()[dim]) &&
        (index.terms.size() != 2 || kind(0) == kind(1) || index.terms[0].coefficient < 1 ||
         index.terms[1].coefficient < 1)) {
      return fmt::format("dimension {} of {} is read out of range, and not by a sliding window", dim, name());
    }
    if (tensor.desc.dims()[dim] == 1) continue;
    double span = std::abs(static_cast<double>(index.constant));
    for (const auto [axis, coefficient] : index.terms) {
      span += std::abs(static_cast<double>(coefficient * (stage.axes[axis].extent - 1)));
    }
    reach += span * static_cast<double>(tensor.desc.layout().strides[dim]);
  }
  // With this margin, no offset of a tile can overflow.
  return reach > 0x1p52 ? fmt::format("{} spans more than 2^52 elements", name()) : "";
}

}  // namespace

const Window* Nest::window_on(int axis) const {
  const auto found = std::ranges::find_if(
      windows, [&](const Window& window) { return window.position_axis == axis || window.tap_axis == axis; });
  return found == windows.end() ? nullptr : &*found;
}

int Nest::add_unit_axis(bool reduction) {
  axes.push_back({1, reduction});
  for (View& view : views) view.steps.emplace_back();
  return static_cast<int>(axes.size()) - 1;
}

void Nest::swap_views(int a, int b) {
  std::swap(views[a], views[b]);
  for (Instruction& step : epilogue) {
    if (step.op == Op::load && (step.immediate == a || step.immediate == b))
      step.immediate = a + b - step.immediate;
  }
}

bool Nest::fits(int axis, int64_t tile) const {
  return std::ranges::all_of(views, [&](const View& view) { return view.steps[axis].fits(tile); });
}

int64_t Nest::even_run(int axis, int64_t first, int64_t tile) const {
  int64_t run = INT64_MAX;
  for (const View& view : views) run = std::min(run, view.steps[axis].even_run(first, tile));
  return run;
}

int64_t Nest::period(int axis) const {
  int64_t period = 1;
  // Past the axis's extent the exact value makes no difference, and could overflow.
  for (const View& view : views) {
    const int64_t own = view.steps[axis].period();
    const int64_t factor = own / std::gcd(period, own);
    period = factor > extent(axis) / period ? std::max(period, extent(axis)) : period * factor;
  }
  return period;
}

x64::TileSpec Nest::tile(Isa isa, int row_axis, int rows, int column_axis, int columns) const {
  x64::TileSpec spec{isa, rows, columns, {}, epilogue};
  for (const View& view : views)
    spec.operands.push_back({view.type, view.steps[row_axis], view.steps[column_axis]});
  return spec;
}

bool is_separable(const Plan& plan, const Stage& stage, const Access& access) {
  const MemoryDesc& desc = desc_of(plan, access);
  for (std::size_t dim = 0; dim < desc.rank(); ++dim) {
    const int64_t block = block_of(desc.layout(), dim);
    if (desc.dims()[dim] <= 1) continue;
    int inside = 0;
    for (const auto [axis, coefficient] : access.indices[dim].terms) {
      if (stage.axes[axis].extent > 1 && coefficient % block != 0) inside += coefficient == 1 ? 1 : 2;
    }
    if (inside > 1 || access.indices[dim].constant % block != 0) return false;
    if (block > 1 && may_leave(stage, access.indices[dim], desc.dims()[dim])) return false;
  }
  return true;
}

std::string x64_obstacle(const Plan& plan, const Stage& stage) {
  if (stage.stores.size() != 1)
    return fmt::format("the stage has {} stores, and kernels have one", stage.stores.size());
  if (!stage.folds.empty() ? !stage.is_contraction() : stage.loads.empty())
    return "the stage is neither a product nor a copy";
  if (stage.loads.size() >= x64::max_operands) {
    return fmt::format("the stage has {} loads, and kernels have at most {}", stage.loads.size(),
                       x64::max_operands - 1);
  }
  if (stage.points(true) > 0x1p40) return "each sum has more than 2^40 terms";
  std::string obstacle = access_obstacle(plan, stage, stage.stores[0].access);
  for (const Access& load : stage.loads) {
    if (obstacle.empty()) obstacle = access_obstacle(plan, stage, load);
  }
  return obstacle;
}

Nest lower(const Plan& plan, const Stage& stage) {
  const Store& store = stage.stores[0];
  Nest nest{stage.axes, {view_of(plan, stage, store.access)}, {}, {}};
  const bool copies_bits = plan.copies_bits(stage, store);
  nest.epilogue = flatten(copies_bits ? store.value : saturate(store.value, nest.views[0].type));
  for (Instruction& step : nest.epilogue) {
    if (step.op == Op::load) ++step.immediate;
  }
  const bool empty = sums_nothing(plan, stage);
  for (int i = 0; i < std::ssize(stage.loads); ++i) {
    const Access& load = stage.loads[i];
    if (empty && (i == stage.factor(0) || i == stage.factor(1))) {
      nest.views.push_back({.slot = load.tensor, .steps = std::vector<Steps>(stage.axes.size())});
      continue;
    }
    nest.views.push_back(view_of(plan, stage, load));
    add_windows(plan, stage, load, nest);
  }
  if (copies_bits && nest.views[0].element_bytes == 2) {
    nest.views[0].type = nest.views[static_cast<std::size_t>(nest.epilogue[0].immediate)].type = u16;
  }
  for (Axis& axis : nest.axes) {
    if (empty && axis.reduction) axis.extent = 0;
  }
  simplify(nest);
  return nest;
}

void simplify(Nest& nest) {
  for (int axis = static_cast<int>(nest.axes.size()); axis-- > 0;) {
    if (nest.extent(axis) == 1 && nest.window_on(axis) == nullptr) remove_axis(nest, axis);
  }
  for (int outer = static_cast<int>(nest.axes.size()); outer-- > 0;) {
    for (int inner = static_cast<int>(nest.axes.size()); inner-- > 0;) {
      if (!continues(nest, inner, outer)) continue;
      nest.axes[inner].extent *= nest.extent(outer);
      remove_axis(nest, outer);
      break;
    }
  }
}

void add_point(const Nest& nest, std::span<const int> axes, int64_t index, std::uintptr_t* addresses) {
  for (const int axis : std::views::reverse(axes)) {
    const int64_t position = index % nest.extent(axis);
    index /= nest.extent(axis);
    for (std::size_t v = 0; v < nest.views.size(); ++v) {
      addresses[v] += nest.views[v].bytes_at(axis, position);
    }
  }
}

}  // namespace primjit::detail
