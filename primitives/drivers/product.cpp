#include "primitives/drivers/product.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "jit/split.hpp"
#include "primitives/drivers/decoding.hpp"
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

// Without the factors' zero points and scales, for a sum that has no terms.
Stage with_plain_factors(Stage stage) {
  const auto stored = [&](int which) { return Expr(Op::load, f32, {}, stage.factor(which)); };
  stage.folds[0].term = stored(0) * stored(1);
  return pruned(std::move(stage));
}

class Stager {
 public:
  Stager(const Plan& plan, Stage stage, Form form, const x64::Multiplier& multiplier)
      : staged_{{plan, std::move(stage)}, {.form = form, .multiplier = multiplier}},
        terms_(multiplier.terms()),
        plan_(staged_.staging.plan),
        stage_(staged_.staging.stage),
        left_factor_(form == Form::transposed ? 1 : 0) {}

  // With `decodes`, the right factor keeps its zero points and scales.
  StagedProduct run(bool decodes) {
    Product& p = staged_.product;
    for (const int which : {0, 1}) {
      const int load = stage_.factor(which);
      const DataType type = desc_of(load).type();
      const bool plain = Factor(stage_, which).is_plain();
      // Only whole vectors are widened as they are loaded.
      const bool stays = which == left_factor_ && p.form != Form::dot
                             ? plain && type == p.multiplier.left
                             : x64::supports(type) && (decodes || (plain && bits_of(type) > 4));
      if (terms_ == 1 && !stays) staged_.staging.convert_factor(which, nearness_for(load));
    }
    if (!is_walkable(plan_, stage_, stage_.stores[0].access))
      staged_.staging.copy_store(0, nearness_for(-1), true);
    for (int load = 0; load < std::ssize(stage_.loads); ++load) {
      if (!is_walkable(plan_, stage_, stage_.loads[load])) copy(load);
    }
    assign_roles();
    if (staged_.obstacle.empty()) widen_odd_nibbles();
    if (staged_.obstacle.empty()) terms_ > 1 ? gather_words() : gather_floats();
    if (staged_.obstacle.empty() && p.multiplier.decodes_pairs() && !has_pairs())
      staged_.obstacle =
          "needs an even number of terms that lie side by side in the source, and weights as they are stored";
    if (staged_.obstacle.empty() && !find_group(p))
      staged_.obstacle = "needs zero points that are the same along the sum";
    return std::move(staged_);
  }

 private:
  int left() const { return stage_.factor(left_factor_); }
  int right() const { return stage_.factor(1 - left_factor_); }
  const MemoryDesc& desc_of(int load) const { return plan_.tensors[stage_.loads[load].tensor].desc; }
  void copy(int load) {
    staged_.staging.copy_load(load, nearness_for(load), terms_ == 1 || (load != left() && load != right()));
  }

  // A load's view, once those of the factors have been moved to their places.
  int view_of(int load) const {
    const auto swapped = [](int view, int a, int b) { return view == a ? b : view == b ? a : view; };
    if (load == Factor::none) return 0;
    const auto first = [&](int view) { return swapped(view, Product::left, 1 + left()); };
    return swapped(first(1 + load), Product::right, first(1 + right()));
  }

  // Beside the factors, kernels read a 4-bit type only in pairs of columns.
  void widen_odd_nibbles() {
    const Product& p = staged_.product;
    for (int load = 0; load < std::ssize(stage_.loads); ++load) {
      if (load == left() || load == right() || bits_of(desc_of(load).type()) != 4) continue;
      if (p.nest.is_grouped(view_of(load), p.column, 2)) continue;
      copy(load);
      assign_roles();
    }
  }

  // Whether a word of the right operand has terms of one column, and the next word those of the next column.
  bool right_has_panel_words() const {
    const Product& p = staged_.product;
    const DataType type = p.nest.views[Product::right].type;
    const int count = x64::elements_in_word(type);
    return count > 1 && type != f16 && p.form != Form::dot && p.nest.fills_words(Product::right, p.depth) &&
           (p.nest.extent(p.column) == 1 || p.steps(Product::right, p.column).innermost_stride() == count);
  }

  void gather_floats() {
    Product& p = staged_.product;
    const auto splits_bytes = [&] {
      return p.nest.views[Product::right].has_nibbles() && !right_has_panel_words() &&
             !p.nest.is_grouped(Product::right, p.column, 2);
    };
    const DataType type = desc_of(right()).type();
    if (splits_bytes() && staged_.staging.copy_in_words(right(), nearness_for(right()), type)) assign_roles();
    if (splits_bytes()) {
      copy(right());
      assign_roles();
    }
    if (!staged_.obstacle.empty()) return;
    const bool awkward = p.form == Form::direct && (p.left_crosses_lines() || has_short_lines());
    if ((awkward && skips_elements()) || left_needs_copy()) {
      copy(left());
      assign_roles();
    }
    if (splits_bytes()) staged_.obstacle = "needs 4-bit weights in whole bytes";
    p.nest.views[Product::right].in_words = right_has_panel_words();
  }

