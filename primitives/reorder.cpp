#include <algorithm>

#include "primitives/builder.hpp"
#include "primitives/definition.hpp"
#include "primitives/operands.hpp"
#include "runtime/fail.hpp"

namespace primjit::detail {
namespace {

bool keeps_integers(const PostOp& op) {
  if (const auto* sum = std::get_if<SumPostOp>(&op)) return sum->scale == 1;
  const auto* binary = std::get_if<BinaryPostOp>(&op);
  return binary != nullptr && binary->algorithm != BinaryAlgorithm::div && binary->operand &&
         !has_infinity(binary->operand.type());
}

// The type in which the attributes are applied: f32 if that holds both tensors' values, an integer
// where everything is one, and otherwise f64.
DataType working_type(const Reorder& op, const Attributes& attributes) {
  const DataType from = op.src.type();
  const DataType to = op.dst.type();
  if (attributes.post_ops.empty() && attributes.store_mode == StoreMode::assign) return value_type(from);
  if (value_type(from) == f32 && value_type(to) == f32) return f32;
  const bool integers = !has_infinity(from) && !has_infinity(to) && attributes.store_mode != StoreMode::div &&
                        std::ranges::all_of(attributes.post_ops, keeps_integers);
  if (!integers) return f64;
  return to == u64 && lowest(from) == 0 ? u64 : s64;
}

void require_layout(std::string_view name, const MemoryDesc& desc) {
  require_rank(name, desc, 0, max_rank);
  if (desc.format() == Format::any)
    invalid("{} {} has the layout any, expected a definite one", name, to_string(desc.dims()));
}

}  // namespace

Definition define(const Reorder& op, const Attributes& attributes) {
  require_layout("src", op.src);
  require_layout("dst", op.dst);
  require_dims("dst", op.dst, op.src.dims(), "like src");

  Builder b;
  const std::vector<Index> indices = b.parallel(op.src.dims());
  const Expr x = cast(b.load(Arg::src, op.src, indices), working_type(op, attributes));
  return {op, b.store(op.dst, indices, x, attributes)};
}

}  // namespace primjit::detail
