#pragma once

// oneDNN has no attention primitive, so its matmul, softmax and matmul stand in.

#include "bench/versus/contender.hpp"

namespace primjit::bench::onednn {

/// In the fastest of the unfused forms.
Contender attending(const Request& request);
/// The three descriptors and primitives.
Contender creating_attention(const Request& request, std::function<void()> prepare);

}  // namespace primjit::bench::onednn