  bool has_pairs() const {
    const Product& p = staged_.product;
    const Steps& along_depth = p.steps(Product::left, p.depth);
    return desc_of(left()).type() == bf16 && along_depth.stride == 1 && along_depth.blocks.empty() &&
           p.nest.extent(p.depth) % 2 == 0 && right_is_argument() &&
           p.right_is_contiguous(x64::lanes_of(Isa::avx512)) && p.depth_period() <= longest_depth_period &&
           !p.splits_a_tap(Product::right);
  }

  // Copies each factor whose terms do not lie side by side. The right one's copy has panels of words.
  void gather_words() {
    Product& p = staged_.product;
    const Steps& along_depth = p.steps(Product::left, p.depth);
    // Where zeros follow the weights, a copy with room after it spares cutting a word at every short tap.
    const bool reads_past = p.multiplier.is_integer() && p.multiplier.right_zero_point == 0 &&
                            !p.taps.empty() && p.nest.extent(p.depth) < 32 &&
                            p.nest.extent(p.depth) % terms_ != 0 && right_is_argument();
    if (along_depth.stride != 1 || !along_depth.blocks.empty() || p.splits_a_tap(Product::left) ||
        (has_short_lines() && skips_elements()) || (reads_past && p.nest.views[Product::right].padded)) {
      copy(left());
      assign_roles();
    }
    if (!staged_.obstacle.empty()) return;
    if (desc_of(right()).type() == p.multiplier.right && count_words(p, right_is_argument())) {
      p.reads_past = reads_past && !plan_.tensors[stage_.loads[left()].tensor].arg;
      if (p.reads_past) {
        p.last_terms = 0;
        fold_taps(p, desc_of(right()));
      }
      return add_run_sums(p, desc_of(right()));
    }
    if (staged_.staging.copy_in_words(right(), nearness_for(right()), p.multiplier.right)) {
      assign_roles();
      // The copy's padding holds anything, which a bf16 factor of 0 would not hide.
      if (!staged_.obstacle.empty() || count_words(p, p.multiplier.is_integer())) return;
    }
    staged_.obstacle = fmt::format("needs a sum whose terms lie {} to a word", terms_);
  }

  bool right_is_argument() const { return plan_.tensors[stage_.loads[right()].tensor].arg.has_value(); }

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
    if (p.form != Form::direct || !p.left_crosses_lines() || p.nest.extent(p.depth) * p.points(p.taps) < 16 ||
        bytes <= cpu_info().l1_bytes)
      return false;
    const int64_t stride = p.left_bytes(p.term_axis());
    return p.nest.extent(p.column) * p.points(p.taps) >= (stride % 512 == 0 ? 64 : 384);
  }

  void assign_roles() {
    Product& p = staged_.product = {
        .form = staged_.product.form, .nest = lower(plan_, stage_), .multiplier = staged_.product.multiplier};
    Nest& nest = p.nest;
    nest.swap_views(Product::left, 1 + left());
    nest.swap_views(Product::right, right() == 0 ? 1 + left() : 1 + right());
    const Factor weights(stage_, 1 - left_factor_);
    p.multiplier.left_zero_point = view_of(Factor(stage_, left_factor_).zero_point);
    p.multiplier.right_zero_point = view_of(weights.zero_point);
    p.multiplier.right_scale = view_of(weights.scale);
    p.multiplier.run_sums = 0;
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
      const View& narrow = nest.views[terms_ > 1 ? Product::left : Product::right];
      const bool has_words = terms_ > 1 || narrow.has_nibbles() || (narrow.type != f32 && narrow.padded);
      return has_words && narrow.steps[axis].innermost_stride() == 1 ? INT64_MAX : nest.extent(axis);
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
    // Its copies would read beyond it. An average's scales are such a factor.
    if (p.nest.views[Product::right].trimmed) return "needs a second factor without padding";
    const auto contiguous = [&](int view) {
      return p.steps(view, p.depth).stride == 1 && p.steps(view, p.depth).blocks.empty() &&
             !p.splits_a_tap(view);
    };
    if (p.form == Form::dot && !(contiguous(Product::left) && contiguous(Product::right))) {
      return "needs both factors contiguous along the sum";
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

bool Product::left_crosses_lines() const { return left_bytes(term_axis()) > cache_line; }

int Product::vectors_in(int columns, Isa isa) const {
  return static_cast<int>(form == Form::dot ? columns : ceil_div(columns, x64::lanes_of(isa)));
}

bool Product::right_is_contiguous(int lanes) const {
  const Steps& along = steps(right, column);
  const int apart = nest.views[right].in_words ? x64::elements_in_word(nest.views[right].type) : 1;
  return nest.extent(column) == 1 ||
         (along.innermost_stride() == apart && (along.blocks.empty() || along.blocks[0].size % lanes == 0));
}

StagedProduct stage_product(const Plan& plan, const Stage& stage, Form form,
                            const x64::Multiplier& multiplier) {
  if (sums_nothing(plan, stage)) return Stager(plan, with_plain_factors(stage), form, multiplier).run(false);
  if (form == Form::direct && has_views_to_decode(plan, stage)) {
    StagedProduct staged = Stager(plan, stage, form, multiplier).run(true);
    if (staged.obstacle.empty() || multiplier.left != f32) return staged;
  }
  return Stager(plan, stage, form, multiplier).run(false);
}

}  // namespace primjit::detail
