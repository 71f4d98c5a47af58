#include "primitives/gpu/product_cost.hpp"

#include <algorithm>
#include <cmath>

#include "primitives/gpu/machine.hpp"

namespace primjit::detail::gpu {
namespace {

using namespace nvptx;

constexpr double barrier_cycles = 200;
// So many blocks of four warps share a multiprocessor, and hide each other's waits. Larger ones are alone.
constexpr double most_small_blocks = 3;

class Estimate {
 public:
  Estimate(const Nest& nest, const Product& product, const Tiling& tiling, const Target& target)
      : nest_(nest),
        product_(product),
        tiling_(tiling),
        target_(target),
        area_(tiling.size[0] * tiling.size[1]),
        waves_(std::ceil(tiling.task_count(nest, product) / target.multiprocessors)) {}

  Cost whole() const {
    const double steps =
        std::ceil(nest_.points(product_.depth) / tiling_.depth() / static_cast<double>(tiling_.splits));
    // The warps of a thin product take as long if some have nothing to do.
    const Cost sum = step() * (tiling_.is_thin() ? std::max(steps, 2.0 * tiling_.teams) : steps);
    const Cost end = finishing();
    // A team has half of the warps, so it takes twice as long to finish.
    const Cost busy =
        tiling_.takes_turns() ? std::max(sum, sum * 0.5 + end) * waves_ + end : (sum + end) * waves_;
    // The lesser still counts a little, which tells apart the tilings that all wait for the memory.
    const Cost cost = overlapped(busy, machine::memory_cost(nest_, target_.multiprocessors), 1.0 / 8);
    if (tiling_.splits == 1) return cost + machine::launches(1);
    return cost + machine::launches(2) +
           machine::cost(Limit::memory, 2 * tiling_.partial_bytes(nest_, product_) /
                                            (machine::memory_bytes * target_.multiprocessors));
  }

 private:
  double multiply_adds_per_cycle() const {
    const int version = target_.architecture.version;
    const DataType total = nest_.folds[0].term.back().type;
    if (tiling_.units == Units::fma)
      return 0.8 * (total == f64                    ? (machine::is_large(version) ? 48 : 2)
                    : total == s32 || version <= 80 ? 64
                                                    : 128);
    const double in_16_bits = tiling_.units == Units::wgmma ? 1900 : machine::mma_multiply_adds(version);
    return in_16_bits * 2 / machine::bytes_of(tiling_.elements[0]);
  }

  // For one element.
  double instructions_to_fill(int which) const {
    const Filling& filling = tiling_.fillings[which];
    const Product::Factor& factor = product_.factors[which];
    if (filling.way == Filling::Way::box) return 0;
    const double loading = 12.0 / filling.width;
    if (filling.is_async()) return loading;
    return loading +
           (is_decoded(nest_, product_, tiling_, which) ? 2 : machine::instruction_count(factor.value));
  }

  // What goes through registers arrives within one step, and what is copied has all of the stages.
  double waiting(double blocks) const {
    if (tiling_.is_thin()) return machine::memory_latency / (2 * thin_warps);
    if (tiling_.units == Units::wgmma || std::ranges::all_of(tiling_.fillings, &Filling::is_async))
      return machine::load_latency / tiling_.stages;
    return machine::memory_latency / blocks;
  }

  // One stretch of the sum, for one tile.
  Cost step() const {
    double filling = 0;
    double bytes = 0;
    for (const int which : {0, 1}) {
      const double elements = tiling_.size[which] * tiling_.depth();
      filling += elements * instructions_to_fill(which) / machine::instructions;
      bytes += elements * machine::bytes_of(nest_.loads[product_.factors[which].load].type);
    }
    const double terms = area_ * tiling_.depth();
    double cycles = terms / multiply_adds_per_cycle();
    if (product_.scale) cycles += terms / product_.scale->terms / machine::instructions;
    const double blocks = tiling_.threads() <= 128 ? std::min(waves_, most_small_blocks) : 1;
    if (tiling_.units == Units::wgmma) {
      // A scheduler has one warp of the producer, which mostly waits for its own results.
      cycles = std::max(cycles, tiling_.decodes_in_producer() ? 3.5 * filling : filling);
    } else {
      cycles += filling + (tiling_.is_thin() ? 0 : barrier_cycles / blocks);
    }
    return std::max({machine::cost(Limit::arithmetic, cycles),
                     machine::cost(Limit::l2, bytes / machine::l2_bytes),
                     machine::cost(Limit::overhead, waiting(blocks))});
  }

  Cost finishing() const {
    const Nest::Store& store = nest_.stores[0];
    return std::max(machine::cost(Limit::arithmetic, area_ * (4 + machine::instruction_count(store.value)) /
                                                         machine::instructions),
                    machine::cost(Limit::memory,
                                  area_ * machine::bytes_of(store.view.type) / machine::store_bytes)) +
           machine::cost(Limit::overhead, machine::load_latency);
  }

  const Nest& nest_;
  const Product& product_;
  const Tiling& tiling_;
  const Target& target_;
  double area_;
  double waves_;
};

}  // namespace

Cost estimate(const Nest& nest, const Product& product, const Tiling& tiling, const Target& target) {
  return Estimate(nest, product, tiling, target).whole();
}

}  // namespace primjit::detail::gpu
