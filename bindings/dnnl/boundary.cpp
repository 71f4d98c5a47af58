#include "bindings/dnnl/boundary.hpp"

#include <oneapi/dnnl/dnnl_debug.h>

#include <cstdio>
#include <new>

#include "bindings/dnnl/settings.hpp"

namespace primjit::dnnl {

dnnl_status_t refused(const char* function, dnnl_status_t status, const char* reason) noexcept {
  if (reports_refusals())
    std::fprintf(stderr, "primjit_verbose,%s,%s,%s\n", dnnl_status2str(status), function, reason);
  return status;
}

dnnl_status_t refused(const char* function) noexcept {
  try {
    throw;
  } catch (const Error& error) {
    const dnnl_status_t status = error.status() == Status::invalid_argument ? dnnl_invalid_arguments
                                 : error.status() == Status::unimplemented  ? dnnl_unimplemented
                                 : error.status() == Status::out_of_memory  ? dnnl_out_of_memory
                                                                            : dnnl_runtime_error;
    return refused(function, status, error.what());
  } catch (const std::bad_alloc&) {
    return refused(function, dnnl_out_of_memory, "an allocation failed");
  } catch (const std::exception& error) {
    return refused(function, dnnl_runtime_error, error.what());
  } catch (...) {
    return refused(function, dnnl_runtime_error, "an unknown exception was thrown");
  }
}

}  // namespace primjit::dnnl
