// Chooses the units, the tiles and the splits of a contraction.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "jit/nvptx/product.hpp"
#include "primitives/gpu/offers.hpp"
#include "primitives/gpu/product_cost.hpp"

namespace primjit::detail::gpu {
namespace {

using namespace nvptx;

// Each family's largest first. The last is offered for any problem.
constexpr auto tilings = std::to_array<Tiling>({
    {.units = Units::wgmma, .size = {128, 256}, .warps = {8, 1}, .stages = 4},
    {.units = Units::wgmma, .size = {256, 128}, .warps = {8, 1}, .stages = 4},
    {.units = Units::wgmma, .size = {128, 128}, .warps = {8, 1}, .stages = 6},
    {.units = Units::wgmma, .size = {128, 128}, .warps = {4, 1}, .teams = 2, .stages = 6},
    {.units = Units::wgmma, .size = {128, 64}, .warps = {4, 1}, .teams = 2, .stages = 8},
    {.units = Units::wgmma, .size = {128, 64}, .warps = {8, 1}, .stages = 8},
    {.units = Units::wgmma, .size = {64, 128}, .warps = {4, 1}, .stages = 8},
    {.units = Units::mma, .size = {128, 256}, .warps = {2, 4}, .stages = 3},
    {.units = Units::mma, .size = {128, 128}, .warps = {2, 4}, .stages = 3},
    {.units = Units::mma, .size = {256, 64}, .warps = {8, 1}, .stages = 3},
    {.units = Units::mma, .size = {128, 32}, .warps = {4, 1}, .stages = 3},
    {.units = Units::mma, .size = {16, 128}, .warps = {1, 4}, .stages = 4},
    {.units = Units::mma, .size = {64, 64}, .warps = {2, 2}, .stages = 4},
    {.units = Units::fma, .size = {128, 128}, .warps = {4, 2}, .stages = 3},
    {.units = Units::fma, .size = {128, 32}, .warps = {4, 1}, .stages = 2},
    {.units = Units::fma, .size = {16, 128}, .warps = {1, 4}, .stages = 3},
    {.units = Units::fma, .size = {64, 64}, .warps = {2, 2}, .stages = 3},
});
constexpr std::array unit_names{"fma", "mma", "wgmma"};

constexpr int64_t least_split_steps = 4;
constexpr int most_thin_rows = 64;
// A block adds up the totals of its chains in one more chain, which must stay short too.
constexpr double most_terms_of_one_kernel = 8 * longest_chain;

// Whether every value that the factor can have is one of `element`, where f32 stands for tf32.
bool is_exact_in(DataType element, const Nest& nest, const Product::Factor& factor) {
  const DataType stored = nest.loads[factor.load].type;
  if (has_infinity(stored))
    return factor.is_plain() && (element == f32 ? bits_of(stored) == 16 : stored == element);
  long double low = lowest(stored);
  long double high = highest(stored);
  if (!factor.is_plain()) {
    if (factor.zero_point() < 0) return false;
    const DataType zero_point = nest.loads[factor.zero_point()].type;
    if (has_infinity(zero_point)) return false;
    low -= highest(zero_point);
    high -= lowest(zero_point);
  }
  if (!has_infinity(element)) return low >= lowest(element) && high <= highest(element);
  return std::max(-low, high) <= (element == bf16 ? 0x1p8 : 0x1p11);
}

class Products {
 public:
  Products(const Nest& nest, const Target& target)
      : nest_(std::make_shared<const Nest>(nest)),
        plain_(product_of(nest)),
        target_(target),
        total_(nest.folds[0].term.back().type),
        version_(target.architecture.version) {}

