#include <algorithm>

#include "primitives/builder.hpp"
#include "primitives/definition.hpp"
#include "runtime/fail.hpp"

namespace primjit::detail {

Definition define(Concat op, const Attributes& attributes) {
  const Operands sources = sources_of(op.sources);
  const Operand dst{Arg::dst, op.dst};
  const std::size_t axis = resolve_axis(op.axis, sources[0]);
  Dims dims = sources[0].dims();
  std::int64_t total = 0;
  for (const Operand& source : sources) {
    require_rank(source, dims.size(), dims.size());
    dims[axis] = source.dims()[axis];
    require_dims(source, dims, "like source 0, but for the axis");
    total += dims[axis];
    if (total > max_elements)
      invalid("the sources add up to {} along the axis, expected at most 2^56", total);
  }
  dims[axis] = total;
  require_dims(dst, dims, "from the sources");
  // A source that is thin along the axis may not show where that lies in the order, so the widest leads.
  Operands all{*std::ranges::max_element(sources, {}, [&](const Operand& each) { return each.dims()[axis]; }),
               dst};
  for (const Operand& source : sources) all.push_back(source);
  resolve_alike(all, row_major(dst.rank()));

  Builder b(attributes, undef);
  std::int64_t start = 0;
  for (const Operand& source : sources) {
    const Indices from = b.parallel(source.dims());
    Indices to = from;
    to[axis] = from[axis] + start;
    start += source.dims()[axis];
    b.copy(source, from, dst, to);
    b.end_stage();
  }
  return {op, b.finish()};
}

}  // namespace primjit::detail
