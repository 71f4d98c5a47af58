#include "runtime/cuda/architecture.hpp"

#include <fmt/ranges.h>
#include <primjit/unstable.hpp>

#include <algorithm>
#include <array>

#include "runtime/cuda/device.hpp"
#include "runtime/fail.hpp"

namespace primjit {
namespace detail {

struct Engines {
  // A target's index is minus its version.
  static Engine target(int version) {
    Engine engine;
    engine.kind_ = Engine::Kind::gpu;
    engine.index_ = -version;
    return engine;
  }
};

namespace cuda {
namespace {

// A common card of each: T4, A100, A10, L40S, H100, B200 and RTX 5090.
constexpr auto targets = std::to_array<Architecture>({{75, 40, 64 << 10},
                                                      {80, 108, 163 << 10},
                                                      {86, 72, 99 << 10},
                                                      {89, 142, 99 << 10},
                                                      {90, 132, 227 << 10},
                                                      {100, 148, 227 << 10},
                                                      {120, 170, 99 << 10}});

}  // namespace

std::string Architecture::name() const { return fmt::format("sm_{}{}", version, version == 90 ? "a" : ""); }

Architecture architecture_of(const Engine& engine) {
  if (!is_target_only(engine)) return Device::of(engine).architecture();
  return *std::ranges::find(targets, -engine.index(), &Architecture::version);
}

}  // namespace cuda
}  // namespace detail

Engine unstable::gpu_target(std::string_view architecture) {
  std::vector<std::string> names;
  for (const detail::cuda::Architecture& target : detail::cuda::targets) {
    if (architecture == target.name() || architecture == fmt::format("sm_{}", target.version))
      return detail::Engines::target(target.version);
    names.push_back(target.name());
  }
  detail::invalid("architecture '{}' is unknown; expected one of {}", architecture, fmt::join(names, ", "));
}

}  // namespace primjit
