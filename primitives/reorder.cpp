#include "primitives/builder.hpp"
#include "primitives/definition.hpp"
#include "runtime/fail.hpp"

namespace primjit::detail {

Definition define(Reorder op, const Attributes& attributes) {
  const Operand src{Arg::src, op.src};
  const Operand dst{Arg::dst, op.dst};
  // Unlike the shared checks, these let either side be packed.
  for (const Operand& side : {src, dst}) {
    if (!side.desc) invalid("{} is missing; it needs a memory descriptor", side.name());
    if (side.desc.format() == Format::any)
      invalid("{} {} has the layout any, expected a definite one", side.name(), to_string(side.dims()));
  }
  if (dst.dims() != src.dims())
    invalid("dst is {}, expected {} like src", to_string(dst.dims()), to_string(src.dims()));

  Builder b(attributes, undef);
  const Indices at = b.parallel(src.dims());
  b.copy(src, at, dst, at);
  return {op, b.finish()};
}

}  // namespace primjit::detail