  Offers offers(std::initializer_list<Units> families) {
    for (const Units units : families) {
      const std::string name = target_.name(unit_names.at(static_cast<std::size_t>(units)));
      product_ = product_for(units);
      std::array<DataType, 2> elements{total_, total_};
      std::string obstacle = obstacle_to(units, elements);
      const std::size_t before = offers_.steps.size();
      for (std::size_t i = 0; i < tilings.size() && obstacle.empty(); ++i) {
        const bool is_last = i + 1 == tilings.size() || tilings[i + 1].units != units;
        if (tilings[i].units != units || !(is_last || suits(tilings[i]))) continue;
        const std::string reason = offer(name, tilings[i], elements);
        if (is_last && offers_.steps.size() == before) obstacle = reason;
      }
      if (units == Units::mma && obstacle.empty() && extent(0) <= most_thin_rows) {
        if (std::string reason = offer_thin(name, elements); !reason.empty())
          offers_.declined.push_back({name + ":thin", std::move(reason)});
      }
      if (!obstacle.empty()) offers_.declined.push_back({name, std::move(obstacle)});
    }
    return std::move(offers_);
  }

 private:
  double extent(int which) const { return nest_->points(product_.factors[which].rows); }
  DataType stored(int which) const { return nest_->loads[product_.factors[which].load].type; }
  int exact_factors(DataType element, const Product& product) const {
    return static_cast<int>(std::ranges::count_if(product.factors, [&](const Product::Factor& factor) {
      return is_exact_in(element, *nest_, factor);
    }));
  }

  // Tensor cores apply a group's scale to its sum if they can then multiply in 16 bits without rounding.
  Product product_for(Units units) const {
    if (units == Units::fma) return plain_;
    const std::optional<Product> scaled = with_group_scale(*nest_, plain_);
    return scaled && (exact_factors(f16, *scaled) == 2 || exact_factors(bf16, *scaled) == 2) ? *scaled
                                                                                             : plain_;
  }

  // Sets the types in which the factors are multiplied, unless there is a reason why there are none.
  std::string obstacle_to(Units units, std::array<DataType, 2>& elements) const {
    if (total_ != f32 && total_ != s32 && total_ != f64)
      return fmt::format("sums in f32, f64 or s32, got {}", to_string(total_));
    if (bits_of(nest_->stores[0].view.type) < 8) return "cannot store elements of 4 bits";
    if (units == Units::fma) return {};
    if (units == Units::wgmma && version_ != 90)
      return fmt::format("needs sm_90a, got {}", target_.architecture.name());
    if (version_ < 80) return fmt::format("needs sm_80 or later, got {}", target_.architecture.name());
    if (total_ == f64) return "sums in f32 or s32, got f64";
    if (total_ == s32) {
      for (const int which : {0, 1}) {
        elements[which] = stored(which) == u8 ? u8 : s8;
        if (!is_exact_in(elements[which], *nest_, product_.factors[which]))
          return "needs zero points that do not vary along the sum, or of a type whose differences fit a "
                 "byte";
      }
      return {};
    }
    for (const DataType type : {f16, bf16, f32}) {
      const int exact = exact_factors(type, product_);
      // Two factors of f32 would gain less from bf16 than their conversion costs.
      const bool may_round = type == f32 ? target_.math_mode != MathMode::strict
                                         : type == bf16 && target_.math_mode == MathMode::bf16 && exact == 1;
      if (exact < 2 && !may_round) continue;
      elements = {type, type};
      return units == Units::wgmma && type == f32 ? "takes f16, bf16, s8 and u8, got tf32" : "";
    }
    return "would round the factors, which needs the math mode tf32 or bf16";
  }

  // Not if it is mostly empty, nor if it is narrow and the problem is not, nor if a team would have no task.
  bool suits(const Tiling& tiling) const {
    if (tiling.takes_turns() && tiling.task_count(*nest_, product_) <= target_.multiprocessors) return false;
    return std::ranges::all_of(std::array{0, 1}, [&](int which) {
      const int size = tiling.size[which];
      return size <= 32 ? extent(which) <= 2 * size : size < 2 * extent(which) || size == 64;
    });
  }

  Cost cost_of(const Tiling& tiling) const { return estimate(*nest_, product_, tiling, target_); }

  void choose_splits(Tiling& tiling) const {
    const double terms = nest_->points(product_.depth);
    const auto steps = static_cast<int64_t>(std::ceil(terms / tiling.depth()));
    const auto even = [steps](int64_t splits) { return even_size(steps, splits); };
    // A long sum of floats is split, which keeps it accurate.
    tiling.splits = even(total_ == f32 ? static_cast<int64_t>(std::ceil(
                                             terms / longest_chain / (tiling.is_thin() ? tiling.teams : 1)))
                                       : 1);
    Tiling trial = tiling;
    for (int64_t splits = tiling.splits + 1;
         splits <= std::min<int64_t>(steps / least_split_steps, 2 * target_.multiprocessors);
         splits += 1 + splits / 4) {
      trial.splits = even(splits);
      if (cost_of(trial) < cost_of(tiling)) tiling = trial;
    }
  }

