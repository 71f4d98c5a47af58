#include "runtime/arithmetic.hpp"
#include "runtime/cpu.hpp"

#include <sched.h>

#include <algorithm>
#include <array>
#include <fstream>

namespace primjit::detail {
namespace {

// No limit is "max" in v2, which does not read as a number, and -1 in v1.
std::optional<int> quota_in(const std::string& folder, bool unified) {
  int64_t quota = 0;
  int64_t period = 0;
  if (unified) {
    std::ifstream(folder + "/cpu.max") >> quota >> period;
  } else {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(std::min<int64_t>(ceil_div(quota, period), max_threads));
}

}  // namespace

std::optional<int> cgroup_cpu_quota(const std::string& root) {
  std::optional<int> tightest;
  std::ifstream groups(root + "/proc/self/cgroup");
  std::string id;
  std::string controllers;
  std::string path;
  while (std::getline(groups, id, ':') && std::getline(groups, controllers, ':') &&
         std::getline(groups, path)) {
    const bool unified = controllers.empty();
    if (!unified && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    const std::string mount = root + (unified ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu");
    // The walk ends at the mount itself, which is where a container finds its own group.
    while (true) {
      if (const auto quota = quota_in(mount + path, unified))
        tightest = std::min(*quota, tightest.value_or(*quota));
      const std::size_t slash = path.rfind('/');
      if (slash == std::string::npos) break;
      path.resize(slash);
    }
  }
  return tightest;
}

int available_cpus() {
  // The kernel refuses a mask shorter than its own, which may have 8192 bits.
  std::array<cpu_set_t, 8192 / CPU_SETSIZE> mask{};
  const int allowed =
      sched_getaffinity(0, sizeof mask, mask.data()) == 0 ? CPU_COUNT_S(sizeof mask, mask.data()) : 1;
  return std::clamp(allowed, 1, cgroup_cpu_quota().value_or(max_threads));
}

}  // namespace primjit::detail
