// Instructions whose lanes are independent.
#pragma once

#include <bit>
#include <cstring>

#include "instructions/decoder.hpp"
#include "machine/warp.hpp"

namespace stand_in {

// Computes all 32 lanes, which vectorizes, and keeps the active ones: `function` must accept any bits.
template <class Function, class... Sources>
[[gnu::always_inline]] inline void compute(Word* target, Mask lanes, const Function& function,
                                           const Sources*... sources) {
  Word results[warp_size];
  for (unsigned lane = 0; lane < warp_size; ++lane) results[lane] = function(sources[lane]...);
  if (lanes == all_lanes) {
    std::memcpy(target, results, sizeof results);
    return;
  }
  for (; lanes != 0; lanes &= lanes - 1) target[std::countr_zero(lanes)] = results[std::countr_zero(lanes)];
}

template <class Function, class... Rows> Action lanewise(Row target, Function function, Rows... sources) {
  return [=](Warp& warp, Mask lanes) { compute(warp[target], lanes, function, warp[sources]...); };
}

template <class Function> Action unary(Decoder& in, Type type, Function function) {
  return lanewise(in.target(0), function, in.source(1, type));
}

template <class Function> Action binary(Decoder& in, Type type, Function function) {
  return lanewise(in.target(0), function, in.source(1, type), in.source(2, type));
}

template <class Function> Action ternary(Decoder& in, Type type, Function function) {
  return lanewise(in.target(0), function, in.source(1, type), in.source(2, type), in.source(3, type));
}

inline Action no_effect() {
  return [](Warp&, Mask) {};
}

}  // namespace stand_in