  // Why its threads cannot bring the factors in.
  std::string filling_obstacle(const Tiling& tiling) const {
    const auto is_whole = [&](int which) {
      return tiling.fillings[which].width == per_access(tiling.elements[which]);
    };
    const auto streams = [&](int which) { return tiling.fillings[which].is_async() && is_whole(which); };
    // A thread with 128 accumulators has no registers for more than a few addresses.
    const bool is_full =
        tiling.size[0] * tiling.size[1] / (32 * tiling.warps[0] * tiling.warps[1]) * bits_of(total_) / 32 >=
        128;
    const bool both_stream = streams(0) && streams(1);
    bool fits = !is_full || (both_stream && bits_of(tiling.elements[0]) < 32);
    if (tiling.units == Units::wgmma && both_stream) {
      fits = tiling.size[0] <= 128;  // A taller tile only makes decoding rarer.
    } else if (tiling.units == Units::wgmma) {
      if (!streams(0))
        return fmt::format(
            "needs the factor of dst's rows to be {} with no zero point or groups, in aligned runs of 16 "
            "bytes",
            to_string(tiling.elements[0]));
      if (bits_of(tiling.elements[1]) != 16 || !is_whole(1) || !is_decoded(*nest_, product_, tiling, 1)) {
        return fmt::format(
            "needs the factor of dst's columns to be {} in aligned runs of 16 bytes, or to decode to f16 or "
            "bf16 in runs of 8 with one zero point",
            to_string(tiling.elements[1]));
      }
      const bool is_simple =
          !product_.scale && product_.factors[1].is_plain() && tiling.fillings[0].way == Filling::Way::box;
      fits = !tiling.takes_turns() && tiling.size[1] == 128 && (is_simple || !is_full);
    }
    return fits ? "" : "has too few registers for these factors";
  }

  // Adds its steps, or returns why not.
  std::string offer(const std::string& family, Tiling tiling, const std::array<DataType, 2>& elements) {
    tiling.elements = elements;
    for (const int which : {0, 1})
      tiling.fillings[which] = filling_of(*nest_, product_, tiling, which, version_ >= 80);
    if (std::string obstacle = filling_obstacle(tiling); !obstacle.empty()) return obstacle;
    if (!tiling.fillings[0].is_async() && !tiling.fillings[1].is_async()) tiling.stages = 2;
    while (tiling.stages > 2 && tiling.shared_bytes(total_) > target_.architecture.shared_bytes)
      --tiling.stages;
    if (tiling.shared_bytes(total_) > target_.architecture.shared_bytes)
      return "needs more shared memory than the device has";
    return add_steps(family, tiling);
  }

  std::string offer_thin(const std::string& family, const std::array<DataType, 2>& elements) {
    if (bits_of(elements[0]) != 16) return "multiplies only f16 and bf16";
    if (product_.scale && product_.scale->factor == 0) return "takes groups of scales only for dst's columns";
    const int rows = extent(0) <= 8 ? 8 : extent(0) <= 16 ? 16 : 32;
    Tiling tiling{.units = Units::mma, .size = {rows, 32}, .warps = {1, 1}, .teams = 4, .elements = elements};
    for (const int which : {0, 1}) {
      tiling.fillings[which] = filling_of(*nest_, product_, tiling, which, true);
      const Lanes lanes = lanes_of(product_, tiling, which);
      if (nest_->extent(lanes.axis) % lanes.count != 0 ||
          piece_of(nest_->loads[product_.factors[which].load], lanes) < 4)
        return fmt::format("needs both factors to lie along the sum, in aligned runs of {}", lanes.count);
    }
    // As many as fit on the device at once. None may have too long a chain.
    const double room = thin_warps * target_.multiprocessors / tiling.task_count(*nest_, product_);
    const double terms = nest_->points(product_.depth);
    while (tiling.teams < thin_warps &&
           (2 * tiling.teams <= std::min(room, terms / 128) || terms > tiling.teams * longest_chain))
      tiling.teams *= 2;
    return add_steps(family, tiling);
  }

