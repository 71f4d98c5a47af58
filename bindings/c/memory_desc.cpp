#include "bindings/c/convert.hpp"

#include <algorithm>

using namespace primjit;
using namespace primjit::c;

static_assert(PRIMJIT_MAX_NDIMS == max_rank);

Dims c::dims_from_c(const int64_t* values, size_t count, std::string_view name) {
  return count == 0 ? Dims() : Dims(std::span(non_null(values, name), count));
}

void c::require_zeros(const primjit_reserved_t& reserved) {
  for (size_t i = 0; i < std::size(reserved); ++i) {
    if (reserved[i] == 0) continue;
    invalid(
        "reserved[{}] is {:#x}, expected 0: start the struct from zeros, and use no field of a later release",
        i, reserved[i]);
  }
}

namespace {

Dims shape(int ndims, const int64_t* dims) {
  return dims_from_c(dims, checked_count(ndims, max_rank, "ndims"), "dims");
}

MemoryDesc from_fields(const primjit_memory_desc_t& desc) {
  require_zeros(desc.reserved);
  const Dims dims = shape(desc.ndims, desc.dims);
  const DataType type = from_c(desc.data_type, "data_type");
  const size_t blocks = checked_count(desc.num_blocks, max_rank, "num_blocks");
  const Layout layout{from_c(desc.format_kind, "format_kind"), shape(desc.ndims, desc.strides),
                      dims_from_c(desc.block_dims, blocks, "block_dims"),
                      dims_from_c(desc.block_sizes, blocks, "block_sizes"), desc.offset};
  if (layout.format != Format::undef) return MemoryDesc::from_layout(dims, type, layout);
  if (layout.strides != Dims::filled(dims.size(), 0) || blocks != 0 || layout.offset != 0) {
    invalid("format_kind is undef, expected strided to go with strides, blocks or an offset");
  }
  return dims.empty() && type == undef ? MemoryDesc() : MemoryDesc(dims, type);
}

// The body of a function that fills a descriptor.
template <class Make>
primjit_status_t init(const char* function, primjit_memory_desc_t* desc, const Make& make) {
  return guarded(function, [&] { deref(desc, "desc") = to_c(make()); });
}

}  // namespace

MemoryDesc c::from_c(const primjit_memory_desc_t* desc, std::string_view name) {
  const primjit_memory_desc_t& fields = deref(desc, name);
  return naming(name, [&] { return from_fields(fields); });
}

primjit_memory_desc_t c::to_c(const MemoryDesc& desc) {
  const Layout& layout = desc.layout();
  primjit_memory_desc_t result{};
  result.ndims = static_cast<int>(desc.rank());
  result.data_type = static_cast<primjit_data_type_t>(desc.type());
  result.format_kind = static_cast<primjit_format_kind_t>(desc.format());
  result.num_blocks = static_cast<int>(layout.block_dims.size());
  result.offset = layout.offset;
  std::ranges::copy(desc.dims(), result.dims);
  std::ranges::copy(layout.strides, result.strides);
  std::ranges::copy(layout.block_dims, result.block_dims);
  std::ranges::copy(layout.block_sizes, result.block_sizes);
  return result;
}

primjit_status_t primjit_memory_desc_init_by_tag(primjit_memory_desc_t* desc, int ndims, const int64_t* dims,
                                                 primjit_data_type_t data_type, const char* tag) {
  return init(__func__, desc, [&] {
    return MemoryDesc(shape(ndims, dims), from_c(data_type, "data_type"), non_null(tag, "tag"));
  });
}

primjit_status_t primjit_memory_desc_init_by_strides(primjit_memory_desc_t* desc, int ndims,
                                                     const int64_t* dims, primjit_data_type_t data_type,
                                                     const int64_t* strides) {
  return init(__func__, desc, [&] {
    return MemoryDesc::strided(shape(ndims, dims), from_c(data_type, "data_type"),
                               strides != nullptr ? shape(ndims, strides) : Dims());
  });
}

primjit_status_t primjit_memory_desc_init_pitched(primjit_memory_desc_t* desc, int ndims, const int64_t* dims,
                                                  primjit_data_type_t data_type, size_t alignment,
                                                  size_t threshold) {
  return init(__func__, desc, [&] {
    return MemoryDesc::pitched(shape(ndims, dims), from_c(data_type, "data_type"), alignment, threshold);
  });
}

primjit_status_t primjit_memory_desc_init_submemory(primjit_memory_desc_t* desc,
                                                    const primjit_memory_desc_t* parent, const int64_t* dims,
                                                    const int64_t* offsets) {
  return init(__func__, desc, [&] {
    const MemoryDesc whole = from_c(parent, "parent");
    return whole.submemory(dims_from_c(dims, whole.rank(), "dims"),
                           dims_from_c(offsets, whole.rank(), "offsets"));
  });
}

primjit_status_t primjit_memory_desc_reshape(primjit_memory_desc_t* desc, const primjit_memory_desc_t* parent,
                                             int ndims, const int64_t* dims) {
  return init(__func__, desc, [&] { return from_c(parent, "parent").reshape(shape(ndims, dims)); });
}

primjit_status_t primjit_memory_desc_permute_axes(primjit_memory_desc_t* desc,
                                                  const primjit_memory_desc_t* parent, const int64_t* order) {
  return init(__func__, desc, [&] {
    const MemoryDesc whole = from_c(parent, "parent");
    return whole.permute_axes(dims_from_c(order, whole.rank(), "order"));
  });
}

primjit_status_t primjit_memory_desc_equal(const primjit_memory_desc_t* a, const primjit_memory_desc_t* b,
                                           int* equal) {
  return guarded(__func__, [&] { deref(equal, "equal") = from_c(a, "a") == from_c(b, "b"); });
}

primjit_status_t primjit_memory_desc_get_hash(const primjit_memory_desc_t* desc, size_t* hash) {
  return guarded(__func__, [&] { deref(hash, "hash") = from_c(desc, "desc").hash(); });
}

primjit_status_t primjit_memory_desc_get_size(const primjit_memory_desc_t* desc, size_t* size) {
  return guarded(__func__, [&] { deref(size, "size") = from_c(desc, "desc").size_bytes(); });
}

primjit_status_t primjit_memory_desc_get_element_count(const primjit_memory_desc_t* desc, int64_t* count) {
  return guarded(__func__, [&] { deref(count, "count") = from_c(desc, "desc").element_count(); });
}

primjit_status_t primjit_memory_desc_get_padded_dims(const primjit_memory_desc_t* desc,
                                                     int64_t* padded_dims) {
  return guarded(__func__, [&] {
    const Dims padded = from_c(desc, "desc").padded_dims();
    if (!padded.empty()) std::ranges::copy(padded, non_null(padded_dims, "padded_dims"));
  });
}

primjit_status_t primjit_memory_desc_get_offset(const primjit_memory_desc_t* desc, const int64_t* index,
                                                int64_t* offset) {
  return guarded(__func__, [&] {
    const MemoryDesc tensor = from_c(desc, "desc");
    deref(offset, "offset") = tensor.offset_of(dims_from_c(index, tensor.rank(), "index"));
  });
}

primjit_status_t primjit_memory_desc_to_string(const primjit_memory_desc_t* desc, char* buffer, size_t size,
                                               size_t* length) {
  return guarded(__func__, [&] { write_text(to_string(from_c(desc, "desc")), buffer, size, length); });
}
