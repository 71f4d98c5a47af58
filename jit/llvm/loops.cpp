#include <algorithm>
#include <numeric>
#include <ranges>

#include "jit/elementary.hpp"
#include "jit/llvm/compile.hpp"
#include "jit/llvm/cursor.hpp"
#include "jit/llvm/numbers.hpp"

namespace primjit::detail::llvm {
namespace {

// More blocks of an f32 sum than this are added up in f64.
constexpr int64_t most_narrow_blocks = 32;

// A literal that was never combined with anything has no type.
DataType type_of(const Instruction& step) { return step.type == undef ? f64 : step.type; }

class Generator {
 public:
  explicit Generator(const LoopsSpec& spec)
      : spec_(spec),
        nest_(spec.nest),
        tile_(spec.tile),
        term_(nest_.term.empty() ? Program() : expand_elementary(nest_.term)),
        result_(expand_elementary(nest_.result)),
        builder_(spec.isa, {pointer_type, pointer_type, {}, {}}),
        cursor_(builder_, nest_, tile_),
        points_(tile_.row_points()) {
    for (const Axis& axis : nest_.axes)
      blocks_.push_back({builder_.typed(0, {}), builder_.typed(axis.extent, {})});
    if (term_.empty()) return;
    for (const View* view : nest_.loads_of(term_))
      bounds_.insert(bounds_.end(), view->bounds.begin(), view->bounds.end());
    term_type_ = term_.back().type;
    total_type_ =
        term_type_ == f32 && spec.block_count(spec.reduction) > most_narrow_blocks ? f64 : term_type_;
    if (tile_.rows() > 1) {
      parked_ = builder_.stack(llvm::type_of(term_type_, tile_.width),
                               tile_.rows() * static_cast<int>(tile_.vectors(points_).size()));
    }
  }

  LLVMModuleRef write() {
    builder_.loop(builder_.parameter(2), builder_.parameter(3), 1, {}, [&](Value task, const Values&) {
      for (const int axis : std::views::reverse(spec_.parallel)) {
        const int64_t count = ceil_div(nest_.extent(axis), spec_.blocks[axis]);
        if (count == 1) continue;
        enter_block(axis, (task - task / count * count) * spec_.blocks[axis]);
        task = task / count;
      }
      return parallel_loops(spec_.parallel);
    });
    return builder_.finish();
  }

 private:
  struct Block {
    Value first;
    Value end;
  };
  using Axes = std::span<const int>;

  void enter_block(int axis, const Value& first) {
    blocks_[axis] = {first, lesser(first + spec_.blocks[axis], nest_.extent(axis))};
  }

  // The tiles of an axis's block. Where the lanes run out, a copy of the body has fewer of them.
  Values for_tiles(int axis, Values state, const std::function<Values(const Values&)>& body) {
    const Block block = blocks_[axis];
    const int64_t step = tile_.extents[axis];
    const int64_t rest = axis == tile_.row_axis ? 0 : nest_.extent(axis) % step;
    const int64_t whole = nest_.extent(axis) - rest;
    const auto at = [&](const Value& position, const Values& before) {
      cursor_.position[axis] = position;
      return body(before);
    };
    const auto whole_tiles = [&] {
      if (std::min(spec_.blocks[axis], whole) <= step) return at(block.first, state);
      return builder_.loop(block.first, rest == 0 ? block.end : lesser(block.end, whole), step, state, at);
    };
    if (rest == 0) return whole_tiles();
    const auto unchanged = [&] { return state; };
    state = builder_.branch(block.first < whole, whole_tiles, unchanged);
    const int all_points = std::exchange(points_, static_cast<int>(points_ / step * rest));
    state =
        builder_.branch(whole < block.end, [&] { return at(builder_.typed(whole, {}), state); }, unchanged);
    points_ = all_points;
    return state;
  }

  Values parallel_loops(Axes axes) {
    if (!axes.empty())
      return for_tiles(axes[0], {}, [&](const Values&) { return parallel_loops(axes.subspan(1)); });
    if (tile_.rows() == 1) return finish_row(term_.empty() ? Values() : fold());
    // The last tile steps back to have all its rows, and does not store again those of the tile before it.
    // The results wait on the stack, so that one row's code finishes them all.
    Value& position = cursor_.position[tile_.row_axis];
    const Value wanted = position;
    const Value first = lesser(wanted, nest_.extent(tile_.row_axis) - tile_.rows());
    position = first;
    const Values totals = fold();
    const Type type = totals[0].type;
    for (int i = 0; i < std::ssize(totals); ++i)
      builder_.store(builder_.advance(parked_, type, i), totals[i]);
    const int64_t vectors = std::ssize(totals) / tile_.rows();
    builder_.loop(wanted - first, tile_.rows(), 1, {}, [&](const Value& row, const Values&) {
      position = first + row;
      Values reduced;
      for (int i = 0; i < vectors; ++i)
        reduced.push_back(builder_.reload(builder_.advance(parked_, type, row * vectors + i), type));
      return finish_row(reduced);
    });
    position = wanted;
    return {};
  }