  std::string add_steps(const std::string& family, Tiling tiling) {
    if (nest_->points(product_.depth) > 0x1p36) return "the sum has more than 2^36 terms";
    const Tiling whole = tiling;
    choose_splits(tiling);
    // A sum of several chains needs a second set of accumulators, for which wgmma's tallest tile has no room.
    const bool may_be_whole = tiling.units != Units::wgmma || tiling.size[0] <= 128 ||
                              nest_->points(product_.depth) <= longest_chain;
    if (tiling.splits > 1 && may_be_whole && prefers_one_kernel(*nest_)) add_step(family, whole);
    return add_step(family, tiling);
  }

  std::string add_step(const std::string& family, const Tiling& tiling) {
    if (tiling.task_count(*nest_, product_) >= 0x1p30 || tiling.partial_bytes(*nest_, product_) > 0x1p56)
      return "the problem is too large for one launch";

    std::string name = fmt::format("{}:{}x{}{}", family, tiling.size[0], tiling.size[1],
                                   tiling.is_thin()       ? ":thin"
                                   : tiling.takes_turns() ? ":pingpong"
                                                          : "");
    const auto printer = [&](std::shared_ptr<const Nest> nest) {
      return [nest = std::move(nest), product = product_, tiling,
              count = target_.architecture.multiprocessors] { return print(*nest, product, tiling, count); };
    };
    const Cost cost = cost_of(tiling);
    const std::string words = fmt::format(
        "product: {:.0f} tiles of {} x {}, each for {} threads, {}", tiling.task_count(*nest_, product_),
        tiling.size[0], tiling.size[1], tiling.threads(),
        tiling.is_thin() ? "whose warps share the sum"
                         : fmt::format("in {} stages of {} terms", tiling.stages, tiling.depth()));
    const Rounding rounding = tiling.units == Units::fma ? Rounding::as_defined
                              : total_ == f32 && exact_factors(tiling.elements[0], product_) < 2
                                  ? Rounding::elsewhere
                                  : Rounding::cut_sums;
    if (tiling.splits == 1) {
      offers_.steps.emplace_back(launching(std::move(name), cost, words, target_, printer(nest_))).rounding =
          rounding;
      return {};
    }
    auto [first, second] = split_sum(*nest_, product_, tiling.splits);
    Offers finish = offer_rows(std::move(second), target_);
    if (finish.steps.empty()) return finish.declined[0].reason;
    Step step = in_sequence(
        fmt::format("{}:split{}", name, tiling.splits),
        {launching({}, {}, words, target_, printer(std::make_shared<const Nest>(std::move(first)))),
         finish.steps[0]},
        {}, 0);
    step.cost = cost;
    step.rounding = rounding;
    step.rank = cost.seconds();
    step.scratch_bytes = static_cast<int64_t>(tiling.partial_bytes(*nest_, product_));
    offers_.steps.push_back(std::move(step));
    return {};
  }

  std::shared_ptr<const Nest> nest_;
  Product plain_;
  Product product_;  // Of the units whose turn it is.
  const Target& target_;
  DataType total_;
  int version_;
  Offers offers_;
};

}  // namespace

bool prefers_one_kernel(const Nest& nest) {
  const Product product = product_of(nest);
  const auto is_integer = [&](const Product::Factor& factor) {
    return !has_infinity(nest.loads[factor.load].type);
  };
  return nest.folds[0].term.back().type == f32 && std::ranges::any_of(product.factors, is_integer) &&
         nest.points(product.depth) <= most_terms_of_one_kernel;
}

Offers offer_on_tensor_cores(const Nest& nest, const Target& target) {
  return Products(nest, target).offers({Units::wgmma, Units::mma});
}

Offers offer_on_ordinary_units(const Nest& nest, const Target& target) {
  return Products(nest, target).offers({Units::fma});
}

}  // namespace primjit::detail::gpu
