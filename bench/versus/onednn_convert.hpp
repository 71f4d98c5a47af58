#pragma once

#include "bench/problem/problem.hpp"

#include <primjit/memory.hpp>

#include <oneapi/dnnl/dnnl.hpp>

#include <functional>

namespace primjit::bench::onednn {

const dnnl::engine& cpu();

/// Puts primjit's values in oneDNN's terms. Throws Error for what oneDNN has no word for.
struct Convert {
  bool widens = false;  ///< Turns f16 and bf16 into f32, and any math mode into the strict one.

  dnnl::memory::data_type operator()(DataType type) const;
  dnnl::memory::dims operator()(const Dims& dims, std::int64_t offset = 0) const;
  dnnl::memory::desc operator()(const MemoryDesc& desc) const;
  std::vector<dnnl::memory::desc> operator()(const std::vector<MemoryDesc>& descs) const;
  dnnl::algorithm operator()(EltwiseAlgorithm algorithm) const;
  dnnl::algorithm operator()(BinaryAlgorithm algorithm) const;
  dnnl::primitive_attr attributes_of(const Request& request) const;
};

/// The same buffer, from its first element.
dnnl::memory wrap(const Memory& memory);
Layout layout_of(const dnnl::memory::desc& desc);

void execute(const dnnl::primitive& primitive, const dnnl::stream& stream,
             const std::vector<dnnl_exec_arg_t>& arguments);

int arg_number(const Request& request, Arg arg);

/// Makes a descriptor from arguments that are converted already, so that its time is oneDNN's alone.
/// Throws dnnl::error if oneDNN cannot run the request.
using Describe = std::function<dnnl::primitive_desc_base()>;
Describe describer(const Request& request, Convert convert);

/// Where oneDNN refuses a request, it is asked for the same in f32.
Convert conversion_for(const Request& request);

}  // namespace primjit::bench::onednn
