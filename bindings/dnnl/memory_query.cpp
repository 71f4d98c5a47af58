// What a memory descriptor tells: its fields, its size, equality, and the blob that restores it.

#include <oneapi/dnnl/dnnl.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "bindings/dnnl/boundary.hpp"
#include "bindings/dnnl/memory_desc.hpp"

using namespace primjit;
using namespace primjit::dnnl;

namespace {

bool same(const dnnl_dims_t& a, const dnnl_dims_t& b) { return std::ranges::equal(a, b); }

void query(const dnnl_memory_desc& desc, dnnl_query_t what, void* result) {
  static constexpr dnnl_dims_t zeros = {};
  const auto answer = [result](auto value) { *static_cast<decltype(value)*>(result) = value; };
  const auto of_layout = [&](auto value) {
    if (desc.kind != dnnl_blocked) invalid("{} has no strides or blocks", to_string(desc));
    answer(value);
  };
  switch (what) {
    case dnnl_query_ndims_s32: return answer(static_cast<int>(desc.native.rank()));
    case dnnl_query_dims: return answer(&desc.dims);
    case dnnl_query_data_type: return answer(desc.type);
    case dnnl_query_submemory_offset_s64:
      return answer(desc.kind == dnnl_blocked ? desc.native.layout().offset : 0);
    case dnnl_query_padded_dims: return answer(&desc.padded_dims);
    case dnnl_query_padded_offsets: return answer(&zeros);
    case dnnl_query_format_kind: return answer(desc.kind);
    case dnnl_query_strides: return of_layout(&desc.strides);
    case dnnl_query_inner_nblks_s32:
      return of_layout(static_cast<int>(desc.native.layout().block_dims.size()));
    case dnnl_query_inner_blks: return of_layout(&desc.block_sizes);
    case dnnl_query_inner_idxs: return of_layout(&desc.block_dims);
    case dnnl_query_num_handles_s32: return answer(1);
    default: unimplemented("a memory descriptor has no query {}", static_cast<int>(what));
  }
}

// Packed layouts may change, so a blob serves only the version that wrote it.
constexpr char blob_mark[16] = "primjit " PRIMJIT_VERSION;

struct List {
  List() = default;
  List(const Dims& dims) : count(std::ssize(dims)) { std::ranges::copy(dims, values); }

  Dims dims() const {
    if (count < 0 || count > DNNL_MAX_NDIMS)
      invalid("the blob is damaged: it has a list of {} values", count);
    return std::span(values, static_cast<std::size_t>(count));
  }

  dnnl_dim_t count = 0;
  dnnl_dims_t values = {};
};

struct Blob {
  char mark[sizeof blob_mark];
  dnnl_dim_t type, format, offset, is_scalar, is_runtime;
  List dims, strides, block_dims, block_sizes;
  List declared[3];  // Of declared_fields.
};

constexpr std::array declared_fields{&dnnl_memory_desc::dims, &dnnl_memory_desc::padded_dims,
                                     &dnnl_memory_desc::strides};

Blob blob_of(const dnnl_memory_desc& desc) {
  const Layout& layout = desc.native.layout();
  Blob blob{{},
            desc.type,
            static_cast<dnnl_dim_t>(layout.format),
            layout.offset,
            desc.kind == dnnl_format_kind_host_scalar,
            desc.is_runtime,
            desc.native.dims(),
            layout.strides,
            layout.block_dims,
            layout.block_sizes,
            {}};
  std::ranges::copy(blob_mark, blob.mark);
  for (std::size_t i = 0; i < declared_fields.size(); ++i)
    blob.declared[i] = dims_of(desc.*declared_fields[i], desc.native.rank(), "dims");
  return blob;
}

dnnl_memory_desc desc_of(const Blob& blob) {
  const Layout layout{static_cast<Format>(blob.format), blob.strides.dims(), blob.block_dims.dims(),
                      blob.block_sizes.dims(), blob.offset};
  if (layout.format == Format::undef) return no_tensor();
  const auto type = static_cast<dnnl_data_type_t>(blob.type & dnnl_data_type_max);
  dnnl_memory_desc desc =
      wrap_as(MemoryDesc::from_layout(blob.dims.dims(), stand_in_for(type), layout), type);
  if (blob.is_scalar != 0) desc.kind = dnnl_format_kind_host_scalar;
  desc.is_runtime = blob.is_runtime != 0;
  for (std::size_t i = 0; desc.is_runtime && i < declared_fields.size(); ++i)
    std::ranges::copy(blob.declared[i].dims(), desc.*declared_fields[i]);
  return desc;
}

}  // namespace

dnnl_status_t dnnl_memory_desc_query(const_dnnl_memory_desc_t desc, dnnl_query_t what, void* result) {
  return dnnl_memory_desc_query_v2(desc, what, 0, result);
}

dnnl_status_t dnnl_memory_desc_query_v2(const_dnnl_memory_desc_t desc, dnnl_query_t what, int index,
                                        void* result) {
  // This is how programs learn that memory is not sparse, so it is not reported.
  if (what == dnnl_query_sparse_encoding || what == dnnl_query_nnz_s64) return dnnl_invalid_arguments;
  return guarded([&] {
    if (index != 0) invalid("index is {}, expected 0, as only sparse memory has more buffers", index);
    query(required(desc, "the memory descriptor"), what, &required(static_cast<char*>(result), "result"));
  });
}

int dnnl_memory_desc_equal(const_dnnl_memory_desc_t a, const_dnnl_memory_desc_t b) {
  if (a == nullptr || b == nullptr) return a == b;
  return a->kind == b->kind && a->type == b->type && a->native == b->native &&
         a->is_runtime == b->is_runtime &&
         (!a->is_runtime || (same(a->dims, b->dims) && same(a->strides, b->strides)));
}

size_t dnnl_memory_desc_get_size(const_dnnl_memory_desc_t desc) {
  return desc != nullptr && desc->is_runtime && desc->kind == dnnl_blocked
             ? DNNL_RUNTIME_SIZE_VAL
             : or_none(desc).native.size_bytes();
}

size_t dnnl_memory_desc_get_size_v2(const_dnnl_memory_desc_t desc, int index) {
  return index == 0 ? dnnl_memory_desc_get_size(desc) : 0;
}

dnnl_status_t dnnl_memory_desc_get_blob(uint8_t* blob, size_t* size, const_dnnl_memory_desc_t desc) {
  return guarded([&] {
    const Blob whole = blob_of(required(desc, "the memory descriptor"));
    if (blob == nullptr) {
      required(size, "size") = sizeof whole;
    } else {
      std::memcpy(blob, &whole, sizeof whole);
    }
  });
}

dnnl_status_t dnnl_memory_desc_create_with_blob(dnnl_memory_desc_t* result, const uint8_t* blob) {
  return created(result, [&] {
    if (std::memcmp(&required(blob, "blob"), blob_mark, sizeof blob_mark) != 0)
      invalid("the blob was not written by {}", blob_mark);
    Blob whole;
    std::memcpy(&whole, blob, sizeof whole);
    return desc_of(whole);
  });
}
