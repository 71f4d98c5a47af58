#pragma once

#include <oneapi/dnnl/dnnl_types.h>

namespace primjit::dnnl {

// Every engine is this one, which lives as long as the process.
dnnl_engine_t cpu_engine();

void check_engine(dnnl_engine_t engine);

}  // namespace primjit::dnnl
