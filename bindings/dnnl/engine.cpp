// Engines and streams. On the CPU neither has any state.

#include "bindings/dnnl/engine.hpp"

#include <oneapi/dnnl/dnnl.h>

#include "bindings/dnnl/boundary.hpp"

struct dnnl_engine {};
struct dnnl_stream {};

namespace primjit::dnnl {

dnnl_engine_t cpu_engine() {
  static dnnl_engine engine;
  return &engine;
}

void check_engine(dnnl_engine_t engine) {
  if (&required(engine, "engine") != cpu_engine()) invalid("engine was not made by dnnl_engine_create");
}

}  // namespace primjit::dnnl

using namespace primjit::dnnl;

size_t dnnl_engine_get_count(dnnl_engine_kind_t kind) { return kind == dnnl_cpu ? 1 : 0; }

dnnl_status_t dnnl_engine_create(dnnl_engine_t* engine, dnnl_engine_kind_t kind, size_t index) {
  return guarded([&] {
    if (kind == dnnl_gpu)
      unimplemented("oneDNN's GPU runtimes are not supported; primjit's own API reaches CUDA");
    if (kind != dnnl_cpu || index != 0)
      invalid("kind is {} and index is {}, expected dnnl_cpu and 0", static_cast<int>(kind), index);
    required(engine, "engine") = cpu_engine();
  });
}

dnnl_status_t dnnl_engine_get_kind(dnnl_engine_t engine, dnnl_engine_kind_t* kind) {
  return guarded([&] {
    check_engine(engine);
    required(kind, "kind") = dnnl_cpu;
  });
}

dnnl_status_t dnnl_engine_destroy(dnnl_engine_t /*engine*/) { return dnnl_success; }

// Work that is done in order, and at once, suits every flag.
dnnl_status_t dnnl_stream_create(dnnl_stream_t* stream, dnnl_engine_t engine, unsigned /*flags*/) {
  return created(stream, [&] {
    check_engine(engine);
    return dnnl_stream{};
  });
}

dnnl_status_t dnnl_stream_get_engine(const_dnnl_stream_t stream, dnnl_engine_t* engine) {
  return guarded([&] {
    required(stream, "stream");
    required(engine, "engine") = cpu_engine();
  });
}

dnnl_status_t dnnl_stream_wait(dnnl_stream_t stream) {
  return guarded([&] { required(stream, "stream"); });
}

dnnl_status_t dnnl_stream_destroy(dnnl_stream_t stream) { return destroyed(stream); }
