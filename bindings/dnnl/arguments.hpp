#pragma once

#include <primjit/primitive.hpp>
#include <span>

#include "bindings/dnnl/primitive_desc.hpp"

namespace primjit::dnnl {

using Args = std::span<const dnnl_exec_arg_t>;

// Null if it is missing, or describes no tensor. Throws if it is given twice.
const dnnl_memory* find(Args args, int id);

// Runs `native`, which is that of `pd` or has other run-time dimensions, after checking the arguments.
void execute(const dnnl_primitive_desc& pd, const Primitive& native, Args args, bool are_checked = false);

}  // namespace primjit::dnnl
