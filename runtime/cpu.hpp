#pragma once

#include <primjit/settings.hpp>

#include <optional>
#include <string>

namespace primjit::detail {

// The CPUs that the calling thread's affinity mask and the process's cgroups allow; at least 1.
int available_cpus();

// The tightest CPU quota of the process's cgroups (v1 or v2) and their ancestors, rounded up to whole
// CPUs. /proc and /sys are looked for under `root`.
std::optional<int> cgroup_cpu_quota(const std::string& root = {});

// The instructions that multiply several narrow terms in each lane.
struct DotProducts {
  bool bytes = false;  // VNNI.
  bool bf16 = false;
  bool bf16_is_slow = false;  // Slower than widening and multiplying in f32.
  bool shifts_bytes = false;  // VBMI, which takes 4-bit fields out of words for it.
};
// Those that this CPU has for vectors of an instruction set.
DotProducts dot_products_of(Isa isa);

// Whether its units take a vector of that instruction set in two halves, as Zen 4's do with 512 bits.
bool halves_vectors(Isa isa);

// The name with the family and the model, since virtual machines give many processors one name.
std::string cpu_model();

// Fills in what a virtual machine may leave empty or 0.
CpuInfo with_safe_defaults(CpuInfo info);

}  // namespace primjit::detail
