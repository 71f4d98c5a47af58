#include "jit/nvptx/product.hpp"

#include <algorithm>
#include <cmath>

namespace primjit::detail::nvptx {
namespace {

int innermost(const Axes& axes) { return axes.empty() ? -1 : axes.front(); }

Product::Factor factor_of(const Expr& value) { return {flatten(value), first_load(value)}; }

// Puts the axes in the order in which they move the view.
void order_by(const Nest& nest, const View& view, Axes& axes) {
  Axes ordered = nest.axes_along(view, false);
  std::erase_if(ordered, [&](int axis) { return std::ranges::count(axes, axis) == 0; });
  axes = std::move(ordered);
}

}  // namespace

Product product_of(const Nest& nest) {
  const Expr term = rebuild(nest.folds[0].term, [](const Expr& x) { return x; });
  Product product{{factor_of(term->operands[0]), factor_of(term->operands[1])}};
  auto& [a, b] = product.factors;
  const auto moves = [&](const Product::Factor& factor, int axis) {
    return std::ranges::any_of(loads_in(factor.value),
                               [&](int load) { return depends_on(nest.loads[load], axis); });
  };
  const View& result = nest.stores[0].view;
  for (const int axis : nest.axes_along(result, false))
    (!moves(b, axis) ? a.rows : !moves(a, axis) ? b.rows : product.batch).push_back(axis);
  if (!a.rows.empty() && a.rows[0] == nest.nearest_axis(result)) std::swap(a, b);
  order_by(nest, nest.loads[a.load], a.rows);

  const int nearest = nest.nearest_axis(nest.loads[a.load]);
  product.depth =
      nest.axes_along(nest.loads[nearest >= 0 && nest.axes[nearest].reduction ? a.load : b.load], true);
  return product;
}

std::optional<Product> with_group_scale(const Nest& nest, Product product) {
  const int axis = innermost(product.depth);
  for (const int which : {0, 1}) {
    Product::Factor& factor = product.factors[which];
    const Expr value = rebuild(factor.value, [](const Expr& x) { return x; });
    if (axis < 0 || value->op != Op::mul || has_infinity(nest.loads[factor.load].type)) continue;
    const Expr& scale = value->operands[1];
    for (const int terms : {64, 32, 16}) {
      // Runs of the sum start at multiples of their length, and must not reach into the next axis.
      if (product.depth.size() > 1 && nest.extent(axis) % terms != 0) continue;
      if (!is_shared(nest.loads[static_cast<int>(scale->immediate)], {axis, terms})) continue;
      product.scale = {which, flatten(scale), terms};
      factor.value = flatten(value->operands[0]);
      return product;
    }
  }
  return {};
}

int Tiling::shared_bytes(DataType total) const {
  if (is_thin()) return teams * size[0] * (size[1] + 4) * static_cast<int>(size_of(total));
  const int tiles = stages * (size[0] + size[1]) * 128;
  const int slabs = warps[0] * warps[1] * teams * 16 * 40 * static_cast<int>(size_of(total));
  if (units != Units::wgmma) return std::max(tiles, slabs);
  // The slabs lie beside the tiles, with the barriers, any scales, and room to align them all.
  const int scales = decodes_in_producer() ? stages * size[1] * 16 : 0;
  return tiles + slabs + 256 + scales + 1024;
}

double Tiling::task_count(const Nest& nest, const Product& product) const {
  double count = nest.points(product.batch) * static_cast<double>(splits);
  for (const int which : {0, 1}) count *= std::ceil(nest.points(product.factors[which].rows) / size[which]);
  return count;
}

double Tiling::partial_bytes(const Nest& nest, const Product& product) const {
  return nest.points(product.factors[0].rows) * nest.points(product.factors[1].rows) *
         nest.points(product.batch) * static_cast<double>(splits * size_of(nest.folds[0].term.back().type));
}

Lanes lanes_of(const Product& product, const Tiling& tiling, int which) {
  const Filling& filling = tiling.fillings[which];
  return {filling.width == 1 ? -1 : innermost(filling.along_k ? product.depth : product.factors[which].rows),
          filling.width};
}

bool is_decoded(const Nest& nest, const Product& product, const Tiling& tiling, int which) {
  const Product::Factor& factor = product.factors[which];
  const Lanes lanes = lanes_of(product, tiling, which);
  const auto is_narrow = [&](int load) {
    const DataType type = nest.loads[load].type;
    return type == s4 || type == u4 || type == s8 || type == u8;
  };
  if (bits_of(tiling.elements[which]) != 16 || !is_narrow(factor.load) ||
      piece_of(nest.loads[factor.load], lanes) < 2)
    return false;
  const int zero_point = factor.zero_point();
  return factor.is_plain() ||
         (zero_point >= 0 && is_narrow(zero_point) && is_shared(nest.loads[zero_point], lanes));
}

std::optional<cuda::TiledArray> array_of(const Nest& nest, const Product& product, int which, bool along_k,
                                         int rows) {
  const Product::Factor& factor = product.factors[which];
  const View& view = nest.loads[factor.load];
  if (product.batch.size() > 2 || !view.bounds.empty() || !view.offset.quotients.empty()) return {};
  const Affine& offset = view.offset.linear;
  const auto bytes = static_cast<int>(size_of(view.type));
  const auto line = static_cast<std::uint32_t>(128 / bytes);
  std::vector<Axes> dimensions{along_k ? product.depth : factor.rows, along_k ? factor.rows : product.depth};
  for (const int axis : product.batch) dimensions.push_back({axis});
  dimensions.resize(4);
  if (dimensions[0].empty() || offset.coefficients[dimensions[0][0]] != 1 ||
      offset.constant * bytes % 16 != 0)
    return {};

  cuda::TiledArray array{bytes,
                         offset.constant * bytes,
                         {},
                         {},
                         {line, along_k ? static_cast<std::uint32_t>(rows) : line, 1, 1}};
  int64_t span = 0;
  for (const Axes& axes : dimensions) {
    const int64_t stride = axes.empty() ? round_up(span, 16) : offset.coefficients[axes[0]] * bytes;
    if (!nest.walks_as_one(offset, axes) || nest.points(axes) > 0x1p30 || stride <= 0 ||
        stride >= int64_t{1} << 40)
      return {};
    if (!array.sizes.empty() && stride % 16 != 0) return {};
    if (!array.sizes.empty()) array.strides.push_back(stride);
    array.sizes.push_back(static_cast<std::uint64_t>(nest.points(axes)));
    span = std::max(span, stride * static_cast<int64_t>(array.sizes.back()));
  }
  return array;
}

Filling filling_of(const Nest& nest, const Product& product, const Tiling& tiling, int which,
                   bool has_async_copies) {
  const Product::Factor& factor = product.factors[which];
  const View& view = nest.loads[factor.load];
  const DataType element = tiling.elements[which];
  const int chunk = per_access(element);
  // Each thread of a quad has a quarter of a run.
  if (tiling.is_thin())
    return {Filling::Way::compute, true, (product.scale ? product.scale->terms : tiling.depth()) / 4};
  const int nearest = nest.nearest_axis(view);
  const bool lies_along_rows = nearest >= 0 && nearest == innermost(factor.rows);
  // The tensor cores turn only elements of 16 bits.
  const bool can_turn =
      (tiling.units == Units::fma || bits_of(element) == 16) && tiling.size[which] % tiling.depth() == 0;
  const bool along_k = !(lies_along_rows && can_turn);
  const int axis = innermost(along_k ? product.depth : factor.rows);

  if (factor.is_plain() && view.type == element && has_async_copies) {
    if (tiling.units == Units::wgmma && array_of(nest, product, which, along_k, tiling.size[which]))
      return {Filling::Way::box, along_k, chunk};
    const int width = lanes_for(nest, view, axis, chunk).count;
    if (size_of(element, width) >= 4 && !(lies_along_rows && along_k))
      return {Filling::Way::copy, along_k, width};
  }
  return {lies_along_rows && along_k ? Filling::Way::across : Filling::Way::compute, along_k,
          lanes_along(nest, axis, chunk).count};
}

std::pair<Nest, Nest> split_sum(const Nest& nest, const Product& product, int64_t splits) {
  const DataType type = nest.folds[0].term.back().type;
  Nest first = nest;
  add_axis(first.space(), {splits, false});
  View partials{.type = type, .offset = {{std::vector<int64_t>(first.axes.size())}}};
  int64_t stride = 1;
  for (const Axes* axes : {&product.factors[1].rows, &product.factors[0].rows, &product.batch}) {
    for (const int axis : *axes)
      partials.offset.linear.coefficients[axis] = std::exchange(stride, stride * nest.extent(axis));
  }
  partials.offset.linear.coefficients.back() = stride;

  Nest second = first;
  first.stores = {{partials, {{.op = Op::reduced, .type = type}}}};
  for (Axis& axis : second.axes) axis.extent = axis.reduction ? 1 : axis.extent;
  second.axes.back().reduction = true;
  // The factors give way to the partial sums.
  for (const int load : loads_in(nest.folds[0].term)) {
    if (std::ranges::count(loads_in(nest.stores[0].value), load) == 0) second.loads[load] = partials;
  }
  second.folds[0].term = {
      {.op = Op::load, .type = type, .immediate = static_cast<double>(second.loads.size())}};
  second.loads.push_back(partials);
  simplify(second.space());
  return {std::move(first), std::move(second)};
}

}  // namespace primjit::detail::nvptx
