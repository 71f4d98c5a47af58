#include "primitives/aliasing.hpp"

#include <algorithm>

#include "runtime/layout.hpp"

namespace primjit::detail {
namespace {

bool same_element(const Dims& dims, const Access& a, const Access& b) {
  for (std::size_t d = 0; d < dims.size(); ++d) {
    if (dims[d] != 1 && a.indices[d] != b.indices[d]) return false;
  }
  return true;
}

bool stores(const Stage& stage, int tensor) {
  return std::ranges::any_of(stage.stores, [&](const Store& store) { return store.access.tensor == tensor; });
}

// The least and the greatest index that some stores have in each dimension.
using Box = std::vector<std::pair<std::int64_t, std::int64_t>>;

void widen(Box& box, const Stage& stage, const Access& store) {
  box.resize(store.indices.size(), {INT64_MAX, INT64_MIN});
  for (std::size_t d = 0; d < box.size(); ++d) {
    const auto [low, high] = stage.range_of(store.indices[d]);
    box[d] = {std::min(box[d].first, low), std::max(box[d].second, high)};
  }
}

bool meets(const Box& box, const Stage& stage, const Access& load) {
  return std::ranges::equal(box, load.indices, [&](const auto& range, const Index& index) {
    const auto [low, high] = stage.range_of(index);
    return low <= range.second && high >= range.first;
  });
}

// Whether each index of `output` is one of `input`, and lies in the same place.
bool is_part_of(const MemoryDesc& output, const MemoryDesc& input) {
  if (output == input) return true;
  const Layout& layout = input.layout();
  return input.format() == Format::strided && layout.block_dims.empty() && !overlaps_itself(input) &&
         std::ranges::equal(output.dims(), input.dims(), std::less_equal()) &&
         output == MemoryDesc::from_layout(output.dims(), input.type(), layout);
}

// Every plan writes each element of an output once. So the output may replace an input if, where it has begun
// to be stored, each element of the input is read only by the stage that ends by storing it.
bool may_replace(const Plan& plan, int input, int output) {
  const MemoryDesc& desc = plan.tensors[input].desc;
  if (!is_part_of(plan.tensors[output].desc, desc) || plan.writes(input)) return false;
  // A fused kernel reads these for other queries after it has stored a result.
  const std::optional<Arg> arg = plan.tensors[input].arg;
  if (arg == Arg::keys || arg == Arg::values || arg == Arg::mask) return false;
  std::optional<Box> written;
  for (const Stage& stage : plan.stages) {
    for (const Store& store : stage.stores) {
      if (store.access.tensor == output) widen(written ? *written : written.emplace(), stage, store.access);
    }
    const Access& last = stage.stores.back().access;
    for (const Access& load : stage.loads) {
      if (!written || load.tensor != input || !meets(*written, stage, load)) continue;
      if (last.tensor != output || !same_element(desc.dims(), load, last)) return false;
      // Even a product of one term may be packed or summed in several passes.
      if (stage.is_contraction() &&
          (&load == &stage.loads[stage.factor(0)] || &load == &stage.loads[stage.factor(1)]))
        return false;
    }
  }
  return true;
}

}  // namespace

bool needs_buffer(const Plan& plan, int tensor) {
  if (plan.tensors[tensor].desc.element_count() == 0) return false;
  return std::ranges::any_of(plan.stages, [&](const Stage& stage) {
    const bool sums_nothing = stage.points(true) == 0 && stage.is_contraction();
    for (int i = 0; i < std::ssize(stage.loads); ++i) {
      if (stage.loads[i].tensor == tensor &&
          !(sums_nothing && (i == stage.factor(0) || i == stage.factor(1))))
        return true;
    }
    return stores(stage, tensor);
  });
}

std::vector<std::pair<int, int>> pairs_kept_apart(const Plan& plan) {
  std::vector<int> used;
  for (int tensor = 0; tensor < std::ssize(plan.tensors); ++tensor) {
    if (plan.tensors[tensor].arg && needs_buffer(plan, tensor)) used.push_back(tensor);
  }
  const auto start = [&](int tensor) { return plan.tensors[tensor].desc.layout().offset; };
  std::vector<std::pair<int, int>> pairs;
  for (const int output : used) {
    if (!plan.writes(output)) continue;
    for (const int other : used) {
      if (other != output && start(other) == start(output) && !may_replace(plan, other, output))
        pairs.emplace_back(other, output);
    }
  }
  return pairs;
}

}  // namespace primjit::detail
