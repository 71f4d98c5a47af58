#pragma once

#include <string_view>

#include "primitives/executable.hpp"

namespace primjit::detail {

// primjit_verbose,v1,EVENT,ENGINE,IMPLEMENTATION,PROBLEM,MILLISECONDS
void log_event(std::string_view event, const PrimitiveDesc& desc, double seconds);

// As Executable::run, with its line.
void run_logged(const Executable& executable, Executable::Buffers& buffers, const Stream& stream);

}  // namespace primjit::detail
