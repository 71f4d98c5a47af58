#include "primitives/builder.hpp"
#include "primitives/definition.hpp"

namespace primjit::detail {

Definition define(Shuffle op, const Attributes& attributes) {
  const LayerPass pass = pass_of(op);
  settle_alike(pass, pass.from(), Shape::general);
  const std::size_t axis = resolve_axis(op.axis, pass.from());
  require_groups(op.groups, pass.from(), axis);

  Builder b(attributes, undef, op.direction);
  Dims extents = pass.src.dims();
  extents[axis] /= op.groups;
  Indices src = b.parallel(extents);
  Indices dst = src;
  const Index group = b.parallel(op.groups);
  src[axis] = group * extents[axis] + src[axis];
  dst[axis] = dst[axis] * op.groups + group;
  b.copy(pass.from(), pass.backward() ? dst : src, pass.to(), pass.backward() ? src : dst);
  return {op, b.finish()};
}

}  // namespace primjit::detail
