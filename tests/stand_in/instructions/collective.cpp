// Instructions that the lanes named by a member mask execute together. Only bar.warp.sync orders memory.
#include <array>

#include "instructions/lanewise.hpp"
#include "machine/block.hpp"

namespace stand_in {
namespace {

// Runs `action` once every member of every lane's mask has arrived.
Action together(Row members, const Action& action) {
  return [=](Warp& warp, Mask lanes) {
    Mask awaited = 0;
    warp.each(lanes, [&](unsigned lane) {
      require(warp[members][lane] >> lane & 1, "the thread is not in its own mask",
              Status::illegal_instruction);
      awaited |= warp[members][lane];
    });
    if (warp.converge(lanes, awaited)) action(warp, lanes);
  };
}

std::array<Word, warp_size> snapshot(const Warp& warp, Row row) {
  std::array<Word, warp_size> values;
  std::copy_n(warp[row], warp_size, values.begin());
  return values;
}

Action shuffle(Decoder& in) {
  in.expect("sync");
  in.expect("b32");
  const char mode = in.expect_any({"up", "down", "bfly", "idx"})[0];
  const auto targets = in.target_pair(0);
  const Row value = in.source(1, b32), selector = in.source(2, b32), limits = in.source(3, b32);
  const Row members = in.source(4, b32);
  return together(members, [=](Warp& warp, Mask lanes) {
    const auto values = snapshot(warp, value);
    warp.each(lanes, [&](int lane) {
      const int b = warp[selector][lane] & 31, clamp = warp[limits][lane] & 31;
      const int segment = warp[limits][lane] >> 8 & 31, bound = (lane & segment) | (clamp & ~segment);
      int from = mode == 'u'   ? lane - b
                 : mode == 'd' ? lane + b
                 : mode == 'b' ? lane ^ b
                               : (lane & segment) | (b & ~segment);
      const bool inside = mode == 'u' ? from >= bound : from <= bound;
      if (!inside) from = lane;
      warp[targets.first][lane] = (lanes & warp[members][lane]) >> from & 1 ? values[from] : poison;
      warp[targets.second][lane] = inside;
    });
  });
}

Action vote(Decoder& in) {
  in.expect("sync");
  const std::string_view mode = in.expect_any({"ballot", "all", "any", "uni"});
  in.expect(mode == "ballot" ? "b32" : "pred");
  const Row target = in.target(0), members = in.source(2, b32);
  return together(members, [=, predicate = in.predicate(in.operand(1))](Warp& warp, Mask lanes) {
    const Mask in_favour = warp.where(predicate);
    warp.each(lanes, [&](unsigned lane) {
      const Mask voters = lanes & warp[members][lane], ayes = in_favour & voters;
      warp[target][lane] = mode == "ballot" ? ayes
                           : mode == "any"  ? ayes != 0
                                            : ayes == voters || (mode == "uni" && ayes == 0);
    });
  });
}

Action reduce(Decoder& in) {
  in.require_target(80);
  in.expect("sync");
  const std::string_view name = in.expect_any({"add", "min", "max", "and", "or", "xor"});
  const Type type = in.take_type();
  if (type.is_float() || type.bits != 32) in.refuse("unknown type");
  const auto combine = [=](std::int64_t a, std::int64_t b) {
    if (name == "min" || name == "max") return name == "min" ? std::min(a, b) : std::max(a, b);
    return name == "add" ? a + b : name == "and" ? a & b : name == "or" ? a | b : a ^ b;
  };
  const Row target = in.target(0), value = in.source(1, type), members = in.source(2, b32);
  return together(members, [=, extend = type.extender()](Warp& warp, Mask lanes) {
    const auto values = snapshot(warp, value);
    warp.each(lanes, [&](unsigned lane) {
      Word result = extend(values[lane]);
      const Mask others = lanes & warp[members][lane] & ~(Mask{1} << lane);
      warp.each(others, [&](unsigned other) { result = combine(result, extend(values[other])); });
      warp[target][lane] = result;
    });
  });
}

Action elect(Decoder& in) {
  in.require_target(90);
  in.expect("sync");
  const Row members = in.source(1, b32);
  return together(members, [=, targets = in.target_pair(0)](Warp& warp, Mask lanes) {
    warp.each(lanes, [&](unsigned lane) {
      const unsigned leader = std::countr_zero(lanes & warp[members][lane]);
      warp[targets.first][lane] = leader;
      warp[targets.second][lane] = lane == leader;
    });
  });
}

}  // namespace

Action decode_collective(Decoder& in) {
  const std::string_view opcode = in.opcode();
  if (opcode == "shfl") return shuffle(in);
  if (opcode == "vote") return vote(in);
  if (opcode == "redux") return reduce(in);
  if (opcode == "elect") return elect(in);
  if (opcode == "bar" && in.take("warp")) {
    in.expect("sync");
    return together(in.source(0, b32),
                    [](Warp& warp, Mask lanes) { warp.release(lanes | ~warp.alive(), warp.known); });
  }
  if (opcode == "activemask") {
    in.expect("b32");
    return [target = in.target(0)](Warp& warp, Mask lanes) {
      warp.each(lanes, [&](unsigned lane) { warp[target][lane] = lanes; });
    };
  }
  return {};
}

}  // namespace stand_in