  Values finish_row(const Values& reduced) {
    const std::vector<Lanes> vectors =
        tile_.folds_lanes(nest_) ? std::vector{Lanes{reduced[0].type.lanes}} : tile_.vectors(points_);
    Values results;
    for (std::size_t i = 0; i < vectors.size(); ++i) {
      const Value x = evaluate(result_, vectors[i], false, reduced.empty() ? Value() : reduced[i]).back();
      results.push_back(convert(x, type_of(result_.back()), nest_.store.type));
    }
    for (std::size_t i = 0; i < vectors.size(); ++i) cursor_.store(nest_.store, vectors[i], results[i]);
    return {};
  }

  Values identities(DataType type) {
    const double identity = identity_of(nest_.combiner, type)->immediate;
    Values all(tile_.rows() * tile_.vectors(points_).size(), constant(builder_, identity, type, tile_.width));
    return all;
  }

  // The fold of each of the tile's vectors, or, where the lanes are folded, one vector for each row.
  Values fold() {
    Values totals = spec_.block_count(spec_.reduction) == 1
                        ? terms(0, identities(term_type_), false)
                        : blocks(spec_.reduction, identities(total_type_));
    if (tile_.folds_lanes(nest_)) {
      const std::size_t vectors = totals.size() / tile_.rows();
      for (int row = 0; row < tile_.rows(); ++row)
        totals[row] = across(std::span(totals).subspan(row * vectors, vectors));
      totals.resize(tile_.rows());
    }
    for (Value& total : totals) total = convert(total, total_type_, term_type_);
    return totals;
  }

  // The fold of all the lanes, in both of two lanes.
  Value across(std::span<const Value> vectors) {
    Value x = vectors[0];
    for (const Value& vector : vectors.subspan(1)) x = combine(nest_.combiner, total_type_, x, vector);
    for (int half = tile_.width / 2; half > 0; half /= 2) {
      std::vector<int64_t> low(std::max(half, 2));
      std::iota(low.begin(), low.begin() + half, 0);
      std::vector<int64_t> high = low;
      for (int64_t& lane : high) lane += half;
      x = combine(nest_.combiner, total_type_, builder_.shuffle(x, x, low), builder_.shuffle(x, x, high));
    }
    return x;
  }

  Values blocks(Axes axes, Values totals) {
    if (axes.empty()) {
      const Values sums = terms(0, identities(term_type_), false);
      for (std::size_t i = 0; i < sums.size(); ++i)
        totals[i] = totals[i] + convert(sums[i], term_type_, total_type_);
      return totals;
    }
    const int axis = axes[0];
    if (spec_.blocks[axis] >= nest_.extent(axis)) return blocks(axes.subspan(1), totals);
    return builder_.loop(0, nest_.extent(axis), spec_.blocks[axis], totals,
                         [&](const Value& first, const Values& before) {
                           enter_block(axis, first);
                           return blocks(axes.subspan(1), before);
                         });
  }

  // How many reduction loops lie around the first place where the bound can be tested.
  std::size_t level_of(const Bound& bound) const {
    std::size_t level = spec_.reduction.size();
    while (level > 0 && bound.value.coefficients[spec_.reduction[level - 1]] == 0) --level;
    return level;
  }

  bool varies_in_rows(const Bound& bound) const {
    return tile_.rows() > 1 && bound.value.coefficients[tile_.row_axis] != 0;
  }

  // Whether the bound holds at every point of some rows.
  Value holds(const Bound& bound, int first_row, int last_row) {
    int64_t low = INT64_MAX;
    int64_t high = INT64_MIN;
    for (const int row : {first_row, last_row}) {
      const auto [least, most] = std::ranges::minmax(tile_.shifts(bound.value, {points_, points_, 0, row}));
      low = std::min(low, least);
      high = std::max(high, most);
    }
    if (high - low >= bound.limit) return builder_.typed(0, {1});
    return below(cursor_.scalar({bound.value}) + low, bound.limit - (high - low));
  }

