// The emitter's moves between lanes.

#include <algorithm>
#include <ranges>
#include <utility>

#include "jit/x64/emitter.hpp"

namespace primjit::detail::x64 {

void Emitter::transpose4(std::array<Vector, 4>& vectors, Vector& extra) {
  auto& [a, b, c, d] = vectors;
  vunpcklps(extra, a, b);
  vunpckhps(b, a, b);
  vunpcklps(a, c, d);
  vunpckhps(d, c, d);
  vunpckhpd(c, extra, a);
  vunpcklpd(a, extra, a);
  vunpcklpd(extra, b, d);
  vunpckhpd(d, b, d);
  const Vector freed = std::exchange(b, c);
  c = std::exchange(extra, freed);
}

void Emitter::blend(const Vector& to, const Vector& from, std::uint32_t which) {
  if (!wide()) return vblendps(to, to, from, static_cast<std::uint8_t>(which));
  kmovw(k1, pooled(which));
  vmovaps(to | k1, from);
}

// Taking every other element, and the reverse, need no permutation of single lanes, which is slow.
bool Emitter::pick_from_two(const Vector& to, const Vector& a, const Vector& b, std::span<const int> picks) {
  const auto follows = [&](const auto& offset) {
    return std::ranges::equal(picks, std::views::iota(0, static_cast<int>(picks.size())), {}, {},
                              [&](int lane) { return picks[0] + offset(lane); });
  };
  const Xbyak::Ymm whole(to.getIdx());
  if (picks[0] < 2 && follows([](int lane) { return 2 * lane; })) {
    vshufps(to, a, b, picks[0] == 0 ? 0x88 : 0xdd);
    vpermpd(whole, whole, 0xd8);
    return true;
  }
  if ((picks[0] != 0 && picks[0] != 4) || !follows([](int lane) { return lane % 2 * 8 + lane / 2; }))
    return false;
  vunpcklps(to, a, b);
  vunpckhps(spare(), a, b);
  vperm2f128(whole, whole, spare(), picks[0] == 0 ? 0x20 : 0x31);
  return true;
}

// AVX-512 permutes two vectors at once, into the register that held the positions.
void Emitter::pick(const Vector& to, std::span<const Vector> vectors, std::span<const int> picks,
                   const Vector& extra) {
  if (!wide() && vectors.size() == 2 && pick_from_two(to, vectors[0], vectors[1], picks)) return;
  const std::size_t at_once = wide() ? 2 : 1;
  Pattern positions{};
  std::array<std::uint32_t, 4> lanes_from{};
  for (std::size_t lane = 0; lane < picks.size(); ++lane) {
    positions[lane] = picks[lane] % (at_once * lanes());
    lanes_from[picks[lane] / (at_once * lanes())] |= 1U << lane;
  }
  if (!wide()) vmovups(extra, pooled(positions));
  bool first = true;
  for (std::size_t i = 0; i < vectors.size(); i += at_once) {
    if (lanes_from[i / at_once] == 0) continue;
    const Vector& target = first ? to : spare();
    if (wide()) {
      vmovups(target, pooled(positions));
      vpermi2ps(target, vectors[i], vectors[std::min(i + 1, vectors.size() - 1)]);
    } else {
      vpermps(Xbyak::Ymm(target.getIdx()), Xbyak::Ymm(extra.getIdx()), vectors[i]);
    }
    if (!std::exchange(first, false)) blend(to, target, lanes_from[i / at_once]);
  }
}

void Emitter::join_lanes(Op op, std::span<const Vector> vectors, const Vector& extra) {
  const auto join = [&](const Vector& to) { compute({.op = op}, to, {Source{&extra}, Source{&to}}); };
  const Vector& total = vectors[0];
  const std::size_t last = vectors.size() - 1;
  for (std::size_t i = 0; i <= last; i += 2) {
    const Vector& partner = vectors[std::min(i + 1, last)];
    vunpcklps(extra, vectors[i], partner);
    vunpckhps(vectors[i], vectors[i], partner);
    join(vectors[i]);
  }
  const Vector& upper_pair = vectors[last >= 2 ? 2 : 0];
  vunpcklpd(extra, total, upper_pair);
  vunpckhpd(total, total, upper_pair);
  join(total);
  if (wide()) {
    vextractf32x8(Xbyak::Ymm(extra.getIdx()), Xbyak::Zmm(total.getIdx()), 1);
    join(total);
  }
  extract_part(Xbyak::Xmm(extra.getIdx()), total, 1);
  join(total);
}

}  // namespace primjit::detail::x64
