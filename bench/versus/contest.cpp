#include "bench/versus/contest.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <span>
#include <stdexcept>
#include <vector>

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

/// A host may put two virtual CPUs on one core for a second or so. A best turn that stands alone may
/// be the only one that escaped, and the other library may have had none.
bool best_is_repeated(const std::vector<double>& turns) {
  const double best = std::ranges::min(turns);
  return std::ranges::count_if(turns, [&](double seconds) { return seconds <= 1.1 * best; }) > 1;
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
  std::vector<double> our_turns;
  std::vector<double> peer_turns;
  for (int round = 0; round < 3 * effort.rounds; ++round) {
    if (round >= effort.rounds && best_is_repeated(our_turns) && best_is_repeated(peer_turns)) break;
    our_turns.push_back(turn(ours));
    peer_turns.push_back(threads.as_peer([&] { return turn(peer); }));
  }
  return {ours.impl, peer.impl, std::ranges::min(our_turns), std::ranges::min(peer_turns)};
}

}  // namespace primjit::bench
