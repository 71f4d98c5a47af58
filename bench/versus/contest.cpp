#include "bench/versus/contest.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>
#include <stdexcept>

namespace primjit::bench {
namespace {

/// Relative to the largest output. Winograd's error is some 25 times smaller.
constexpr float tolerance = 2e-4F;
/// Making a primitive is steadier than running one, and uses one thread.
constexpr double creation_share = 0.125;

std::span<const float> values_of(const Memory& memory) {
  return {static_cast<const float*>(memory.data_handle()),
          static_cast<std::size_t>(memory.desc().element_count())};
}

Memory result_of(const Contender& contender) {
  contender.work.repeat(1);
  return contender.result();
}

void require_agreement(const Memory& our_result, const Memory& peer_result) {
  const std::span<const float> ours = values_of(our_result);
  const std::span<const float> peer = values_of(peer_result);
  float largest = 0;
  for (const float value : peer) {
    if (std::isfinite(value)) largest = std::max(largest, std::abs(value));
  }
  for (std::size_t i = 0; i < peer.size(); ++i) {
    if (ours[i] == peer[i] || (std::isnan(ours[i]) && std::isnan(peer[i]))) continue;
    if (std::abs(ours[i] - peer[i]) <= tolerance * largest) continue;
    throw std::runtime_error(fmt::format(
        "the outputs differ: element {} is {} from primjit and {} from the peer", i, ours[i], peer[i]));
  }
}

}  // namespace

Outcome run_contest(const Request& request, const Measure& measure, const Effort& effort,
                    const Threads& threads) {
  const Contender ours = measure.ours(request);
  const Contender peer = threads.as_peer([&] { return measure.peer(request); });
  if (measure.computes) {
    require_agreement(result_of(ours), threads.as_peer([&] { return result_of(peer); }));
  }

  const double seconds = effort.turn_seconds * (measure.computes ? 1 : creation_share);
  const auto turn = [&](const Contender& contender) {
    if (measure.computes) Threads::settle();
    return median_seconds(contender.work, seconds);
  };
  constexpr double never = std::numeric_limits<double>::infinity();
  Outcome outcome{ours.impl, peer.impl, never, never};
  for (int round = 0; round < effort.rounds; ++round) {
    outcome.ours = std::min(outcome.ours, turn(ours));
    outcome.peer = std::min(outcome.peer, threads.as_peer([&] { return turn(peer); }));
  }
  return outcome;
}

}  // namespace primjit::bench
