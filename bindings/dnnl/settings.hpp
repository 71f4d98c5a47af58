#pragma once

#include <oneapi/dnnl/dnnl_types.h>

namespace primjit::dnnl {

// Hands oneDNN's environment variables to the library, the first time.
void apply_environment();

bool reports_refusals() noexcept;
// Whether an argument needs only the right type and size: PRIMJIT_DNNL_TRUST_LAYOUTS.
bool trusts_layouts();
dnnl_fpmath_mode_t default_math_mode();

}  // namespace primjit::dnnl