  // The reduction loops from `level` on. A bound that is the same for the whole tile skips those inside its
  // level. The innermost of the others chooses between code for an edge and code that tests nothing.
  Values terms(std::size_t level, const Values& totals, bool at_edge) {
    Value counts = builder_.typed(1, {1});
    std::vector<const Bound*> varying;
    for (const Bound& bound : bounds_) {
      if (varies_in_rows(bound) || tile_.varies_in_lanes(bound.value)) {
        varying.push_back(&bound);
      } else if (level_of(bound) == level) {
        counts = counts & holds(bound, 0, 0);
      }
    }
    const auto inner = [&](bool edge) {
      if (level == spec_.reduction.size()) return add_terms(totals, edge);
      return for_tiles(spec_.reduction[level], totals,
                       [&](const Values& before) { return terms(level + 1, before, edge); });
    };
    const auto level_of_each = [&](const Bound* bound) { return level_of(*bound); };
    const auto choose = [&] {
      if (varying.empty() || level_of(*std::ranges::max(varying, {}, level_of_each)) != level)
        return inner(at_edge);
      if (!spec_.has_interior) return inner(true);
      Value is_interior = builder_.typed(1, {1});
      for (const Bound* bound : varying) is_interior = is_interior & holds(*bound, 0, tile_.rows() - 1);
      return builder_.branch(is_interior, [&] { return inner(false); }, [&] { return inner(true); });
    };
    return builder_.branch(counts, choose, [&] { return totals; });
  }

  Values add_terms(const Values& totals, bool at_edge) {
    const std::ptrdiff_t vectors = std::ssize(totals) / tile_.rows();
    Values after;
    for (int row = 0; row < tile_.rows(); ++row) {
      const Values before(totals.begin() + row * vectors, totals.begin() + (row + 1) * vectors);
      Value counts = builder_.typed(1, {1});
      for (const Bound& bound : bounds_) {
        if (at_edge && varies_in_rows(bound) && !tile_.varies_in_lanes(bound.value))
          counts = counts & holds(bound, row, row);
      }
      const auto add = [&] {
        Values sums = before;
        for (const Lanes& lanes : tile_.vectors(points_, row)) {
          Value& sum = sums[lanes.first / lanes.width];
          sum = add_term(sum, lanes, at_edge);
        }
        return sums;
      };
      for (const Value& sum : builder_.branch(counts, add, [&] { return Values(before); }))
        after.push_back(sum);
    }
    return after;
  }

  Value add_term(const Value& total, const Lanes& lanes, bool at_edge) {
    const Values x = evaluate(term_, lanes, at_edge, {});
    const Instruction& last = term_.back();
    Value sum = nest_.combiner == Combiner::sum && last.op == Op::mul && total.type.is_float
                    ? builder_.call("llvm.fmuladd", {x[last.operands[0]], x[last.operands[1]], total})
                    : combine(nest_.combiner, term_type_, total, x.back());
    if (at_edge) sum = select(cursor_.inside(bounds_, lanes), sum, total);
    if (!tile_.folds_lanes(nest_)) return sum;
    std::vector<int64_t> is_used(lanes.width);
    std::fill_n(is_used.begin(), lanes.count, 1);
    return select(builder_.constants({1}, is_used), sum, total);
  }

  Values evaluate(const Program& program, const Lanes& lanes, bool at_edge, const Value& reduced) {
    Values values;
    for (const Instruction& step : program) {
      const DataType type = type_of(step);
      if (step.op == Op::constant) {
        values.push_back(constant(builder_, step.immediate, type, lanes.width));
      } else if (step.op == Op::load) {
        const View& view = nest_.loads[static_cast<std::size_t>(step.immediate)];
        values.push_back(convert(cursor_.load(view, lanes, at_edge), view.type, type));
      } else if (step.op == Op::index) {
        const Value index = cursor_.vector(nest_.indices[static_cast<std::size_t>(step.immediate)], lanes);
        values.push_back(convert(index, index.type.bits == 32 ? s32 : s64, type));
      } else if (step.op == Op::reduced) {
        values.push_back(convert(reduced, term_type_, type));
      } else {
        Values operands;
        for (int i = 0; i < operand_count(step.op); ++i) operands.push_back(values[step.operands[i]]);
        const DataType from = type_of(program[step.operands[operands.size() - 1]]);
        if (step.op == Op::select)
          operands[0] = convert(operands[0], type_of(program[step.operands[0]]), boolean);
        values.push_back(step.op == Op::cast ? convert(operands[0], from, type)
                                             : compute(step, from, operands));
      }
    }
    return values;
  }

  const LoopsSpec& spec_;
  const Nest& nest_;
  const Tile& tile_;
  Program term_;
  Program result_;
  DataType term_type_ = f32;
  DataType total_type_ = f32;
  std::vector<Bound> bounds_;
  Builder builder_;
  Cursor cursor_;
  std::vector<Block> blocks_;  // Where the loops are, along each axis.
  int points_;                 // In each row of the tile that is being written.
  Value parked_;
};

}  // namespace

std::shared_ptr<const Code> generate(const LoopsSpec& spec, Objects objects) {
  return compile(Generator(spec).write(), spec.isa, objects);
}

std::string source_of(const LoopsSpec& spec) { return text_of(Generator(spec).write(), spec.isa); }

}  // namespace primjit::detail::llvm
