// Prints a product's parameters, and the functions through which its kernel reads factors and finishes
// results.

#include <fmt/ranges.h>

#include <algorithm>

#include "jit/elementary.hpp"
#include "jit/nvptx/libraries.hpp"
#include "jit/nvptx/printer.hpp"
#include "jit/nvptx/product.hpp"

namespace primjit::detail::nvptx {
namespace {

constexpr std::string_view warpgroups_library =
#include "device/warpgroups.cuh.inc"
    ;

constexpr std::string_view factors_library =
#include "device/factors.cuh.inc"
    ;
constexpr std::string_view thin_library =
#include "device/thin.cuh.inc"
    ;

constexpr std::size_t most_unrolled_steps = 32;
constexpr std::array way_names{"copy", "compute", "across", "box"};

// The accumulators of an asm statement, which are its first operands.
struct Accumulators {
  Accumulators(int count, DataType type) {
    for (int i = 0; i < count; ++i) {
      registers += fmt::format("{}%{}", i == 0 ? "" : ", ", i);
      constraints += fmt::format("{}\"+{}\"(d[{}])",
                                 i == 0       ? ""
                                 : i % 8 == 0 ? ",\n        "
                                              : ", ",
                                 type == f32 ? 'f' : 'r', i);
    }
  }

  std::string registers;
  std::string constraints;
};

class ProductPrinter {
 public:
  ProductPrinter(const Nest& nest, const Product& product, const Tiling& tiling)
      : nest_(nest), product_(product), tiling_(tiling), out_(nest), total_(nest.folds[0].term.back().type) {
    const Axes& columns = product.factors[1].rows;
    const View& result = nest.stores[0].view;
    if (!columns.empty()) lanes_ = lanes_for(nest, result, columns[0], std::min(8, per_access(result.type)));
  }

  Kernel print(int multiprocessors) {
    print_factor(0);
    print_factor(1);
    if (product_.scale) print_scale();
    print_finish();
    const bool persists = tiling_.units == Units::wgmma;
    const auto [call, library] = multiplier();
    out_.line("{}(get_a, get_b, finish{});", call, product_.scale ? ", get_scale" : "");
    const auto tasks = static_cast<int64_t>(tiling_.task_count(nest_, product_));
    kernel_.blocks = persists ? std::min<int64_t>(tasks, multiprocessors) : tasks;
    kernel_.threads = tiling_.threads();
    kernel_.shared_bytes = tiling_.shared_bytes(total_);
    out_.finish(kernel_, {factors_library, tiles_library, library}, parameters(),
                tiling_.is_thin() ? thin_warps / tiling_.teams : 1);
    return std::move(kernel_);
  }

 private:
  int64_t count(const Axes& axes) const { return static_cast<int64_t>(nest_.points(axes)); }

  // The device function that runs the tiling, and the source that defines it.
  std::pair<std::string_view, std::string_view> multiplier() const {
    if (tiling_.units == Units::wgmma) return {"multiply_by_warpgroups<P>", warpgroups_library};
    if (tiling_.is_thin()) return {"multiply_thin<P>", thin_library};
    if (tiling_.units == Units::mma) return {"multiply_by_warps<P, TensorCores<P>>", warps_library};
    return {"multiply_by_warps<P, OrdinaryUnits<P>>", warps_library};
  }

