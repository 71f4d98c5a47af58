// Branches, the barriers of a block, and fences.
#include "instructions/lanewise.hpp"
#include "machine/block.hpp"

namespace stand_in {
namespace {

Action indexed_branch(Decoder& in) {
  in.expect("idx");
  in.take("uni");
  std::vector<unsigned> targets;
  for (const Operand& name : in.branch_targets(in.operand(1))) targets.push_back(in.label(name));
  return [targets, row = in.source(0, b32)](Warp& warp, Mask lanes) {
    warp.each(lanes, [&](unsigned lane) {
      const std::uint32_t index = warp[row][lane];
      require(index < targets.size(), "the index is beyond the list of targets", Status::launch_failed);
      warp.branch(Mask{1} << lane, targets[index]);
    });
  };
}

Action barrier(Decoder& in) {
  in.take("cta");
  if (in.opcode() == "barrier") in.take("aligned");
  const std::string_view kind = in.expect_any({"sync", "arrive", "red"});
  const bool reduces = kind == "red", waits = kind != "arrive";
  const std::string_view reduction = reduces ? in.expect_any({"popc", "and", "or"}) : "";
  if (reduces) in.take_type();
  const Row result = reduces ? in.target(0) : 0, id = in.source(reduces, b32);
  const bool counted = in.operand_count() > (reduces ? 3 : 1) || !waits;
  const Row threads = counted ? in.source(reduces + 1, b32) : in.constant(0);
  const Predicate vote = reduces ? in.predicate(in.operand(in.operand_count() - 1)) : Predicate{};

  return [=](Warp& warp, Mask lanes) {
    if (!warp.converge(lanes)) return;
    if (warp.barrier_state == Warp::running) {
      warp.block.barriers.arrive(warp, {static_cast<unsigned>(warp.uniform(id, lanes, b32)),
                                        static_cast<unsigned>(warp.uniform(threads, lanes, b32)), waits,
                                        reduces ? warp.where(vote) & lanes : 0});
    }
    if (warp.barrier_state == Warp::at_barrier) return warp.retry_later(lanes);
    warp.barrier_state = Warp::running;
    if (!reduces) return;
    const unsigned votes = warp.barrier_votes;
    const Word value = reduction == "popc" ? votes
                       : reduction == "or" ? votes != 0
                                           : votes == warp.barrier_voters;
    warp.each(lanes, [&](unsigned lane) { warp[result][lane] = value; });
  };
}

Action fence(Decoder& in) {
  if (in.take("proxy")) {
    in.expect("async");
    in.require_target(90);
    if (in.take("global")) return no_effect();
    in.take_any({"shared::cta", "shared::cluster"});
    return [](Warp& warp, Mask lanes) { warp.release(lanes, warp.block.shared.fenced); };
  }
  if (in.take("mbarrier_init")) {
    in.require_target(90);
    in.expect("release");
    in.expect("cluster");
    return no_effect();
  }
  in.take_any({"sc", "acq_rel"});
  in.expect_any({"cta", "gpu", "gl", "sys"});
  return no_effect();
}

// A warp that asks for more registers waits until others have given enough back.
Action set_register_count(Decoder& in) {
  in.require_target(90, 'a');
  const bool grows = in.expect_any({"inc", "dec"}) == "inc";
  for (const std::string_view modifier : {"sync", "aligned", "u32"}) in.expect(modifier);
  const int count = in.literal(0);
  if (count < 24 || count > 256 || count % 8 != 0) in.refuse("needs a multiple of 8 from 24 to 256");
  return [=](Warp& warp, Mask lanes) {
    if (!warp.converge_whole(lanes) || warp.hardware_registers == 0) return;
    const int more = count - static_cast<int>(warp.hardware_registers);
    if (grows ? more < 0 : more > 0) {
      fail(Status::illegal_instruction, "the warp has {} registers", warp.hardware_registers);
    }
    if (more > warp.block.spare_registers) return warp.retry_later(lanes);
    warp.block.spare_registers -= more;
    warp.hardware_registers = count;
    warp.block.note_progress();
  };
}

}  // namespace

Action decode_control(Decoder& in) {
  const std::string_view opcode = in.opcode();
  if (opcode == "bra") {
    in.take("uni");
    return [target = in.label(in.operand(0))](Warp& warp, Mask lanes) { warp.branch(lanes, target); };
  }
  if (opcode == "brx") return indexed_branch(in);
  if (opcode == "ret" || opcode == "exit") return [](Warp& warp, Mask lanes) { warp.exit(lanes); };
  if (opcode == "trap") return [](Warp&, Mask) { fail(Status::launch_failed, "the kernel traps"); };
  if ((opcode == "bar" && !in.has("warp")) || opcode == "barrier") return barrier(in);
  if (opcode == "fence" || opcode == "membar") return fence(in);
  if (opcode == "setmaxnreg") return set_register_count(in);
  if (opcode == "nanosleep") {
    in.source(0, in.take_type());
    return no_effect();
  }
  return {};
}

}  // namespace stand_in
