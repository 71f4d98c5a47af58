#pragma once

#include <primjit/arg.hpp>

#include <cstddef>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

// Checks and layout choices that the definitions share.
namespace primjit::detail {

// A tensor of an operation. Resolving its layout writes to the operation's own field.
struct Operand {
  Arg arg;
  MemoryDesc& desc;
  std::string_view field = {};  // What errors call it, where that is not the argument's name.
  // Once a Builder has given it one, its place in the plan. `arg` then says whose scales and zero points it
  // has.
  int tensor = -1;

  std::string name() const { return field.empty() ? to_string(arg) : std::string(field); }
  const Dims& dims() const { return desc.dims(); }
  std::size_t rank() const { return desc.rank(); }
  DataType type() const { return desc.type(); }
};
using Operands = std::vector<Operand>;

// The sources of a concat or a sum. Throws unless there are 1 to max_sources.
Operands sources_of(std::vector<MemoryDesc>& sources);

// These four also refuse a tensor that is absent, and one that is packed unless it is weights.
void require_rank(const Operand& operand, std::size_t least, std::size_t most);
void require_dims(const Operand& operand, const Dims& expected, std::string_view because);
void require_same_dims(const Operands& operands);
void require_broadcasts(const Operand& operand, const Operand& to);

// These two pass an absent tensor.
void require_float(const Operand& operand, std::initializer_list<DataType> or_else = {});
void require_whole_bytes(const Operand& operand);

void require_finite(std::string_view name, float value);
void require_at_least(std::string_view name, float value, float least);  // And finite.
// `groups` cuts dimension `dim` into equal stretches.
void require_groups(std::int64_t groups, const Operand& operand, std::size_t dim);
// Counts a negative axis from the end.
std::size_t resolve_axis(int& axis, const Operand& operand);

// A layout without gaps that has the order and the blocks of `model`, whose rank is that of `dims`.
MemoryDesc laid_out_like(const MemoryDesc& model, const Dims& dims, DataType type);

// The functions below leave a descriptor as it is unless its layout is `any`.

// Dense, with the dimensions in `order`, outermost first.
void resolve(MemoryDesc& desc, const Dims& order);
void resolve_row_major(MemoryDesc& desc);
// Like `model` if that has the same rank, and otherwise row-major.
void resolve_like(MemoryDesc& desc, const MemoryDesc& model);
// Tensors of one rank follow the first that has a layout. If none has, they get `order`.
void resolve_alike(const Operands& operands, const Dims& order);

// The one packed layout of weights: panels of 16 along `output_dim`, each with the other dimensions in
// `order`. In f32 a panel's row is a cache line, and tiles of every instruction set are made of whole
// panels or parts of one, so all candidates share it. A single output is not padded to a panel. So many
// `terms` of the last dimension in `order` lie side by side, and fill a word.
void resolve_weights(MemoryDesc& desc, const Dims& order, std::size_t output_dim, int terms);

// Orders of dimensions.
Dims row_major(std::size_t rank);
Dims moved_last(Dims order, std::size_t dim);
inline Dims channels_last(std::size_t rank) { return moved_last(row_major(rank), 1); }

}  // namespace primjit::detail
