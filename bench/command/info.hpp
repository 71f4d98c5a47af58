#pragma once

#include <string>

namespace primjit::bench {

/// The CPU, instruction sets, settings, GPUs and back ends, a line for each.
std::string describe_machine();

}  // namespace primjit::bench
