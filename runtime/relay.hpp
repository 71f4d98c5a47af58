#pragma once

#include <immintrin.h>
#include <sched.h>

#include <atomic>
#include <cstdint>
#include <span>

#include "runtime/arithmetic.hpp"

namespace primjit::detail {

// Takes a team of threads through phases, each of the same tasks and none before the last has ended. Unlike a
// barrier it never waits for a member that holds no task: the others take those of one that is late or
// absent.
class Relay {
 public:
  // A team has one for each member, and one more. It must be cleared before the first member starts.
  struct alignas(cache_line) Counter {
    std::int64_t value;
  };

  // Each member has its own, on the team's counters.
  Relay(std::span<Counter> counters, int member, std::int64_t tasks)
      : counters_(counters),
        members_(static_cast<int>(counters.size()) - 1),
        member_(member),
        tasks_(tasks) {}

  // Returns when every task of the next phase has run. A member's own go last to first if `reversed`.
  template <class Body> void run_phase(bool reversed, const Body& body) {
    if (members_ == 1) {
      for (std::int64_t i = 0; i < tasks_; ++i) body(reversed ? tasks_ - 1 - i : i);
      return;
    }
    take(member_, reversed, body);
    // Looking at the others' counters would take those from their caches.
    if (!ends_within(others_were_late_ ? 0 : patience)) {
      others_were_late_ = false;
      for (int i = 1; i < members_; ++i) others_were_late_ |= take((member_ + i) % members_, reversed, body);
      while (!ends_within(100 * patience)) sched_yield();
    }
    ++phase_;
  }

 private:
  static constexpr int patience = 32;  // In pauses.

  std::atomic_ref<std::int64_t> counter(int i) const { return std::atomic_ref(counters_[i].value); }

  template <class Body> bool take(int owner, bool reversed, const Body& body) {
    const std::int64_t first = tasks_ * owner / members_;
    const std::int64_t count = tasks_ * (owner + 1) / members_ - first;
    std::int64_t taken = 0;
    std::int64_t ticket = counter(owner).load(std::memory_order_relaxed);
    while (ticket < (phase_ + 1) * count) {
      if (!counter(owner).compare_exchange_weak(ticket, ticket + 1, std::memory_order_relaxed)) continue;
      const std::int64_t i = ticket++ - phase_ * count;
      body(first + (reversed ? count - 1 - i : i));
      ++taken;
    }
    if (taken > 0) counter(members_).fetch_add(taken, std::memory_order_release);
    return taken > 0;
  }

  bool ends_within(int pauses) const {
    while (counter(members_).load(std::memory_order_acquire) < (phase_ + 1) * tasks_) {
      if (pauses-- == 0) return false;
      _mm_pause();
    }
    return true;
  }

  std::span<Counter> counters_;
  int members_;
  int member_;
  std::int64_t tasks_;
  std::int64_t phase_ = 0;
  bool others_were_late_ = false;
};

}  // namespace primjit::detail
