// What oneDNN has and primjit does not, so that programs which name it still load. The caller cleans up after
// a call, so a function that reads no parameter need not declare any. dnnl.h, which does, is not included.

#include "bindings/dnnl/boundary.hpp"

namespace {

constexpr const char* no_graphs = "the graph API is not supported; use primitives";
constexpr const char* no_sparse = "sparse memory is not supported";
constexpr const char* no_blobs = "there are no cache blobs; PRIMJIT_CACHE_DIR keeps what is slow to compile";
constexpr const char* no_augru = "an AUGRU has no backward pass";
constexpr const char* no_profiles = "streams are not profiled";

}  // namespace

#define PRIMJIT_ABSENT(name, reason) \
  extern "C" dnnl_status_t name() { return primjit::dnnl::refused(#name, dnnl_unimplemented, reason); }

#define PRIMJIT_LISTED(name) PRIMJIT_ABSENT(name, no_graphs)
#include "graph.inc"

PRIMJIT_ABSENT(dnnl_memory_desc_create_with_csr_encoding, no_sparse)
PRIMJIT_ABSENT(dnnl_memory_desc_create_with_coo_encoding, no_sparse)
PRIMJIT_ABSENT(dnnl_memory_desc_create_with_packed_encoding, no_sparse)
PRIMJIT_ABSENT(dnnl_memory_desc_create_with_grouped_encoding, no_sparse)
PRIMJIT_ABSENT(dnnl_primitive_get_cache_blob, no_blobs)
PRIMJIT_ABSENT(dnnl_primitive_create_from_cache_blob, no_blobs)
PRIMJIT_ABSENT(dnnl_augru_backward_primitive_desc_create, no_augru)
PRIMJIT_ABSENT(dnnl_lbr_augru_backward_primitive_desc_create, no_augru)
PRIMJIT_ABSENT(dnnl_reset_profiling, no_profiles)
PRIMJIT_ABSENT(dnnl_query_profiling_data, no_profiles)
PRIMJIT_ABSENT(dnnl_set_jit_profiling_jitdumpdir, "perf's jitdump format is not supported, but its map is")
