#pragma once

#include <primjit/engine.hpp>

// oneDNN and PyTorch run on OpenMP. So do we where the host has loaded a runtime, unless this is a forked
// child, in which that would hang.
namespace primjit::bindings {

// For Attributes::threads. It looks for a runtime until there is one.
int host_threads();

// On the host's threads, or on the library's pool.
const Stream& host_stream();

}  // namespace primjit::bindings
