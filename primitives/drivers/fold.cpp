// Lays a nest with a fold on the sweep or the window generator.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "primitives/drivers/grid.hpp"
#include "primitives/drivers/machine.hpp"
#include "primitives/drivers/map.hpp"
#include "primitives/drivers/words.hpp"
#include "runtime/arithmetic.hpp"

namespace primjit::detail {
namespace {

constexpr int64_t most_unrolled_terms = 64;
constexpr int64_t most_unrolled_taps = 7;
constexpr int64_t widest_trimmed_border = 16;  // Each tile in a border has a kernel of its own.
constexpr std::size_t most_byte_kernels = 9;   // For the borders of the windows that the rows do not trim.
constexpr int64_t widest_byte_task = 256;  // Narrow tasks have more lines, which share the gathered weights.
constexpr double longest_chain = 4096;     // Of additions to one total.
constexpr int totals_under_way = 8;        // Two units with a latency of 4.

int evenly(int64_t size, int64_t most) { return static_cast<int>(even_size(size, most)); }

class FoldPlanner {
 public:
  FoldPlanner(const Nest& nest, Isa isa)
      : grid_{nest, isa},
        nest_(grid_.nest),
        lanes_(x64::lanes_of(isa)),
        term_views_(loads_in(nest.step)),
        fold_{nest.combiner, nest.step},
        most_totals_(x64::registers_of(isa) - 2 - x64::registers_for(nest.step, isa)) {
    const auto points_of = [&](int view) {
      double points = nest_.views[view].slot == View::no_slot ? 0 : 1;
      for (int axis = 0; axis < std::ssize(nest_.axes); ++axis)
        points *= nest_.moves(view, axis) ? extent(axis) : 1;
      return points;
    };
    const int main = term_views_.empty() ? 0 : std::ranges::max(term_views_, {}, points_of);
    grid_.others = nest_.axes_by_distance(main, false);
    loops_ = nest_.axes_by_distance(main, true);
    for (const int axis : grid_.others) outputs_ *= extent(axis);
    for (const int axis : loops_) terms_ *= extent(axis);
  }

  // Each returns why it cannot be done, or nothing.
  std::string lay_along() {
    if (loops_.empty() || nest_.window_on(loops_.back()) != nullptr)
      return "needs terms that no window trims";
    const int depth = loops_.back();
    const int column = nest_.take_last(grid_.others, false);
    const int columns = fitting_tile(nest_, column, std::clamp(most_totals_, 1, 4), 1);
    grid_.columns = {column, columns};
    grid_.rows = {nest_.take_last(grid_.others, false)};
    const double vectors = vectors_along(nest_, depth, lanes_);
    add_chains(columns, vectors);
    const double steps = terms_ / extent(depth) * vectors;
    grid_.cycles =
        outputs_ * (steps * step_cycles(depth, columns) + 4 + (8 + finish_cycles(column)) / columns);
    grid_.name = fmt::format("sweep:{}", to_string(grid_.isa));
    return finish<x64::SweepSpec>(lanes_ * fold_.chains, steps);
  }

  std::string lay_across() {
    const int column = nest_.take_last(grid_.others, false);
    const int row = nest_.take_last(grid_.others, false);
    if (loops_.empty()) loops_.push_back(nest_.add_unit_axis(true));
    // Rows share what does not move with them, and a window's taps; otherwise long rows stream best.
    const bool shares = nest_.extent(row) > 2 &&
                        (nest_.window_on(row) != nullptr ||
                         std::ranges::any_of(term_views_, [&](int view) { return !nest_.moves(view, row); }));
    grid_.trims_rows = shares && can_unroll_taps(row);
    if (shares && lay_bytes(row, column)) return {};
    grid_.trims_columns =
        nest_.window_on(column) != nullptr && nest_.period(column) == 1 && can_unroll_taps(column);
    const int64_t height = longest_stretch(row);
    const int64_t all_vectors = ceil_div(longest_stretch(column), lanes_);
    // Taps that overlap from row to row share their loads, and need a register each for the other factor.
    const bool holds = grid_.trims_rows && term_views_.size() > 1;
    const auto held = static_cast<int>(holds ? std::min<int64_t>(nest_.extent(loops_.back()), 3) : 0);
    const int totals = std::clamp(most_totals_ - held, 1, shares ? 24 : totals_under_way);
    // Tall tiles convert each element fewer times.
    const bool converts =
        std::ranges::any_of(term_views_, [&](int view) { return nest_.views[view].type != f32; });
    const int widest = shares ? lanes_ / (holds && converts ? 8 : 4) : totals;
    const int vectors = evenly(all_vectors, std::min(widest, totals));
    const auto wanted_columns =
        static_cast<int>(std::min<int64_t>(vectors * lanes_, longest_stretch(column)));
    grid_.columns = {column, fitting_tile(nest_, column, wanted_columns, lanes_)};
    const auto used = static_cast<int>(ceil_div(grid_.columns.tile, lanes_));
    grid_.rows = {row, fitting_tile(nest_, row, evenly(height, std::min(totals / used, 8)), 1)};
    if (!grid_.trims_rows && nest_.window_on(loops_.back()) == nullptr)
      add_chains(used * grid_.rows.tile, extent(loops_.back()));
    const int in_vector = std::min(lanes_, grid_.columns.tile);
    const double cells = outputs_ / extent(column) *
                         (grid_.trims_columns ? std::ceil(extent(column) / in_vector)
                                              : vectors_along(nest_, column, in_vector));
    // A window along the lanes has loads that cross cache lines, and borders that it loads in pieces.
    const double friction = nest_.window_on(column) != nullptr ? 1.7 : 1;
    grid_.cycles =
        cells * (friction * terms_ * step_cycles(column, used * grid_.rows.tile) + finish_cycles(column));
    if (grid_.trims_columns) grid_.cycles += outputs_ / extent(column) * 3 * terms_;
    grid_.name = fmt::format("window:{}", to_string(grid_.isa));
    return finish<x64::WindowSpec>(fold_.chains, terms_);
  }

