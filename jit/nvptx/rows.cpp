#include "jit/nvptx/rows.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "jit/nvptx/printer.hpp"

namespace primjit::detail::nvptx {
namespace {

constexpr std::string_view team_library =
#include "device/team.cuh.inc"
    ;

constexpr std::array combiner_names{"Sum", "Product", "Min", "Max"};

// The most bytes of a row that one thread keeps.
constexpr int64_t most_held_bytes = 256;

class RowsPrinter {
 public:
  RowsPrinter(const Nest& nest, const Rows& rows)
      : nest_(nest),
        rows_(rows),
        out_(nest),
        row_lanes_(rows.across ? rows.lanes : Lanes{}),
        row_count_(static_cast<int64_t>(rows.row_count(nest))),
        point_count_(static_cast<int64_t>(rows.point_count(nest))) {}

  Kernel print() {
    out_.line("using Threads = Team<{}, {}, {}, {}, {}>;", rows_.members, rows_.teams, rows_.across,
              point_count_, rows_.unrolled);
    if (rows_.members == 1) {
      out_.line("const Index row = Threads::row();");
      print_tail();
      out_.line("if (row >= {}) return;", row_count_);
    } else {
      // Teams past the end repeat the last row, so that all reach the shuffles and the barriers.
      out_.line("const Index row = min(Threads::row(), Index{{{}}});", row_count_ - 1);
    }
    out_.positions(rows_.parallel, "row", row_lanes_.count);
    print_held_loads();
    for (std::size_t fold = 0; fold < nest_.folds.size(); ++fold) print_fold(fold);
    if (rows_.members > 1) out_.line("if (Threads::row() >= {}) return;", row_count_);
    print_stores();

    Kernel kernel{.blocks = ceil_div(row_count_ + tail(), rows_.teams),
                  .threads = rows_.members * rows_.teams};
    out_.finish(kernel, {team_library});
    return kernel;
  }

 private:
  int64_t tail() const { return nest_.extent(row_lanes_.axis) % row_lanes_.count; }

  // The elements after the last whole vector have a thread each.
  void print_tail() {
    if (tail() == 0) return;
    out_.line("if (within(row - {}, {})) {{", row_count_, tail());
    out_.line("const Index i{} = row + {};", row_lanes_.axis, row_count_ * (row_lanes_.count - 1));
    out_.store(nest_.stores, {});
    out_.line("}}");
  }

  void print_point() { out_.positions(rows_.reduction, "point", rows_.across ? 1 : rows_.lanes.count); }

  int passes_over(int load) const {
    const auto uses = [&](const Program& program) { return std::ranges::count(loads_in(program), load) > 0; };
    return static_cast<int>(std::ranges::count_if(nest_.folds, uses, &Nest::Fold::term) +
                            std::ranges::count_if(nest_.stores, [&](const Nest::Store& store) {
                              return store.elementwise && uses(store.value);
                            }));
  }

  void print_held_loads() {
    const int64_t steps = ceil_div(point_count_, rows_.members);
    int64_t bytes = 0;
    for (int load = 0; load < std::ssize(nest_.loads) && rows_.unrolled; ++load) {
      const View& view = nest_.loads[load];
      const auto moves = [&](int axis) { return depends_on(view, axis); };
      if (passes_over(load) < 2 || piece_of(view, rows_.lanes) == 0 ||
          std::ranges::none_of(rows_.reduction, moves))
        continue;
      bytes += steps * static_cast<int64_t>(size_of(view.type, rows_.lanes.count));
      if (bytes > most_held_bytes) return;
      out_.line("Vec<{}, {}> held{}[{}];", stored_name_of(view.type), rows_.lanes.count, load, steps);
      out_.line("Threads::walk([&](int step, Index point) INLINE {{");
      print_point();
      out_.line("{} = {};", held_[load] = fmt::format("held{}[step]", load), out_.vector(load, rows_.lanes));
      out_.line("}});");
    }
  }

  void print_fold(std::size_t number) {
    const Nest::Fold& fold = nest_.folds[number];
    const Instruction& last = fold.term.back();
    const char* combiner = combiner_names.at(static_cast<std::size_t>(fold.combiner));
    out_.line("const auto r{} = Threads::fold<{}, {}>({}, [&](int step, Index point, auto& total) INLINE {{",
              number, combiner, row_lanes_.count,
              constant_of(identity_of(fold.combiner, last.type)->immediate, last.type));
    print_point();
    out_.evaluate(fold.term, rows_.lanes, held_,
                  [&](const std::vector<std::string>& values, const std::string& exists) {
                    if (fold.combiner == Combiner::sum && last.op == Op::mul && has_infinity(last.type)) {
                      out_.line("{}total[v] = op::fma({}, {}, total[v]);", exists, values[1], values[2]);
                    } else {
                      out_.line("{}total[v] = {}::of(total[v], {});", exists, combiner, values[0]);
                    }
                  });
    out_.line("}});");
  }

  void print_stores() {
    for (std::span rest = nest_.stores; !rest.empty();) {
      const bool elementwise = rest[0].elementwise;
      const std::span alike(rest.begin(), std::ranges::find(rest, !elementwise, &Nest::Store::elementwise));
      rest = rest.subspan(alike.size());
      if (elementwise) {
        out_.line("Threads::walk([&](int step, Index point) INLINE {{");
        print_point();
        out_.store(alike, rows_.lanes, held_);
        out_.line("}});");
      } else {
        out_.line("if (Threads::member() == 0) {{");
        out_.store(alike, row_lanes_);
        out_.line("}}");
      }
    }
  }

  const Nest& nest_;
  const Rows& rows_;
  Printer out_;
  Lanes row_lanes_;
  int64_t row_count_;
  int64_t point_count_;
  Printer::Held held_;
};

}  // namespace

double Rows::row_count(const Nest& nest) const {
  return std::floor(nest.points(parallel) / (across ? lanes.count : 1));
}
double Rows::point_count(const Nest& nest) const {
  return nest.points(reduction) / (across ? 1 : lanes.count);
}

Kernel print(const Nest& nest, const Rows& rows) { return RowsPrinter(nest, rows).print(); }

}  // namespace primjit::detail::nvptx
