#pragma once

#include <oneapi/dnnl/dnnl_types.h>

#include <atomic>
#include <primjit/memory.hpp>

// Our descriptor, and the fields that oneDNN's queries point to. All zeros describe no tensor.
struct dnnl_memory_desc {
  // Where we lack the type it has one of that width, and run-time dimensions have stand_in_size.
  primjit::MemoryDesc native = {};
  dnnl_format_kind_t kind = dnnl_format_kind_undef;
  dnnl_data_type_t type = dnnl_data_type_undef;
  dnnl_dims_t dims = {};
  dnnl_dims_t padded_dims = {};
  dnnl_dims_t strides = {};
  dnnl_dims_t block_sizes = {};
  dnnl_dims_t block_dims = {};
  std::int64_t count = 0;   // Of its elements.
  bool is_dense = false;    // They fill the buffer.
  bool is_runtime = false;  // Some dimension or stride is DNNL_RUNTIME_DIM_VAL.
  bool is_row_major = false;
};

// Unlike our Memory it leaves the padding of a caller's buffer alone, as oneDNN's does. Programs point one at
// a buffer that is not valid yet, or that still holds another tensor.
struct dnnl_memory {
  dnnl_memory_desc desc;
  void* handle = nullptr;
  primjit::Memory owned = {};
  std::uint64_t serial = ++made;  // Unlike its address, never that of another.

  static inline std::atomic<std::uint64_t> made = 0;
};

namespace primjit::dnnl {

inline constexpr std::int64_t stand_in_size = 64;

// Throws, as unimplemented, for the types that we lack.
DataType type_of(dnnl_data_type_t type);
// For those it gives one of the same width.
DataType stand_in_for(dnnl_data_type_t type);

// Programs reshape the weights that a primitive chose, and compute with them, so those are blocked where they
// can be.
dnnl_memory_desc wrap(const MemoryDesc& ours);
dnnl_memory_desc wrap_as(const MemoryDesc& native, dnnl_data_type_t type);
// What a query gives for a tensor that is not there.
const dnnl_memory_desc& no_tensor();
// A null descriptor is no tensor.
inline const dnnl_memory_desc& or_none(const_dnnl_memory_desc_t desc) { return desc ? *desc : no_tensor(); }

// The dimensions from the largest stride to the smallest. Run-time strides count as the largest.
std::string tag_by_strides(std::span<const std::int64_t> strides);
Dims dims_of(const dnnl_dim_t* values, std::size_t count, std::string_view name);
std::string to_string(const dnnl_memory_desc& desc);

}  // namespace primjit::dnnl
