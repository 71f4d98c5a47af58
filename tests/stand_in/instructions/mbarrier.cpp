// The mbarrier instructions. An arrival's token is the number of its phase.
#include "instructions/locations.hpp"

namespace stand_in {
namespace {

Mbarrier& barrier_at(Warp& warp, unsigned lane, const Address& address) {
  return warp.block.mbarriers.at(warp, lane, shared_address(warp, lane, address));
}

Action initialize(Decoder& in, Space space) {
  return [address = in.address(0, space), count = in.source(1, b32)](Warp& warp, Mask lanes) {
    warp.each(lanes, [&](unsigned lane) {
      warp.block.mbarriers.initialize(warp, lane, shared_address(warp, lane, address),
                                      warp[count][lane] & b32.mask());
    });
  };
}

Action invalidate(Decoder& in, Space space) {
  return [address = in.address(0, space)](Warp& warp, Mask lanes) {
    warp.each(lanes, [&](unsigned lane) {
      barrier_at(warp, lane, address);
      warp.block.shared.write(warp.access(lane), shared_address(warp, lane, address), &poison, sizeof poison);
    });
  };
}

Action arrive(Decoder& in, Space space) {
  in.take("release");
  in.take_any({"cta", "cluster"});
  const bool expects = in.take("expect_tx"), has_operand = expects || in.operand_count() > 2;
  if (has_operand) in.require_target(90);
  const Row operand = has_operand ? in.source(2, b32) : in.constant(1);
  return [=, token = in.target(0), address = in.address(1, space)](Warp& warp, Mask lanes) {
    warp.each(lanes, [&](unsigned lane) {
      Mbarrier& barrier = barrier_at(warp, lane, address);
      const int amount = warp[operand][lane];
      warp[token][lane] = barrier.phase();
      if (expects) barrier.add_bytes(amount);
      warp.release(Mask{1} << lane, barrier.arrivals);
      barrier.arrive(expects ? 1 : amount);
    });
    warp.block.note_progress();
  };
}

Action expect_bytes(Decoder& in, Space space) {
  in.require_target(90);
  in.take("relaxed");
  in.take_any({"cta", "cluster"});
  return [address = in.address(0, space), bytes = in.source(1, b32)](Warp& warp, Mask lanes) {
    warp.each(lanes, [&](unsigned lane) { barrier_at(warp, lane, address).add_bytes(warp[bytes][lane]); });
    warp.block.note_progress();
  };
}

// Lanes that find the phase incomplete are told so, and give way to the rest of the block.
Action test(Decoder& in, Space space, bool may_suspend) {
  if (may_suspend) in.require_target(90);
  if (may_suspend && in.operand_count() > 3) in.source(3, b32);
  in.take("acquire");
  in.take_any({"cta", "cluster"});
  const bool by_parity = in.take("parity");
  return [=, done = in.target(0), address = in.address(1, space), phase = in.source(2, b32)](Warp& warp,
                                                                                             Mask lanes) {
    Mask waiting = 0;
    const Mbarrier* acquired = nullptr;
    warp.each(lanes, [&](unsigned lane) {
      const Mbarrier& barrier = barrier_at(warp, lane, address);
      const std::uint32_t awaited = warp[phase][lane];
      require(!by_parity || awaited <= 1, "the parity is neither 0 nor 1", Status::launch_failed);
      const bool complete = ((barrier.phase() ^ awaited) & 1) != 0;
      warp[done][lane] = complete;
      if (!complete) waiting |= Mask{1} << lane;
      if (complete && std::exchange(acquired, &barrier) != &barrier) join(warp.known, barrier.completed);
    });
    if (waiting != 0) warp.continue_later(waiting);
  };
}

}  // namespace

Action decode_mbarrier(Decoder& in) {
  if (in.opcode() != "mbarrier") return {};
  in.require_target(80);
  in.expect("b64");
  const Space space = in.take_space();
  const std::string_view name =
      in.expect_any({"init", "inval", "arrive", "expect_tx", "try_wait", "test_wait"});
  if (name == "init") return initialize(in, space);
  if (name == "inval") return invalidate(in, space);
  if (name == "arrive") return arrive(in, space);
  if (name == "expect_tx") return expect_bytes(in, space);
  return test(in, space, name == "try_wait");
}

}  // namespace stand_in