  Grid& grid() { return grid_; }

 private:
  double extent(int axis) const { return static_cast<double>(nest_.extent(axis)); }

  bool trims() const { return grid_.trims_rows || grid_.trims_columns; }

  int64_t longest_stretch(int axis) const {
    if (trims() && nest_.window_on(axis) == nest_.window_on(loops_.back())) return nest_.extent(axis);
    int64_t longest = 1;
    for (const Stretch& stretch : stretches_of(nest_, axis))
      longest = std::max(longest, stretch.end - stretch.first);
    return longest;
  }

  // Whether the last loop is short, and trimmed by the window of this side of a tile or by none.
  bool can_unroll_taps(int row) const {
    const int last = loops_.back();
    const Window* window = nest_.window_on(row);
    if (window != nest_.window_on(last) || nest_.extent(last) > most_unrolled_taps || nest_.extent(last) == 0)
      return false;
    return std::ranges::all_of(stretches_of(nest_, row), [&](const Stretch& stretch) {
      return window == nullptr || stretch.taps.count == nest_.extent(last) ||
             std::min(stretch.end, nest_.extent(row) - stretch.first) <= widest_trimmed_border;
    });
  }

  // Products of bytes stay integers, if few kernels cover all the counts of taps.
  bool lay_bytes(int row, int column) {
    std::optional<ByteProduct> product = byte_product(nest_, grid_.isa);
    if (!product || !grid_.trims_rows || terms_ > most_unrolled_terms || terms_ == 0) return false;
    const int columns = fitting_tile(nest_, column, lanes_, lanes_);
    const auto is_packed = [&](int view) {
      return nest_.views[view].steps[column].at(columns - 1) == columns - 1;
    };
    const int zero_point = product->multiplier.left_zero_point;
    const auto is_fixed = [&](int axis) {
      return !nest_.moves(product->weights, axis) && (zero_point == 0 || !nest_.moves(zero_point, axis));
    };
    std::size_t kernels = 1;
    for (const int axis : grid_.others) kernels *= stretches_of(nest_, axis).size();
    if (!is_packed(product->source) || !is_packed(product->weights) || nest_.window_on(column) != nullptr ||
        !is_fixed(row) || kernels > most_byte_kernels || nest_.windows.size() > x64::max_taps)
      return false;
    for (const int axis : loops_) {
      if (nest_.period(axis) > 1 || (zero_point != 0 && nest_.moves(zero_point, axis))) return false;
    }
    if (!grid_.others.empty() && !is_fixed(grid_.others.back()))
      grid_.others.push_back(nest_.add_unit_axis(false));

    const int most_rows =
        x64::ByteWindowSpec::most_rows(grid_.isa, static_cast<int>(nest_.extent(loops_.back())));
    grid_.columns = {column, columns};
    grid_.rows = {row, fitting_tile(nest_, row, evenly(nest_.extent(row), std::min(most_rows, lanes_)), 1)};
    grid_.widest_task = widest_byte_task;
    grid_.counts_taps = true;
    const double cells = outputs_ / extent(column) * vectors_along(nest_, column, columns);
    grid_.cycles = cells * (terms_ * 0.5 + 2 + machine::program_cycles(nest_.epilogue) / 2);
    grid_.name = fmt::format("window:{}:bytes", target_name(product->multiplier, grid_.isa));
    describe_loops(1);
    grid_.kernel_for = [loops = fold_.loops, product = *product](KernelSet& code, x64::TileSpec tile,
                                                                 const KnownTaps& known) {
      x64::ByteWindowSpec spec{std::move(tile), loops, product.source, product.weights, product.multiplier};
      for (x64::FoldSpec::Loop& loop : spec.loops) {
        if (loop.window >= 0) loop.extent = known.counts[std::exchange(loop.window, -1)];
      }
      spec.loops.back().trim = known.trim;
      return code.get(spec);
    };
    return true;
  }

