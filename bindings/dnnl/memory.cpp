#include <oneapi/dnnl/dnnl.h>

#include <cstring>

#include "bindings/dnnl/boundary.hpp"
#include "bindings/dnnl/engine.hpp"
#include "bindings/dnnl/memory_desc.hpp"

using namespace primjit;
using namespace primjit::dnnl;

namespace {

dnnl_memory make_memory(const dnnl_memory_desc& desc, void* handle) {
  if (desc.is_runtime) invalid("desc is {}, expected no run-time dimensions or strides", to_string(desc));
  if (!desc.native) return {desc};
  if (desc.kind == dnnl_format_kind_any)
    invalid("desc is {}, expected a layout; a primitive descriptor tells what it chose", to_string(desc));
  if (handle != DNNL_MEMORY_ALLOCATE) return {desc, handle};
  const Memory owned(desc.native, Engine::cpu());
  return {desc, owned.data_handle(), owned};
}

const dnnl_memory& checked(const_dnnl_memory_t memory, int index) {
  if (index != 0) invalid("index is {}, expected 0, as only sparse memory has more buffers", index);
  return required(memory, "memory");
}

std::size_t scalar_bytes(const dnnl_memory_desc& desc) {
  if (desc.kind != dnnl_format_kind_host_scalar)
    invalid("desc is {}, expected a host scalar", to_string(desc));
  return desc.native.size_bytes();
}

void copy_scalar(const dnnl_memory& memory, void* to, const void* from) {
  const std::size_t size = scalar_bytes(memory.desc);
  if (to == nullptr || from == nullptr) invalid("the pointer to the scalar is null");
  std::memcpy(to, from, size);
}

}  // namespace

dnnl_status_t dnnl_memory_create(dnnl_memory_t* result, const_dnnl_memory_desc_t desc, dnnl_engine_t engine,
                                 void* handle) {
  return dnnl_memory_create_v2(result, desc, engine, 1, &handle);
}

dnnl_status_t dnnl_memory_create_v2(dnnl_memory_t* result, const_dnnl_memory_desc_t desc,
                                    dnnl_engine_t engine, int nhandles, void** handles) {
  return created(result, [&] {
    check_engine(engine);
    if (nhandles != 1)
      invalid("nhandles is {}, expected 1, as only sparse memory has more buffers", nhandles);
    return make_memory(or_none(desc), required(handles, "handles"));
  });
}

dnnl_status_t dnnl_memory_create_host_scalar(dnnl_memory_t* result, const_dnnl_memory_desc_t desc,
                                             void* value) {
  return created(result, [&] {
    scalar_bytes(or_none(desc));
    dnnl_memory memory = make_memory(or_none(desc), DNNL_MEMORY_ALLOCATE);
    copy_scalar(memory, memory.handle, value);
    return memory;
  });
}

dnnl_status_t dnnl_memory_destroy(dnnl_memory_t memory) { return destroyed(memory); }

dnnl_status_t dnnl_memory_get_memory_desc(const_dnnl_memory_t memory, const_dnnl_memory_desc_t* desc) {
  return guarded([&] { required(desc, "memory_desc") = &checked(memory, 0).desc; });
}

dnnl_status_t dnnl_memory_get_engine(const_dnnl_memory_t memory, dnnl_engine_t* engine) {
  return guarded([&] {
    const bool is_scalar = checked(memory, 0).desc.kind == dnnl_format_kind_host_scalar;
    required(engine, "engine") = is_scalar ? nullptr : cpu_engine();
  });
}

// As in oneDNN, no memory has no handle.
dnnl_status_t dnnl_memory_get_data_handle_v2(const_dnnl_memory_t memory, void** handle, int index) {
  return guarded([&] { required(handle, "handle") = memory ? checked(memory, index).handle : nullptr; });
}

dnnl_status_t dnnl_memory_get_data_handle(const_dnnl_memory_t memory, void** handle) {
  return dnnl_memory_get_data_handle_v2(memory, handle, 0);
}

dnnl_status_t dnnl_memory_set_data_handle_v2(dnnl_memory_t memory, void* handle, int index) {
  return guarded([&] {
    if (checked(memory, index).desc.native) memory->handle = handle;
  });
}

dnnl_status_t dnnl_memory_set_data_handle(dnnl_memory_t memory, void* handle) {
  return dnnl_memory_set_data_handle_v2(memory, handle, 0);
}

dnnl_status_t dnnl_memory_map_data_v2(const_dnnl_memory_t memory, void** mapped, int index) {
  return guarded([&] { required(mapped, "mapped_ptr") = checked(memory, index).handle; });
}

dnnl_status_t dnnl_memory_map_data(const_dnnl_memory_t memory, void** mapped) {
  return dnnl_memory_map_data_v2(memory, mapped, 0);
}

dnnl_status_t dnnl_memory_unmap_data_v2(const_dnnl_memory_t memory, void* /*mapped*/, int index) {
  return guarded([&] { checked(memory, index); });
}

dnnl_status_t dnnl_memory_unmap_data(const_dnnl_memory_t memory, void* mapped) {
  return dnnl_memory_unmap_data_v2(memory, mapped, 0);
}

dnnl_status_t dnnl_memory_get_host_scalar_value(const_dnnl_memory_t memory, void* value) {
  return guarded([&] { copy_scalar(checked(memory, 0), value, checked(memory, 0).handle); });
}

dnnl_status_t dnnl_memory_set_host_scalar_value(dnnl_memory_t memory, const void* value) {
  return guarded([&] { copy_scalar(checked(memory, 0), checked(memory, 0).handle, value); });
}
