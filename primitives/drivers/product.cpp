#include "primitives/drivers/product.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "primitives/drivers/words.hpp"
#include "runtime/arithmetic.hpp"
#include "runtime/layout.hpp"

namespace primjit::detail {
namespace {

// Tiles can follow blocks whose sizes are powers of two.
bool is_walkable(const Plan& plan, const Stage& stage, const Access& access) {
  const Dims& blocks = plan.tensors[access.tensor].desc.layout().block_sizes;
  return std::ranges::all_of(blocks, [](int64_t size) { return std::has_single_bit<std::uint64_t>(size); }) &&
         is_separable(plan, stage, access);
}

class Stager {
 public:
  Stager(const Plan& plan, Stage stage, Form form, const x64::Multiplier& multiplier)
      : staged_{{plan, std::move(stage)}, {.form = form, .multiplier = multiplier}},
        terms_(multiplier.terms()),
        plan_(staged_.staging.plan),
        stage_(staged_.staging.stage),
        left_factor_(form == Form::transposed ? 1 : 0) {}

  StagedProduct run() {
    // Packing converts the right operand, a block at a time.
    for (const int which : {0, 1}) {
      const int load = stage_.factor(which);
      const DataType type = plan_.tensors[stage_.loads[load].tensor].desc.type();
      const bool plain = stage_.folds[0].term->operands[which]->op == Op::load;
      if (terms_ == 1 && (!plain || (which == left_factor_ ? type != f32 : !x64::supports(type))))
        staged_.staging.convert_factor(which, nearness_for(load));
    }
    if (!is_walkable(plan_, stage_, stage_.stores[0].access))
      staged_.staging.copy_store(0, nearness_for(-1), true);
    for (int load = 0; load < std::ssize(stage_.loads); ++load) {
      if (!is_walkable(plan_, stage_, stage_.loads[load])) copy(load);
    }
    assign_roles();
    if (!staged_.obstacle.empty()) return std::move(staged_);
    if (terms_ > 1) {
      gather_words();
      return std::move(staged_);
    }
    const Product& p = staged_.product;
    const bool awkward = p.form == Form::direct && (p.left_crosses_lines() || has_short_lines());
    if ((awkward && skips_elements()) || left_needs_copy()) {
      copy(left());
      assign_roles();
    }
    return std::move(staged_);
  }

 private:
  int left() const { return stage_.factor(left_factor_); }
  int right() const { return stage_.factor(1 - left_factor_); }
  void copy(int load) {
    staged_.staging.copy_load(load, nearness_for(load), terms_ == 1 || (load != left() && load != right()));
  }

  // Copies each factor whose terms do not lie side by side. The right one's copy has panels of words.
  void gather_words() {
    Product& p = staged_.product;
    const Steps& along_depth = p.steps(Product::left, p.depth);
    if (along_depth.stride != 1 || !along_depth.blocks.empty() || p.splits_a_tap(Product::left) ||
        (has_short_lines() && skips_elements())) {
      copy(left());
      assign_roles();
    }
    if (!staged_.obstacle.empty() || count_words(p, right_is_padded())) return;
    if (staged_.staging.copy_in_words(right(), nearness_for(right()), terms_)) {
      assign_roles();
      // The copy's padding holds anything, which a bf16 factor of 0 would not hide.
      if (!staged_.obstacle.empty() || count_words(p, p.multiplier.is_integer())) return;
    }
    staged_.obstacle = fmt::format("needs a sum whose terms lie {} to a word", terms_);
  }

  // Whether the depth ends where the right operand's innermost dimension does, before a block's padding.
  bool right_is_padded() const {
    const Access& access = stage_.loads[right()];
    const auto& [arg, desc] = plan_.tensors[access.tensor];
    const Layout& layout = desc.layout();
    const std::size_t blocks = layout.block_dims.size();
    if (!arg || blocks == 0 || layout.block_sizes[blocks - 1] % terms_ != 0) return false;
    const int64_t dim = layout.block_dims[blocks - 1];
    const auto [low, high] = stage_.range_of(access.indices[dim]);
    return high + 1 == desc.dims()[dim] &&
           high + 1 - low == staged_.product.nest.extent(staged_.product.depth);
  }

  // The copy of the left operand is contiguous along the depth, any other along the lanes.
  Staging::Nearness nearness_for(int load) const {
    return [this, load](const Index& index) {
      const auto any = [&](const auto& test) {
        return std::ranges::any_of(
            index.terms, [&](int axis) { return stage_.axes[axis].extent > 1 && test(axis); },
            &Index::Term::axis);
      };
      if (load != left()) return any([&](int axis) { return !stage_.loads[left()].uses(axis); }) ? 1 : 0;
      if (!any([&](int axis) { return stage_.axes[axis].reduction; })) return 0;
      return any([&](int axis) { return !stage_.loads[right()].uses(axis); }) ? 1 : 2;
    };
  }

  // Whether the left operand is read in part, and each element once: a strided 1x1 convolution.
  bool skips_elements() const {
    const Access& access = stage_.loads[left()];
    double read = 1;
    for (int axis = 0; axis < std::ssize(stage_.axes); ++axis) {
      if (access.uses(axis)) read *= static_cast<double>(stage_.axes[axis].extent);
    }
    const Product& p = staged_.product;
    return p.nest.windows.empty() && p.taps.empty() && read > 0 &&
           read < static_cast<double>(plan_.tensors[access.tensor].desc.element_count());
  }