  void add_chains(int totals, double steps) {
    while (2 * fold_.chains * totals <= std::min(totals_under_way, most_totals_) && 4 * fold_.chains <= steps)
      fold_.chains *= 2;
  }

  double step_cycles(int lane_axis, int totals) const {
    double loads = 0;
    for (const int view : term_views_) loads += access_cycles(nest_, view, lane_axis, lanes_);
    return std::max({loads, machine::program_cycles(nest_.step),
                     machine::multiply_add_latency / (2 * totals * fold_.chains)});
  }

  double finish_cycles(int column) const {
    double cycles = 1 + machine::program_cycles(nest_.epilogue) + access_cycles(nest_, 0, column, lanes_);
    for (const int view : loads_in(nest_.epilogue)) cycles += access_cycles(nest_, view, column, lanes_);
    return cycles;
  }

  // `grain` is the terms that one round of the chains takes, and `steps` what each total adds in all.
  template <class Spec> std::string finish(int grain, double steps) {
    if (most_totals_ < 1) return "its term needs too many registers";
    if (term_views_.size() > x64::max_term_operands) return "its term has too many operands";
    if (nest_.windows.size() > x64::max_taps) return "it has too many windows";
    if (nest_.combiner == Combiner::sum && steps > longest_chain * fold_.chains)
      return "its sum is too long to be accurate";
    if (!describe_loops(grain)) return "its terms lie in blocks that it cannot unroll";
    grid_.kernel_for = [fold = fold_](KernelSet& code, x64::TileSpec tile, const KnownTaps& known) {
      Spec spec{std::move(tile), fold};
      spec.fold.loops.back().trim = known.trim;
      spec.fold.loops.back().column_trim = known.column_trim;
      return code.get(spec);
    };
    return {};
  }

  bool describe_loops(int grain) {
    int64_t unrolled = 1;
    for (const int axis : loops_) {
      x64::FoldSpec::Loop& loop = fold_.loops.emplace_back();
      int64_t period = 1;
      loop.steps.resize(nest_.views.size());
      for (const int view : term_views_) {
        loop.steps[view] = nest_.views[view].steps[axis];
        period = std::min(std::lcm(period, loop.steps[view].period()), most_unrolled_terms + 1);
      }
      const bool whole = trims() && axis == loops_.back();
      const Window* window = whole ? nullptr : nest_.window_on(axis);
      unrolled *= period;
      if (unrolled > most_unrolled_terms || (window != nullptr && period > 1)) return false;
      loop.extent = window == nullptr ? nest_.extent(axis) : 0;
      loop.unroll =
          static_cast<int>(whole ? loop.extent : std::lcm(period, axis == loops_.back() ? grain : 1));
      if (window != nullptr) loop.window = static_cast<int>(window - nest_.windows.data());
    }
    return true;
  }

  Grid grid_;
  Nest& nest_;
  int lanes_;
  std::vector<int> term_views_;
  x64::FoldSpec fold_;
  int most_totals_;
  std::vector<int> loops_;  // Outermost first.
  double outputs_ = 1;
  double terms_ = 1;
};

}  // namespace

void offer_fold(const Nest& nest, const Target& target, Offers& offers) {
  FoldPlanner along(nest, target.isa);
  FoldPlanner across(nest, target.isa);
  const bool sweeps = along.lay_along().empty();
  const std::string obstacle = across.lay_across();
  if (!sweeps && !obstacle.empty())
    return offers.declined.push_back({fmt::format("x64:window:{}", to_string(target.isa)), obstacle});
  const bool prefers_sweep = sweeps && (!obstacle.empty() || along.grid().cycles < across.grid().cycles);
  offers.steps.push_back(grid_step(std::move(prefers_sweep ? along.grid() : across.grid()), target));
}

}  // namespace primjit::detail
