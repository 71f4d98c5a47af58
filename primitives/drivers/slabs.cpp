#include "primitives/drivers/slabs.hpp"

#include <algorithm>

#include "runtime/layout.hpp"

namespace primjit::detail {
namespace {

// Large enough to keep many threads busy, and small enough to stay in L3.
constexpr double slab_bytes = 8 << 20;

class Repeat final : public Driver {
 public:
  Repeat(std::unique_ptr<const Driver> part, std::int64_t count, std::vector<std::int64_t> slot_steps)
      : part_(std::move(part)), count_(count), slot_steps_(std::move(slot_steps)) {}

  void run(const Frame& frame) const override {
    for (std::int64_t i = 0; i < count_; ++i) {
      if (i > 0) move(frame.slots, 1);
      part_->run(frame);
    }
    move(frame.slots, 1 - count_);
  }

  std::size_t bytes() const override { return sizeof *this + part_->bytes(); }

 private:
  void move(void** slots, std::int64_t parts) const {
    for (std::size_t slot = 0; slot < slot_steps_.size(); ++slot) {
      if (slot_steps_[slot] != 0)
        slots[slot] = static_cast<std::byte*>(slots[slot]) + parts * slot_steps_[slot];
    }
  }

  std::unique_ptr<const Driver> part_;
  std::int64_t count_;
  std::vector<std::int64_t> slot_steps_;
};

// Shortens the dimension that `axis` indexes. False unless the axis is all of a plain dimension's index.
bool cut(const Plan& whole, const Access& access, int axis, Slabs& slabs) {
  const MemoryDesc& desc = whole.tensors[access.tensor].desc;
  for (std::size_t dim = 0; dim < desc.rank(); ++dim) {
    const Index& index = access.indices[dim];
    if (std::ranges::find(index.terms, axis, &Index::Term::axis) == index.terms.end()) continue;
    if (index.terms.size() > 1 || index.terms[0].coefficient != 1 || index.constant != 0 ||
        block_of(desc.layout(), dim) > 1)
      return false;
    Dims dims = desc.dims();
    dims[dim] /= slabs.count;
    slabs.plan.tensors[access.tensor].desc = MemoryDesc::from_layout(dims, desc.type(), desc.layout());
    slabs.slot_steps[access.tensor] =
        static_cast<std::int64_t>(size_of(desc.type(), dims[dim] * desc.layout().strides[dim]));
  }
  return true;
}

}  // namespace

Step Slabs::repeat(Step step) const {
  step.seconds *= static_cast<double>(count);
  step.rank *= static_cast<double>(count);
  step.build = [part = std::move(step.build), parts = count, steps = slot_steps] {
    return std::make_unique<const Repeat>(part(), parts, steps);
  };
  return step;
}

std::optional<Slabs> cut_into_slabs(const Plan& plan, const Stage& stage, double scratch_bytes) {
  const auto outermost = std::ranges::find_if(stage.axes, [](const Axis& axis) { return axis.extent > 1; });
  if (scratch_bytes <= 2 * slab_bytes || outermost == stage.axes.end() || outermost->reduction)
    return std::nullopt;
  const double bytes_per_point = scratch_bytes / static_cast<double>(outermost->extent);
  auto length = static_cast<std::int64_t>(std::max(slab_bytes / bytes_per_point, 1.0));
  length = std::min<std::int64_t>(length, 4096);
  while (outermost->extent % length != 0) --length;

  const auto axis = static_cast<int>(outermost - stage.axes.begin());
  Slabs slabs{
      {plan.tensors, {stage}}, outermost->extent / length, std::vector<std::int64_t>(plan.tensors.size())};
  slabs.plan.stages[0].axes[axis].extent = length;
  const auto can_cut = [&](const Access& access) { return cut(plan, access, axis, slabs); };
  if (!std::ranges::all_of(stage.loads, can_cut) || !can_cut(stage.stores[0].access)) return std::nullopt;
  return slabs;
}

}  // namespace primjit::detail
