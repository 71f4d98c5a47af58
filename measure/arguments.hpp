#pragma once

#include "measure/request.hpp"

#include <primjit/primitive_desc.hpp>

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <vector>

namespace primjit::measure {

/// The forward_training pass that comes before a backward pass; nothing for other requests.
std::optional<Request> forward_pass_of(const Request& request);

/// A backward pass has its forward pass as the hint.
PrimitiveDesc describe(const Request& request, const Engine& engine = Engine::cpu());

std::span<const Arg> outputs_of(const PrimitiveDesc& desc);
/// The main output: dst, or else diff_src, or else diff_weights.
Arg result_of(const PrimitiveDesc& desc);
/// The input whose memory the result shares when it is computed in place.
Arg overwritten_by(Arg result);
/// The inputs that a model keeps: the weights, and their scales and zero points.
std::vector<Arg> weights_of(const PrimitiveDesc& desc);
/// Of all the elements of all arguments, or of some: what a call has to read or write once.
double bytes_of(const PrimitiveDesc& desc);
double bytes_of(const PrimitiveDesc& desc, std::span<const Arg> args);

/// Throws Error unless the memory that is free can hold the arguments and the scratch.
void require_memory(const PrimitiveDesc& desc);

/// Everything that a call needs, outputs and the scratchpad too. The values are random_memory's, but
/// what a backward pass takes from its forward pass comes from running that.
std::vector<Argument> make_arguments(const Request& request, const PrimitiveDesc& desc);

const Memory& memory_of(const std::vector<Argument>& arguments, Arg arg);

/// A function that puts back what `result` holds now, or none if the request never reads it.
/// Without it, repeated calls would drive the result to infinities or subnormals.
std::function<void()> restorer(const Request& request, void* result, std::size_t bytes);
/// The same on any engine. On a GPU the function queues a copy on the stream.
std::function<void()> restorer(const Request& request, const Stream& stream, const Memory& result);

}  // namespace primjit::measure
