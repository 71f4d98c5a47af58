#include "primitives/inspect/spelling.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <bit>

#include "runtime/layout.hpp"
#include "runtime/tag.hpp"

namespace primjit::detail {
namespace {

// MASK, and TAG where the operand has dimensions to order.
std::string operand_text(const MemoryDesc& given, std::size_t rank, char separator) {
  const MemoryDesc operand = with_rank(given, rank);
  const int mask = mask_of(operand);
  const std::string tag = std::popcount(static_cast<unsigned>(mask)) > 1 ? layout_text(operand).tag : "";
  return tag.empty() ? std::to_string(mask) : fmt::format("{}{}{}", mask, separator, tag);
}

std::string text_of(const EltwisePostOp& op, std::size_t /*rank*/) {
  std::string text(to_string(op.algorithm));
  if (op.alpha != 0 || op.beta != 0) text += fmt::format(":{}", op.alpha);
  return op.beta != 0 ? fmt::format("{}:{}", text, op.beta) : text;
}

std::string text_of(const BinaryPostOp& op, std::size_t rank) {
  const std::string_view type = to_string(op.operand.type());
  if (op.algorithm != BinaryAlgorithm::select)
    return fmt::format("{}:{}:{}", to_string(op.algorithm), type, operand_text(op.operand, rank, ':'));
  return fmt::format("select:{}.{}:{}", type, operand_text(op.operand, rank, '.'),
                     operand_text(op.condition, rank, '.'));
}

std::string text_of(const SumPostOp& op, std::size_t /*rank*/) {
  if (op.type != undef) return fmt::format("sum:{}:{}:{}", op.scale, op.zero_point, to_string(op.type));
  if (op.zero_point != 0) return fmt::format("sum:{}:{}", op.scale, op.zero_point);
  return op.scale == 1 ? "sum" : fmt::format("sum:{}", op.scale);
}

std::string text_of(const PreluPostOp& op, std::size_t rank) {
  return fmt::format("prelu:{}", mask_of(with_rank(op.weights, rank)));
}

// Empty for a tensor that the syntax has no name for.
std::string name_of(Arg tensor) {
  if (tensor == Arg::src) return "src";
  if (tensor == Arg::weights) return "wei";
  if (tensor == Arg::dst) return "dst";
  if (tensor == src_arg(1)) return "src1";
  return tensor > src_arg(1)
             ? fmt::format("msrc{}", static_cast<int>(tensor) - static_cast<int>(src_arg(1)) + 1)
             : "";
}

std::vector<std::string> entries_of(std::vector<Quantization> list, DataType usual) {
  std::ranges::sort(list, {}, &Quantization::tensor);
  std::vector<std::string> entries;
  for (const auto& [tensor, mask, groups, given] : list) {
    if (name_of(tensor).empty()) continue;
    const DataType type = given == undef ? usual : given;
    std::string& entry = entries.emplace_back(fmt::format("{}:{}", name_of(tensor), mask));
    if (type != usual || !groups.empty()) entry += fmt::format(":{}", to_string(type));
    if (!groups.empty()) entry += ':' + to_string(groups);
  }
  return entries;
}

}  // namespace

MemoryDesc with_rank(const MemoryDesc& desc, std::size_t rank) {
  if (desc.rank() >= rank) return desc;
  const std::size_t added = rank - desc.rank();
  Dims dims = Dims::filled(added, 1);
  for (const std::int64_t size : desc.dims()) dims.push_back(size);
  if (desc.format() == Format::any) return {dims, desc.type(), "any"};
  Layout layout = desc.layout();
  layout.format = Format::strided;
  layout.strides = Dims::filled(added, desc.element_count());
  for (const std::int64_t stride : desc.layout().strides) layout.strides.push_back(stride);
  for (std::int64_t& dim : layout.block_dims) dim += static_cast<std::int64_t>(added);
  return MemoryDesc::from_layout(dims, desc.type(), layout);
}

// Dimensions of size 1 let several tags describe one layout, of which the commonest is taken.
LayoutText layout_text(const MemoryDesc& desc) {
  if (desc.format() == Format::any) return {"any"};
  Layout layout = desc.layout();
  const Dims order = stride_order(desc);
  if (!layout.block_dims.empty()) return {format_tag({order, layout.block_dims, layout.block_sizes})};
  layout.format = Format::strided;
  layout.offset = 0;
  const MemoryDesc plain = MemoryDesc::from_layout(desc.dims(), desc.type(), layout);
  if (plain == MemoryDesc(desc.dims(), desc.type())) return {"abx"};
  if (desc.rank() > 2 && plain == MemoryDesc(desc.dims(), desc.type(), "axb")) return {"axb"};
  if (plain == dense_desc(desc.dims(), desc.type(), order)) return {format_tag({order})};
  return {.strides = to_string(layout.strides)};
}

int mask_of(const MemoryDesc& desc) {
  int mask = 0;
  for (std::size_t d = 0; d < desc.rank(); ++d) mask |= desc.dims()[d] != 1 ? 1 << d : 0;
  return mask;
}

std::string attributes_text(const Attributes& attributes, std::size_t rank) {
  std::string text;
  const auto add_list = [&](std::string_view key, const std::vector<std::string>& entries) {
    if (!entries.empty()) text += fmt::format(" --attr-{}={}", key, fmt::join(entries, "+"));
  };
  std::vector<std::string> post_ops;
  post_ops.reserve(attributes.post_ops.size());
  for (const PostOp& post_op : attributes.post_ops)
    post_ops.push_back(std::visit([&](const auto& op) { return text_of(op, rank); }, post_op));
  add_list("post-ops", post_ops);
  add_list("scales", entries_of(attributes.scales, f32));
  add_list("zero-points", entries_of(attributes.zero_points, s32));
  constexpr std::array store_modes = {"assign", "add", "sub", "mul", "div"};
  if (attributes.store_mode != StoreMode::assign)
    add_list("store-mode", {store_modes.at(static_cast<std::size_t>(attributes.store_mode))});
  if (attributes.math_mode != MathMode::strict)
    add_list("fpmath", {attributes.math_mode == MathMode::tf32 ? "tf32" : "bf16"});
  if (attributes.scratchpad == ScratchpadMode::user) add_list("scratchpad", {"user"});
  if (attributes.deterministic) add_list("deterministic", {"true"});
  return text;
}

}  // namespace primjit::detail
