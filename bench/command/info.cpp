#include "bench/command/info.hpp"

#include "bench/common/table.hpp"

#include <primjit/engine.hpp>
#include <primjit/error.hpp>
#include <primjit/settings.hpp>
#include <primjit/unstable.hpp>

#include <fmt/core.h>

namespace primjit::bench {
namespace {

std::string describe_cache_directory() {
  if (cache_directory().empty()) return "none (PRIMJIT_CACHE_DIR)";
  const std::string obstacle = unstable::cache_directory_obstacle();
  return cache_directory() + (obstacle.empty() ? "" : " is not used: " + obstacle);
}

/// Without a device, asking for the first says what is missing.
void add_gpus(std::vector<Cells>& rows) {
  try {
    for (int index = 0; index == 0 || index < Engine::count(Engine::Kind::gpu); ++index) {
      const GpuInfo gpu = gpu_info(index);
      rows.push_back(
          {fmt::format("gpu {}", index),
           fmt::format("{}, sm_{}, {} multiprocessors, {:.1f} GiB", gpu.name, gpu.compute_capability,
                       gpu.multiprocessors, static_cast<double>(gpu.memory_bytes) / 0x1p30)});
    }
  } catch (const Error& error) {
    rows.push_back({"gpu", fmt::format("none: {}", error.what())});
  }
}

}  // namespace

std::string describe_machine() {
  const CpuInfo& cpu = cpu_info();
  std::string supported;
  for (int isa = 0; isa <= static_cast<int>(cpu.isa); ++isa) {
    supported += fmt::format("{} ", to_string(static_cast<Isa>(isa)));
  }
  std::vector<Cells> rows = {
      {"version", std::string(version())},
      {"cpu", cpu.name},
      {"data caches", fmt::format("L1 {} KiB, L2 {} KiB, L3 {} KiB", cpu.l1_bytes >> 10, cpu.l2_bytes >> 10,
                                  cpu.l3_bytes >> 10)},
      {"instruction sets", fmt::format("{}(using {})", supported, to_string(max_cpu_isa()))},
      {"threads", std::to_string(num_threads())},
      {"primitive cache", fmt::format("{} bytes", cache_capacity())},
      {"disk cache", describe_cache_directory()},
      {"tuning file", tuning_file().empty() ? "none (PRIMJIT_TUNING_FILE)" : tuning_file()},
  };
  add_gpus(rows);
  for (const Backend& backend : backends()) {
    rows.push_back({"back end " + backend.name,
                    backend.unavailable.empty() ? "available" : "unavailable: " + backend.unavailable});
  }
  return format_table(rows, 2);
}

}  // namespace primjit::bench
