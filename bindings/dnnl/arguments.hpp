#pragma once

#include <primjit/primitive.hpp>
#include <span>

#include "bindings/dnnl/primitive_desc.hpp"

namespace primjit::dnnl {

using Args = std::span<const dnnl_exec_arg_t>;

// Null if it is missing, or describes no tensor. Throws if it is given twice.
const dnnl_memory* find(Args args, int id);

// For each slot, the serial number of the last memory that passed its check. It may be empty.
using Checked = std::span<std::atomic<std::uint64_t>>;
inline bool has_passed(Checked checked, std::size_t slot, const dnnl_memory& memory) {
  return !checked.empty() && checked[slot].load(std::memory_order_relaxed) == memory.serial;
}

// Checks the arguments and runs `native`, which is that of `pd` or has other run-time dimensions.
void execute(const dnnl_primitive_desc& pd, const Primitive& native, Args args, Checked checked);

}  // namespace primjit::dnnl
