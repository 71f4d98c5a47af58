#include "machine/barriers.hpp"

#include <cstring>

#include "failure.hpp"
#include "machine/block.hpp"

namespace stand_in {
namespace {

constexpr int max_count = (1 << 20) - 1;
// An mbarrier's state is kept apart. Its bytes hold this mark, to show when they are overwritten.
constexpr Word mbarrier_mark = 0x7265'6972'7261'626d;

}  // namespace

void Barriers::reset(Agents agents) {
  barriers_.fill({});
  living_warps_ = agents.warps;
  exited_.assign(agents.count(), 0);
}

void Barriers::arrive(Warp& warp, const Arrival& arrival) {
  require(arrival.id < barriers_.size(), "there are only 16 barriers", Status::illegal_instruction);
  require(arrival.threads % warp_size == 0, "a barrier counts whole warps", Status::illegal_instruction);
  Barrier& barrier = barriers_[arrival.id];
  const auto expected = [&](unsigned threads) { return threads != 0 ? threads : living_warps_ * warp_size; };
  if (barrier.arrived == 0) {
    barrier.threads = arrival.threads;
    barrier.clock.assign(exited_.size(), 0);
  }
  require(expected(barrier.threads) == expected(arrival.threads),
          "warps disagree on the barrier's thread count", Status::illegal_instruction);
  ++barrier.arrived;
  barrier.votes += std::popcount(arrival.votes);
  barrier.voters += std::popcount(warp.alive());
  warp.release(all_lanes, barrier.clock);
  if (arrival.waits) {
    warp.barrier_state = Warp::at_barrier;
    barrier.waiting.push_back(&warp);
  }
  warp.block.note_progress();
  open_if_complete(barrier);
}

void Barriers::leave(Warp& warp) {
  --living_warps_;
  warp.release(all_lanes, exited_);
  for (Barrier& barrier : barriers_) open_if_complete(barrier);
}

void Barriers::open_if_complete(Barrier& barrier) {
  const unsigned expected = barrier.threads != 0 ? barrier.threads / warp_size : living_warps_;
  if (barrier.arrived == 0 || barrier.arrived < expected) return;
  if (barrier.threads == 0) join(barrier.clock, exited_);
  for (Warp* warp : barrier.waiting) {
    join(warp->known, barrier.clock);
    warp->barrier_state = Warp::past_barrier;
    warp->barrier_votes = barrier.votes;
    warp->barrier_voters = barrier.voters;
  }
  barrier.waiting.clear();
  barrier.arrived = barrier.votes = barrier.voters = 0;
}

Mbarrier::Mbarrier(unsigned agent, int count, std::uint32_t first_time, unsigned agents)
    : arrivals(agents),
      completed(agents),
      agent_(agent),
      first_time_(first_time),
      count_(count),
      pending_(count) {}

void Mbarrier::arrive(int count) {
  require(count > 0 && count <= pending_, "more arrivals than the mbarrier's phase expects",
          Status::launch_failed);
  pending_ -= count;
  complete_if_ready();
}

void Mbarrier::add_bytes(int bytes) {
  require(std::abs(std::int64_t{bytes_} + bytes) <= max_count, "the mbarrier's byte count is out of range",
          Status::launch_failed);
  bytes_ += bytes;
  complete_if_ready();
}

void Mbarrier::complete_if_ready() {
  if (pending_ != 0 || bytes_ != 0) return;
  arrivals[agent_] = first_time_ + phase_++;
  completed = arrivals;
  pending_ = count_;
}

std::string Mbarrier::describe() const {
  return fmt::format("phase {} lacks {} of {} arrivals and {} bytes", phase_, pending_, count_, bytes_);
}

void Mbarriers::initialize(Warp& warp, unsigned lane, Word address, Word count) {
  require(count >= 1 && count <= max_count, "the mbarrier's count is out of range", Status::launch_failed);
  warp.block.shared.write(warp.access(lane), address, &mbarrier_mark, sizeof mbarrier_mark);
  const Agents agents = warp.block.agents;
  const auto old = barriers_.find(address);
  // An mbarrier that is initialized again keeps its agent, whose time must not run backwards.
  const Stamp last = old != barriers_.end() ? old->second.stamp(0) : Stamp{agents.mbarrier(barriers_.size())};
  require(last.agent < agents.count(), "the stand-in allows 128 mbarriers in a block", Status::launch_failed);
  barriers_.insert_or_assign(address, Mbarrier(last.agent, count, last.time + 1, agents.count()));
}

Mbarrier& Mbarriers::at(Warp& warp, unsigned lane, Word address) {
  const std::uint8_t* bytes = warp.block.shared.read(warp.access(lane), address, sizeof mbarrier_mark);
  const auto found = barriers_.find(address);
  if (found == barriers_.end() || std::memcmp(bytes, &mbarrier_mark, sizeof mbarrier_mark) != 0) {
    fail(Status::launch_failed, "the mbarrier at shared offset {} is not initialized, or was overwritten",
         address - shared_base);
  }
  return found->second;
}

std::string Mbarriers::describe() const {
  std::string text;
  for (const auto& [address, barrier] : barriers_) {
    text += fmt::format("\n  mbarrier at shared offset {}: {}", address - shared_base, barrier.describe());
  }
  return text;
}

}  // namespace stand_in
