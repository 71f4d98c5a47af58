#include "bench/versus/agreement.hpp"

#include "measure/arguments.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <span>
#include <stdexcept>

namespace primjit::bench {
namespace {

/// Relative to the largest value of an output. In f32, Winograd's error is some 25 times smaller. With a
/// 16-bit type it is one step of that type, in which the peer may also keep values on the way.
float tolerance_of(const PrimitiveDesc& desc) {
  const auto uses = [&](DataType type) {
    return std::ranges::any_of(desc.args(), [&](Arg arg) { return desc.arg_desc(arg).type() == type; });
  };
  const MathMode mode = desc.attributes().math_mode;
  if (uses(bf16) || mode == MathMode::bf16) return 0x1p-7F;
  return uses(f16) || mode == MathMode::tf32 ? 0x1p-10F : 2e-4F;
}

std::span<const float> values_of(const Memory& memory) {
  return {memory.map<const float>(), static_cast<std::size_t>(memory.desc().element_count())};
}

void require_close(const PrimitiveDesc& desc, Arg arg, std::span<const float> ours,
                   std::span<const float> peer) {
  float largest = 0;
  for (const float value : peer) {
    if (std::isfinite(value)) largest = std::max(largest, std::abs(value));
  }
  // A result near the middle between two integers may round to either.
  const float bound =
      std::max(tolerance_of(desc) * largest, has_infinity(desc.arg_desc(arg).type()) ? 0.0F : 1.0F);
  for (std::size_t i = 0; i < peer.size(); ++i) {
    if (ours[i] == peer[i] || (std::isnan(ours[i]) && std::isnan(peer[i]))) continue;
    if (std::abs(ours[i] - peer[i]) <= bound) continue;
    throw std::runtime_error(
        fmt::format("the outputs differ: element {} of {} is {} from primjit and {} from the peer", i,
                    to_string(arg), ours[i], peer[i]));
  }
}

}  // namespace

void require_agreement(const PrimitiveDesc& desc, const Contender& ours, const Contender& peer) {
  for (const Arg arg : outputs_of(desc)) {
    if (arg != Arg::workspace)
      require_close(desc, arg, values_of(ours.output(arg)), values_of(peer.output(arg)));
  }
}

}  // namespace primjit::bench
