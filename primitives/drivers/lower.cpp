// Applies the layouts to a simple stage, which gives a Nest.

#include <algorithm>

#include "jit/elementary.hpp"
#include "primitives/drivers/nest.hpp"
#include "runtime/arithmetic.hpp"
#include "runtime/layout.hpp"

namespace primjit::detail {
namespace {

const MemoryDesc& desc_of(const Plan& plan, const Access& access) { return plan.tensors[access.tensor].desc; }

bool may_leave(const Stage& stage, const Index& index, int64_t size) {
  const auto [low, high] = stage.range_of(index);
  return low < 0 || high >= size;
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
  View view{access.tensor, desc.type(), layout.offset, std::vector<Steps>(stage.axes.size())};
  if (!layout.block_dims.empty() && x64::supports(view.type)) {
    const auto dim = static_cast<std::size_t>(layout.block_dims[layout.block_dims.size() - 1]);
    const auto moves = [&](const Index::Term& term) { return stage.axes[term.axis].extent > 1; };
    view.padded = layout.block_sizes[layout.block_sizes.size() - 1] % x64::elements_in_word(view.type) == 0 &&
                  std::ranges::count_if(access.indices[dim].terms, moves) <= 1 &&
                  stage.range_of(access.indices[dim]).second + 1 == desc.dims()[dim];
  }
  for (std::size_t dim = 0; dim < desc.rank(); ++dim) {
    view.trimmed |= may_leave(stage, access.indices[dim], desc.dims()[dim]);
    if (desc.dims()[dim] == 1) continue;
    if (const Index& index = access.indices[dim]; index.divisor > 1) {
      view.offset += index.constant / index.divisor * layout.strides[dim];
      for (const Index::Term& term : index.terms) {
        if (stage.axes[term.axis].extent > index.divisor)
          view.steps[term.axis] = {layout.strides[dim], {{index.divisor, 0}}};
      }
      continue;
    }
    const int64_t block = block_of(layout, dim);
    view.offset += access.indices[dim].constant / block * layout.strides[dim];
    for (const auto [axis, coefficient] : access.indices[dim].terms) {
      const int64_t extent = stage.axes[axis].extent;
      if (extent <= 1) continue;
      Steps& steps = view.steps[axis];
      steps = coefficient % block == 0 ? Steps{steps.stride + coefficient / block * layout.strides[dim]}
                                       : steps_of(layout, dim, extent);
    }
  }
  return view;
}

View view_of(const Stage& stage, const Index& index) {
  View view{View::no_slot, x64::index_type, index.constant, std::vector<Steps>(stage.axes.size())};
  for (const auto [axis, coefficient] : index.terms)
    view.steps[axis].stride += stage.axes[axis].extent > 1 ? coefficient : 0;
  return view;
}

// Makes a program's loads and indices the loads of views.
Program on_views(const Stage& stage, const Expr& expr) {
  Program program = flatten(expr);
  for (Instruction& step : program) {
    if (step.op == Op::index)
      step = {Op::load, step.type, {}, step.immediate + static_cast<double>(stage.loads.size())};
    if (step.op == Op::load) ++step.immediate;
  }
  return program;
}

// Whether the stored value is an integer of a type whose range the store's includes.
bool is_in_range(const Plan& plan, const Stage& stage, const Store& store) {
  if (store.value->op != Op::load) return false;
  const DataType from = desc_of(plan, stage.loads[static_cast<std::size_t>(store.value->immediate)]).type();
  const DataType to = desc_of(plan, store.access).type();
  return !has_infinity(from) && !has_infinity(to) && lowest(from) >= lowest(to) &&
         highest(from) <= highest(to);
}

}  // namespace

bool is_separable(const Plan& plan, const Stage& stage, const Access& access) {
  const MemoryDesc& desc = desc_of(plan, access);
  for (std::size_t dim = 0; dim < desc.rank(); ++dim) {
    const int64_t block = block_of(desc.layout(), dim);
    if (desc.dims()[dim] <= 1 || block == 1) continue;
    int inside = 0;
    for (const auto [axis, coefficient] : access.indices[dim].terms) {
      if (stage.axes[axis].extent > 1 && coefficient % block != 0) inside += coefficient == 1 ? 1 : 2;
    }
    if (inside > 1 || access.indices[dim].constant % block != 0) return false;
    if (may_leave(stage, access.indices[dim], desc.dims()[dim])) return false;
  }
  return true;
}

bool is_in_groups(const MemoryDesc& desc, const Access& access, std::size_t dim) {
  const Index& index = access.indices[dim];
  if (index.terms.size() != 1 || index.terms[0].coefficient != 1) return false;
  const auto uses_axis = [&](const Index& any) { return any.uses(index.terms[0].axis); };
  return index.constant % index.divisor == 0 && block_of(desc.layout(), dim) == 1 &&
         std::ranges::count_if(access.indices, uses_axis) == 1;
}

bool sums_nothing(const Plan& plan, const Stage& stage) {
  if (!stage.is_contraction()) return false;
  return stage.points(true) == 0 || desc_of(plan, stage.loads[stage.factor(0)]).element_count() == 0 ||
         desc_of(plan, stage.loads[stage.factor(1)]).element_count() == 0;
}

std::optional<std::vector<Window>> windows_of(const Plan& plan, const Stage& stage) {
  std::vector<Window> windows;
  if (sums_nothing(plan, stage)) return windows;
  for (const Access& load : stage.loads) {
    const Dims& dims = desc_of(plan, load).dims();
    for (std::size_t dim = 0; dim < dims.size(); ++dim) {
      const Index& index = load.indices[dim];
      if (!may_leave(stage, index, dims[dim])) continue;
      if (index.terms.size() != 2 || index.divisor != 1) return std::nullopt;
      const bool tap_first = stage.axes[index.terms[0].axis].reduction;
      const auto [position, stride] = index.terms[tap_first ? 1 : 0];
      const auto [tap, dilation] = index.terms[tap_first ? 0 : 1];
      const Window window{position, tap, index.constant, stride, dilation, dims[dim]};
      if (std::ranges::find(windows, window) != windows.end()) continue;
      const auto crosses = [&](const Window& other) {
        return other.position_axis == window.position_axis || other.tap_axis == window.tap_axis;
      };
      if (stage.axes[position].reduction || !stage.axes[tap].reduction || stride < 1 || dilation < 1 ||
          std::ranges::any_of(windows, crosses))
        return std::nullopt;
      windows.push_back(window);
    }
  }
  return windows;
}

Nest lower_axis_by_axis(const Plan& plan, const Stage& stage) {
  const Store& store = stage.stores[0];
  const DataType type = desc_of(plan, store.access).type();
  const bool copies_bits = plan.copies_bits(stage, store);
  Nest nest{stage.axes,
            {view_of(plan, stage, store.access)},
            windows_of(plan, stage).value_or(std::vector<Window>()),
            on_views(stage, copies_bits || is_in_range(plan, stage, store)
                                ? store.value
                                : saturate(cast(store.value, f32), type))};
  nest.views.reserve(1 + stage.loads.size() + stage.indices.size());
  const bool empty = sums_nothing(plan, stage);
  for (int i = 0; i < std::ssize(stage.loads); ++i) {
    const Access& load = stage.loads[i];
    const bool unread = empty && (i == stage.factor(0) || i == stage.factor(1));
    nest.views.push_back(unread ? View{.slot = load.tensor, .steps = std::vector<Steps>(stage.axes.size())}
                                : view_of(plan, stage, load));
  }
  for (const Index& index : stage.indices) nest.views.push_back(view_of(stage, index));
  if (copies_bits && bits_of(type) == 16) {
    nest.views[0].type = nest.views[static_cast<std::size_t>(nest.epilogue[0].immediate)].type = u16;
  }
  for (const auto& [combiner, term] : stage.folds) {
    const Expr total(Op::reduced, f32, {});
    // With the total second, AVX-512 keeps its NaN by masking.
    const bool extreme = combiner == Combiner::min || combiner == Combiner::max;
    nest.step = on_views(stage, extreme ? combine(combiner, term, total) : combine(combiner, total, term));
    nest.combiner = combiner;
  }
  for (Axis& axis : nest.axes) {
    if (empty && axis.reduction) axis.extent = 0;
  }
  return nest;
}

Nest lower(const Plan& plan, const Stage& stage) {
  Nest nest = lower_axis_by_axis(plan, stage);
  simplify(nest);
  return nest;
}

}  // namespace primjit::detail
