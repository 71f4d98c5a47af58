// cp.async. A copy reads its source at once, and lands as late as it may.
#include <cstring>

#include "instructions/locations.hpp"

namespace stand_in {
namespace {

// Lands the oldest `count` copies, as writes with this agent and time.
void land(Block& block, CopyQueue& queue, std::size_t count, Stamp stamp) {
  for (std::size_t i = 0; i < count; ++i) {
    const CopyQueue::Copy& copy = queue.copies[i];
    stamp.line = copy.line;
    block.shared.end_copy(stamp, copy.address, copy.data.data(), copy.bytes);
  }
  queue.copies.erase(queue.copies.begin(), queue.copies.begin() + count);
  queue.landed += count;
}

Action start(Decoder& in) {
  const bool only_16 = in.expect_any({"ca", "cg"}) == "cg";
  in.expect_any({"shared", "shared::cta"});
  in.expect("global");
  in.take_any({"L2::64B", "L2::128B", "L2::256B"});
  const bool hinted = in.take("L2::cache_hint");
  if (hinted) in.source(in.operand_count() - 1, b64);
  const Address to = in.address(0, Space::shared), from = in.address(1, Space::global);
  const std::uint32_t bytes = in.literal(2);
  if (bytes != 16 && (only_16 || (bytes != 4 && bytes != 8))) in.refuse("unknown size");
  // The fourth operand is how many bytes to read, or a predicate that says to read none.
  const bool limited = in.operand_count() - hinted > 3, ignorable = limited && in.is_predicate(in.operand(3));
  const Predicate limit =
      ignorable ? in.predicate(in.operand(3)) : Predicate{limited ? in.source(3, b32) : in.constant(bytes)};

  return [=](Warp& warp, Mask lanes) {
    warp.each(lanes, [&](unsigned lane) {
      std::uint32_t taken = warp[limit.row][lane];
      if (ignorable) taken = (taken & 1) != limit.negated ? 0 : bytes;
      require(taken <= bytes, "the source size exceeds the size of the copy", Status::launch_failed);
      CopyQueue& queue = warp.copies[lane];
      const std::uint32_t target = shared_address(warp, lane, to);
      CopyQueue::Copy copy = {{}, target, bytes, queue.open_group, warp.line()};
      if (taken != 0) {
        const Word source = locate(warp, lane, from).address;
        check_alignment(source, bytes);
        std::memcpy(copy.data.data(), warp.block.global(source, taken), taken);
      }
      warp.block.shared.begin_copy(warp.access(lane), target, bytes);
      queue.copies.push_back(copy);
    });
  };
}

Action wait(bool commits, Word allowed_groups) {
  return [=](Warp& warp, Mask lanes) {
    warp.each(lanes, [&](unsigned lane) {
      CopyQueue& queue = warp.copies[lane];
      queue.open_group += commits;
      const auto due = std::ranges::count_if(
          queue.copies, [&](const auto& copy) { return copy.group + allowed_groups < queue.open_group; });
      land(warp.block, queue, due, warp.access(lane));
      queue.last_wait = warp.time;
      std::uint32_t& known = warp.known[queue.last_delivery.agent];
      known = std::max(known, queue.last_delivery.time);
    });
  };
}

Action arrive_when_landed(Decoder& in) {
  in.expect("arrive");
  in.expect("b64");
  return [counted = in.take("noinc"), address = in.address(0, in.take_space())](Warp& warp, Mask lanes) {
    struct Promise {
      unsigned lane;
      Mbarrier* barrier;
      std::size_t issued;
    };
    std::vector<Promise> promises;
    warp.each(lanes, [&](unsigned lane) {
      Mbarrier& barrier = warp.block.mbarriers.at(warp, lane, shared_address(warp, lane, address));
      if (!counted) barrier.expect_arrivals(1);
      promises.push_back({lane, &barrier, warp.copies[lane].landed + warp.copies[lane].copies.size()});
    });
    warp.block.in_flight.emplace_back([&warp, promises] {
      for (const auto& [lane, barrier, issued] : promises) {
        CopyQueue& queue = warp.copies[lane];
        queue.last_delivery = barrier->stamp(0);
        land(warp.block, queue, issued - std::min(issued, queue.landed), queue.last_delivery);
        // Copies that the thread waited for have landed as its own writes.
        std::uint32_t& released = barrier->arrivals[warp.thread(lane)];
        released = std::max(released, queue.last_wait);
        barrier->arrive(1);
      }
    });
  };
}

}  // namespace

Action decode_async_copy(Decoder& in) {
  if (in.opcode() != "cp") return {};
  in.expect("async");
  in.require_target(80);
  if (in.take("mbarrier")) return arrive_when_landed(in);
  if (in.take("wait_all")) return wait(true, 0);
  if (in.take("wait_group")) return wait(false, in.literal(0));
  if (!in.take("commit_group")) return start(in);
  return [](Warp& warp, Mask lanes) {
    warp.each(lanes, [&](unsigned lane) { ++warp.copies[lane].open_group; });
  };
}

}  // namespace stand_in