  std::string parameters() const {
    std::string factors;
    for (const int which : {0, 1}) {
      const auto& [way, along_k, width] = tiling_.fillings[which];
      factors += fmt::format("  using {} = Factor<{}, {}, {}, Fill::{}, {}>;\n", "AB"[which],
                             name_of(tiling_.elements[which]), tiling_.size[which], along_k,
                             way_names.at(static_cast<std::size_t>(way)), width);
    }
    const auto& scale = product_.scale;
    // Copies of a short epilogue overlap one slab's loads with another's stores.
    const bool unrolls = tiling_.units == Units::wgmma &&
                         expand_elementary(nest_.stores[0].value).size() <= most_unrolled_steps;
    return fmt::format(R"(struct P {{
{}  using Total = {};
  static constexpr Index batches = {}, m = {}, n = {}, k = {}, splits = {};
  static constexpr int warps_down = {}, warps_along = {}, teams = {}, stages = {}, lanes = {};
  static constexpr int scaled_factor = {}, scaled_terms = {}, shared_bytes = {}, longest_chain = {};
  static constexpr bool unrolls = {};
{}}};
)",
                       factors, name_of(total_), count(product_.batch), count(product_.factors[0].rows),
                       count(product_.factors[1].rows), count(product_.depth), tiling_.splits,
                       tiling_.warps[0], tiling_.warps[1], tiling_.teams, tiling_.stages, lanes_.count,
                       scale ? scale->factor : -1, scale ? scale->terms : tiling_.depth(),
                       tiling_.shared_bytes(total_), longest_chain, unrolls, instruction_of(tiling_, total_));
  }

  void print_box(int which) {
    const bool along_k = tiling_.fillings[which].along_k;
    std::string coordinates = along_k ? "k, row" : "row, k";
    for (const int axis : product_.batch) coordinates += fmt::format(", i{}", axis);
    out_.line("const auto get_{} = [&](u32 to, u32 barrier, Index batch, Index row, Index k) INLINE {{",
              "ab"[which]);
    out_.positions(product_.batch, "batch");
    out_.line("copy_box(to, barrier, map{}, {});", kernel_.arrays.size(), coordinates);
    out_.line("}};");
    kernel_.arrays.push_back({nest_.loads[product_.factors[which].load].slot,
                              *array_of(nest_, product_, which, along_k, tiling_.size[which])});
  }

  // Opens the function get_<name>(batch, row, k), and returns the condition that the factor has that term.
  std::string open_getter(std::string_view name, const Product::Factor& factor) {
    out_.line("const auto get_{} = [&](Index batch, Index row, Index k) INLINE {{", name);
    out_.positions(product_.batch, "batch");
    out_.positions(factor.rows, "row");
    out_.positions(product_.depth, "k");
    return fmt::format("(row < {}) & (k < {})", count(factor.rows), count(product_.depth));
  }

  // An expression for a fetched factor's values that does not take them apart, if there is one.
  std::string in_whole_words(int which) const {
    const Product::Factor& factor = product_.factors[which];
    const DataType element = tiling_.elements[which];
    const Lanes lanes = lanes_of(product_, tiling_, which);
    const View& view = nest_.loads[factor.load];
    if (factor.is_plain() && view.type == element && size_of(element, piece_of(view, lanes)) >= 4)
      return fmt::format("bit_cast<Vec<{}, {}>>(x{})", name_of(element), lanes.count, factor.load);
    if (!is_decoded(nest_, product_, tiling_, which)) return {};
    return fmt::format("decode<{}>(x{}{})", name_of(element), factor.load,
                       factor.is_plain() ? "" : fmt::format(", x{}[0]", factor.zero_point()));
  }

  void print_factor(int which) {
    const auto& [way, along_k, width] = tiling_.fillings[which];
    if (way == Filling::Way::box) return print_box(which);
    const Product::Factor& factor = product_.factors[which];
    const View& view = nest_.loads[factor.load];
    const std::string in_range = open_getter(which == 0 ? "a" : "b", factor);
    if (way == Filling::Way::copy) {
      out_.line("const bool exists = {} & {};", in_range, out_.exists(view));
      // Even a copy of no bytes is given an address within the tensor.
      out_.line("return Source{{{} + op::select<Index>(exists, {}, {}), exists}};", out_.pointer(view),
                out_.offset(view), view.origin / width * width);
    } else {
      Program value = factor.value;
      // A value that the element holds exactly need not go through the type of the sum.
      if (factor.is_plain() && (view.type == tiling_.elements[which] || total_ == s32))
        value[0].type = tiling_.elements[which];
      out_.fetch(tiling_.elements[which], value, lanes_of(product_, tiling_, which), in_range,
                 in_whole_words(which));
      out_.line("return fetched;");
    }
    out_.line("}};");
  }

  void print_scale() {
    const std::string in_range = open_getter("scale", product_.factors[product_.scale->factor]);
    out_.fetch(total_, product_.scale->value, {}, in_range);
    out_.line("return fetched;");
    out_.line("}};");
  }

  void print_finish() {
    out_.line(
        "const auto finish = [&](Index batch, Index split, Index m, Index n, const auto& r0) INLINE {{");
    out_.positions(product_.batch, "batch");
    out_.positions(product_.factors[0].rows, "m");
    out_.positions(product_.factors[1].rows, "n");
    if (tiling_.splits > 1) out_.positions({static_cast<int>(nest_.axes.size()) - 1}, "split");
    const Nest::Store& store = nest_.stores[0];
    out_.compute("y", store.view.type, store.value, lanes_);
    out_.line("return [=]() INLINE {{");
    out_.write(store.view, "y", lanes_);
    out_.line("}};");
    out_.line("}};");
  }

  const Nest& nest_;
  const Product& product_;
  const Tiling& tiling_;
  Printer out_;
  DataType total_;
  Lanes lanes_;
  Kernel kernel_;
};

}  // namespace

std::string instruction_of(const Tiling& tiling, DataType total) {
  const auto name = [&](int which) {
    return tiling.elements[which] == f32 ? "tf32" : name_of(tiling.elements[which]);
  };
  const int depth = tiling.depth() / 4;
  if (tiling.units == Units::fma) return {};
  if (tiling.units == Units::mma) {
    const Accumulators d(4, total);
    return fmt::format(
        R"(  static void instruction(Total* d, const u32* a, u32 b0, u32 b1) {{
    asm("mma.sync.aligned.m16n8k{0}.row.col.{1}.{2}.{3}.{1} {{{4}}}, {{%4, %5, %6, %7}}, {{%8, %9}}, {{{4}}};"
        : {5}
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
  }}
)",
        depth, name_of(total), name(0), name(1), d.registers, d.constraints);
  }
  const int count = tiling.size[1] / 2;
  const Accumulators d(count, total);
  const std::string signs_and_turns =
      total == s32
          ? ""
          : fmt::format(", 1, 1, {:d}, {:d}", !tiling.fillings[0].along_k, !tiling.fillings[1].along_k);
  return fmt::format(
      R"(  INLINE static void instruction(Total* d, u64 a, u64 b, bool adds) {{
    asm volatile("{{ .reg .pred p; setp.ne.u32 p, %{}, 0; "
        "wgmma.mma_async.sync.aligned.m64n{}k{}.{}.{}.{} {{{}}}, %{}, %{}, p{}; }}"
        : {}
        : "l"(a), "l"(b), "r"(u32{{adds}}));
  }}
)",
      count + 2, tiling.size[1], depth, name_of(total), name(0), name(1), d.registers, count, count + 1,
      signs_and_turns, d.constraints);
}

Kernel print(const Nest& nest, const Product& product, const Tiling& tiling, int multiprocessors) {
  return ProductPrinter(nest, product, tiling).print(multiprocessors);
}

}  // namespace primjit::detail::nvptx