  // Rows that do not merge into one axis leave a short tile at the end of every line.
  bool has_short_lines() const {
    const Product& p = staged_.product;
    return p.rows.size() > 1 && p.nest.extent(p.rows.back()) < 16 && p.nest.extent(p.column) >= 128;
  }

  // Broadcasting from a new cache line at every term costs a tenth of the speed, which a copy wins back
  // if many columns and taps use it. It costs far more where those lines share a few cache sets.
  bool left_needs_copy() const {
    const Product& p = staged_.product;
    const Steps& along_depth = p.steps(Product::left, p.depth);
    if (along_depth.period() > longest_depth_period || p.splits_a_tap(Product::left)) return true;
    const auto bytes = plan_.tensors[stage_.loads[left()].tensor].desc.size_bytes();
    if (p.form != Form::direct || !p.left_crosses_lines() || p.nest.extent(p.depth) < 16 ||
        bytes <= cpu_info().l1_bytes)
      return false;
    const int64_t stride = along_depth.innermost_stride() * int64_t{sizeof(float)};
    return p.nest.extent(p.column) * p.points(p.taps) >= (stride % 512 == 0 ? 64 : 384);
  }

  void assign_roles() {
    Product& p = staged_.product = {
        .form = staged_.product.form, .nest = lower(plan_, stage_), .multiplier = staged_.product.multiplier};
    Nest& nest = p.nest;
    nest.swap_views(Product::left, 1 + left());
    nest.swap_views(Product::right, right() == 0 ? 1 + left() : 1 + right());
    if (p.multiplier.has_zero_point) {
      const Access& load =
          stage_.loads[static_cast<std::size_t>(stage_.folds[0].term->operands[0]->operands[1]->immediate)];
      p.zero_point =
          static_cast<int>(std::ranges::find(nest.views, load.tensor, &View::slot) - nest.views.begin());
    }
    std::vector<int> parallel;
    for (int axis = 0; axis < std::ssize(nest.axes); ++axis)
      (nest.axes[axis].reduction ? p.taps : parallel).push_back(axis);
    const auto outermost_first = [&](std::vector<int>& axes, int view) {
      std::ranges::stable_sort(axes, std::greater(),
                               [&](int axis) { return p.steps(view, axis).innermost_stride(); });
    };
    outermost_first(parallel, Product::result);
    outermost_first(p.taps, Product::right);

    // The depth is the longest sum that no window trims; the lanes follow the result where they can.
    const auto take = [&](std::vector<int>& axes, bool reduction, const auto& merit) {
      const auto best = std::ranges::max_element(axes, {}, merit);
      if (best == axes.end() || merit(*best) < 0) return nest.add_unit_axis(reduction);
      const int axis = *best;
      axes.erase(best);
      return axis;
    };
    p.depth = take(p.taps, true, [&](int axis) -> int64_t {
      if (nest.window_on(axis) != nullptr) return -1;
      return terms_ > 1 && p.steps(Product::left, axis).innermost_stride() == 1 ? INT64_MAX
                                                                                : nest.extent(axis);
    });
    p.column = take(parallel, false, [&](int axis) -> int64_t {
      if (nest.moves(Product::left, axis) || nest.window_on(axis) != nullptr) return -1;
      return INT64_MAX - p.steps(Product::result, axis).innermost_stride();
    });
    for (const int axis : parallel) (nest.moves(Product::right, axis) ? p.batch : p.rows).push_back(axis);
    if (p.rows.empty()) p.rows.push_back(nest.add_unit_axis(false));
    staged_.obstacle = obstacle(p);
  }

  static std::string obstacle(const Product& p) {
    if (p.taps.size() > x64::max_taps) {
      return fmt::format("sums over at most {} axes, got {}", x64::max_taps + 1, p.taps.size() + 1);
    }
    if (p.form == Form::transposed && !p.nest.windows.empty()) return "needs a source without padding";
    if (std::ranges::any_of(p.batch, [&](int axis) { return p.nest.window_on(axis) != nullptr; })) {
      return "needs weights that are the same at every position of a window";
    }
    const auto contiguous = [&](int view) {
      return p.steps(view, p.depth).stride == 1 && p.steps(view, p.depth).blocks.empty() &&
             !p.splits_a_tap(view) && p.nest.views[view].type == f32;
    };
    if (p.form == Form::dot && !(contiguous(Product::left) && contiguous(Product::right))) {
      return "needs f32 weights, and both factors contiguous along the sum";
    }
    return {};
  }

  StagedProduct staged_;
  int terms_;  // In a word.
  const Plan& plan_;
  const Stage& stage_;
  int left_factor_;
};

}  // namespace

int64_t Product::points(const std::vector<int>& axes) const {
  int64_t count = 1;
  for (const int axis : axes) count *= nest.extent(axis);
  return count;
}

bool Product::splits_a_tap(int view) const {
  return std::ranges::any_of(taps, [&](int tap) { return steps(view, tap).period() > 1; });
}

bool Product::left_crosses_lines() const { return left_bytes(depth) > cache_line; }

int Product::vectors_in(int columns, Isa isa) const {
  return static_cast<int>(form == Form::dot ? columns : ceil_div(columns, x64::lanes_of(isa)));
}

bool Product::right_is_contiguous(int lanes) const {
  const Steps& along = steps(right, column);
  return nest.extent(column) == 1 ||
         (along.innermost_stride() == 1 && (along.blocks.empty() || along.blocks[0].size % lanes == 0));
}

StagedProduct stage_product(const Plan& plan, const Stage& stage, Form form,
                            const x64::Multiplier& multiplier) {
  return Stager(plan, stage, form, multiplier).run();
}

}  // namespace primjit::detail
