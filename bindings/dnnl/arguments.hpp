#pragma once

#include <primjit/primitive.hpp>
#include <span>

#include "bindings/dnnl/primitive_desc.hpp"

namespace primjit::dnnl {

using Args = std::span<const dnnl_exec_arg_t>;

// Null if it is missing, or describes no tensor. Throws if it is given twice.
const dnnl_memory* find(Args args, int id);

// Checks the arguments and runs `native`, which is that of `pd` or has other run-time dimensions.
void execute(const dnnl_primitive_desc& pd, const Primitive& native, Args args);

}  // namespace primjit::dnnl
