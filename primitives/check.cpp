#include "primitives/check.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <random>
#include <unordered_set>

#include "primitives/check_oracle.hpp"
#include "primitives/choices.hpp"
#include "runtime/cuda/transfer.hpp"

namespace primjit::detail {
namespace {

// For all of a plan's outputs together. The work is in instructions, and takes about a second.
constexpr std::int64_t work_budget = 10'000'000;
constexpr std::int64_t most_samples = 1 << 17;
constexpr std::int64_t least_samples = 64;  // Of each store, whatever they cost.

// The positions at which a store is made, the most telling first and none twice.
class Sampler {
 public:
  Sampler(const Stage& stage, const Store& store) {
    const bool elementwise = stage.is_elementwise(store);
    for (const Axis& axis : stage.axes) {
      extents_.push_back(axis.reduction && !elementwise ? 1 : axis.extent);
      points_ *= extents_.back();
    }
    position_.resize(extents_.size());
  }

  // Null after the last.
  const std::vector<std::int64_t>* next() {
    while (std::ssize(seen_) < points_) {
      std::int64_t point = draw();
      if (!seen_.insert(point).second) continue;
      for (std::size_t axis = extents_.size(); axis-- > 0;) {
        position_[axis] = point % extents_[axis];
        point /= extents_[axis];
      }
      return &position_;
    }
    return nullptr;
  }

 private:
  std::int64_t below(std::int64_t limit) { return static_cast<std::int64_t>(random_() % limit); }

  // The two ends, then random points, and once those would mostly repeat, all in order. In every other
  // random one, most axes are at or near an end, where borders, corners and the tails of tiles lie.
  std::int64_t draw() {
    const std::int64_t number = draws_++;
    if (number < 2) return number * (points_ - 1);
    if (number >= points_) return number - points_;
    std::int64_t point = 0;
    for (const std::int64_t extent : extents_) {
      std::int64_t value = below(extent);
      if (number % 2 == 0 && below(4) != 0) {
        value %= std::int64_t{1} << (below(2) == 0 ? 0 : 1 + below(6));
        if (below(3) != 0) value = extent - 1 - value;
      }
      point = point * extent + value;
    }
    return point;
  }

  std::vector<std::int64_t> extents_;
  std::vector<std::int64_t> position_;
  std::int64_t points_ = 1;
  std::int64_t draws_ = 0;
  std::mt19937_64 random_;
  std::unordered_set<std::int64_t> seen_;
};

struct Expectation {
  int tensor;
  Dims index;
  Interval range;
};

// Each store to an argument gets a share of the budget. The small ones go first, and leave most of theirs.
std::vector<Expectation> expectations_of(const Plan& plan, const std::vector<void*>& buffers,
                                         Additions additions) {
  std::vector<std::pair<const Stage*, const Store*>> outputs;
  for (const Stage& stage : plan.stages) {
    for (const Store& store : stage.stores) {
      if (plan.tensors[store.access.tensor].arg) outputs.emplace_back(&stage, &store);
    }
  }
  std::ranges::stable_sort(outputs, {}, [&](const auto& output) {
    return plan.tensors[output.second->access.tensor].desc.element_count();
  });

  const DefaultScalarMode mode;
  Oracle oracle(plan, buffers, additions);
  std::vector<Expectation> all;
  std::int64_t left = std::ssize(outputs);
  for (const auto& [stage, store] : outputs) {
    const std::int64_t work = oracle.work() + std::max(work_budget - oracle.work(), work_budget / 4) / left;
    const std::int64_t samples = (most_samples - std::ssize(all)) / left--;
    Sampler sampler(*stage, *store);
    for (std::int64_t n = 0; n < least_samples || (n < samples && oracle.work() < work); ++n) {
      const std::vector<std::int64_t>* position = sampler.next();
      if (position == nullptr) break;
      const Dims index = index_at(store->access, position->data());
      all.push_back({store->access.tensor, index, oracle.expect(store->access.tensor, index)});
    }
  }
  return all;
}

std::string describe(Scalar x, DataType type) {
  return fmt::format("{:.{}g}", x, !has_infinity(type) ? 20 : type == f64 ? 17 : 9);
}

std::string describe(const Interval& range, DataType type) {
  if (!range.has_numbers()) return "NaN";
  return describe(range.low, type) + (range.low < range.high ? " to " + describe(range.high, type) : "");
}

}  // namespace

unstable::CheckReport check_run(const Plan& plan, const std::vector<void*>& buffers,
                                const std::function<void()>& run, Additions additions) {
  // The expectations come first, since the outputs may be inputs too.
  const std::vector<Expectation> expectations = expectations_of(plan, buffers, additions);
  run();

  unstable::CheckReport report{.compared = std::ssize(expectations)};
  for (const auto& [tensor, index, range] : expectations) {
    const auto& [arg, desc] = plan.tensors[tensor];
    const Scalar value = read_element(buffers[tensor], offset_of(desc, index), desc.type());
    if (range.holds(value) || report.wrong++ > 0) continue;
    report.first_wrong = fmt::format("{}[{}] is {}, expected {}", to_string(*arg), fmt::join(index, ", "),
                                     describe(value, desc.type()), describe(range, desc.type()));
  }
  return report;
}

}  // namespace primjit::detail

primjit::unstable::CheckReport primjit::unstable::execute_and_check(const Primitive& primitive,
                                                                    const Stream& stream,
                                                                    std::span<const Argument> args) {
  const BoundCall call = primitive.bind(stream, args);
  const detail::Plan& plan = detail::Internals::definition(primitive.desc()).plan;
  // Of a GPU's memories the oracle reads copies, and those of the outputs are made again after the run.
  std::vector<Memory> given(plan.tensors.size());
  std::vector<Storage> copies(plan.tensors.size());
  std::vector<void*> buffers(plan.tensors.size());
  const auto fetch = [&](std::size_t slot) {
    if (!given[slot] || given[slot].engine().kind() == Engine::Kind::cpu || buffers[slot] == nullptr) return;
    const detail::cuda::Device& device = detail::cuda::Device::of(given[slot].engine());
    device.wait();
    detail::cuda::copy(given[slot].desc(), {given[slot].data_handle(), &device}, {buffers[slot]}, device,
                       nullptr);
    device.wait();
  };
  for (std::size_t slot = 0; slot < plan.tensors.size(); ++slot) {
    const auto found = std::ranges::find_if(
        args, [&](const Argument& each) { return each.arg == plan.tensors[slot].arg && each.memory; });
    if (found == args.end() || found->memory.data_handle() == nullptr) continue;
    given[slot] = found->memory;
    if (found->memory.engine().kind() == Engine::Kind::gpu)
      copies[slot] = Storage(found->memory.desc().size_bytes());
    buffers[slot] = copies[slot].data() != nullptr ? copies[slot].data() : found->memory.data_handle();
    fetch(slot);
  }
  const auto run = [&] {
    call();
    stream.wait();
    for (int slot = 0; slot < std::ssize(plan.tensors); ++slot) {
      if (plan.writes(slot)) fetch(slot);
    }
  };
  const detail::Rounding rounding = detail::Internals::candidate(primitive.desc()).step.rounding;
  if (!plan.loops.empty() || primitive.desc().kind() == PrimitiveKind::attention ||
      rounding == detail::Rounding::elsewhere)
    return detail::check_by_rerun(plan, primitive.desc(), buffers, run);
  return detail::check_run(
      plan, buffers, run,
      rounding == detail::Rounding::cut_sums ? detail::Additions::cut : detail::Additions::rounded);
}
