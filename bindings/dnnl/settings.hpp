#pragma once

#include <oneapi/dnnl/dnnl_types.h>

namespace primjit::dnnl {

// Hands oneDNN's environment variables to the library, the first time. Throws for a value that does not
// parse.
void apply_environment();

bool reports_refusals() noexcept;
dnnl_fpmath_mode_t default_math_mode();

}  // namespace primjit::dnnl
