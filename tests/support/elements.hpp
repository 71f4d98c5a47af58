#pragma once

#include <primjit/memory_desc.hpp>

#include <cstddef>
#include <cstdint>
#include <vector>

// Element types and addresses, worked out apart from the library so that its mistakes cannot cancel.
namespace primjit::test {

// Holds every value of every type exactly.
using Real = long double;
// A tensor's elements in row-major order, whatever its layout.
using Values = std::vector<Real>;
using Offsets = std::vector<std::int64_t>;

struct TypeFacts {
  DataType type;
  int bits;
  int precision;  // Significant bits of a floating-point type; 0 for an integer.
  int min_exponent;
  Real lowest;
  Real highest;
};
const TypeFacts& facts_of(DataType type);
const std::vector<DataType>& all_types();
inline bool is_float(DataType type) { return facts_of(type).precision > 0; }

// The distance between the values of a floating-point type around `value`.
Real spacing(DataType type, Real value);
// What `value` becomes when it is stored as `type`.
Real convert(DataType type, Real value);

Real load(DataType type, const std::byte* data, std::int64_t offset);
// `value` must be one of the type's.
void store(DataType type, std::byte* data, std::int64_t offset, Real value);

std::int64_t volume(const Dims& dims);
Dims slice(const Dims& dims, std::size_t first, std::size_t end);
// Steps to the next index in row-major order; false after the last.
bool advance(Dims& index, const Dims& dims);
Dims index_at(std::int64_t position, const Dims& dims);

// All sums of `first` and one term from each list, the last list varying fastest.
Offsets outer_sums(std::int64_t first, const std::vector<Offsets>& terms);
// Where the elements of a strided layout lie, in row-major order and counted from the data handle.
Offsets element_offsets(const MemoryDesc& desc);
// The same for the places in its blocks that hold no element.
Offsets padding_offsets(const MemoryDesc& desc);
// For each element of a tensor of `to`, the one of `from` that NumPy broadcasts there.
Offsets broadcast_positions(const Dims& from, const Dims& to);

}  // namespace primjit::test
