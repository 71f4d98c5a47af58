#include "jit/nvptx/printer.hpp"
#include "jit/nvptx/rows.hpp"

namespace primjit::detail::nvptx {
namespace {

constexpr std::string_view transpose_library =
#include "device/transpose.cuh.inc"
    ;

Axes outer_axes(const Nest& nest, const Transpose& transpose) {
  Axes axes = nest.axes_along(nest.stores[0].view, false);
  std::erase_if(axes, [&](int axis) { return axis == transpose.a.axis || axis == transpose.b.axis; });
  return axes;
}

}  // namespace

double Transpose::tile_count(const Nest& nest) const {
  return nest.points(outer_axes(nest, *this)) *
         static_cast<double>(ceil_div(nest.extent(a.axis), size_a) * ceil_div(nest.extent(b.axis), size_b));
}

Kernel print(const Nest& nest, const Transpose& transpose) {
  const auto& [load, a, b, size_a, size_b] = transpose;
  const int64_t tiles_a = ceil_div(nest.extent(a.axis), size_a);
  const int64_t tiles_b = ceil_div(nest.extent(b.axis), size_b);
  const std::string_view type = stored_name_of(nest.loads[load].type);
  const std::string positions =
      fmt::format("const Index i{} = first_a + a, i{} = first_b + b;", a.axis, b.axis);
  const std::string outside =
      fmt::format("i{} >= {} || i{} >= {}", a.axis, nest.extent(a.axis), b.axis, nest.extent(b.axis));

  Printer out(nest);
  out.line("const Index first_b = modulo(blockIdx.x, {}) * {};", tiles_b, size_b);
  out.line("const Index first_a = modulo(quotient(blockIdx.x, {}), {}) * {};", tiles_b, tiles_a, size_a);
  out.positions(outer_axes(nest, transpose), fmt::format("quotient(blockIdx.x, {})", tiles_a * tiles_b));
  out.line("const auto get = [&](int a, int b) INLINE {{");
  out.line("{}", positions);
  out.line("return {} ? Vec<{}, {}>{{}} : {};", outside, type, a.count, out.vector(load, a));
  out.line("}};");
  out.line("const auto put = [&](int a, int b, const auto& turned) INLINE {{");
  out.line("{}", positions);
  out.line("if ({}) return;", outside);
  out.store(nest.stores, b, {{load, "turned"}});
  out.line("}};");
  out.line("transpose<{}, {}, {}, {}, {}, {}>(get, put);", type, Transpose::threads, size_a, size_b, a.count,
           b.count);

  Kernel kernel{.blocks = static_cast<int64_t>(transpose.tile_count(nest)), .threads = Transpose::threads};
  out.finish(kernel, {transpose_library});
  return kernel;
}

}  // namespace primjit::detail::nvptx
