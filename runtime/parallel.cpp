#include "runtime/parallel.hpp"

#include <algorithm>
#include <array>
#include <atomic>

#include "runtime/arithmetic.hpp"
#include "runtime/float_mode.hpp"
#include "runtime/thread_pool.hpp"

namespace primjit::detail {
namespace {

// A stretch of tickets. Its owner takes them from the front and others from the back, so that the
// tasks which change hands are the same few each time.
class alignas(cache_line) Stretch {
 public:
  static constexpr int64_t none = -1;

  void assign(int64_t begin, int64_t end) {
    std::atomic_ref(ends_).store(begin | end << 32, std::memory_order_relaxed);
  }

  int64_t take(bool front) {
    const std::atomic_ref ends(ends_);
    int64_t seen = ends.load(std::memory_order_relaxed);
    for (;;) {
      const int64_t begin = seen & 0xffffffff;
      const int64_t end = seen >> 32;
      if (begin >= end) return none;
      const int64_t left = front ? seen + 1 : seen - (int64_t{1} << 32);
      if (ends.compare_exchange_weak(seen, left, std::memory_order_relaxed)) return front ? begin : end - 1;
    }
  }

 private:
  int64_t ends_;  // Not a std::atomic, whose constructor would touch every stretch's cache line.
};

struct Work {
  static constexpr int max_stretches = 128;  // Further workers share these.
  static constexpr int64_t max_tickets = 1 << 30;

  TaskFunction function;
  const void* context;
  int64_t tasks;
  int64_t tasks_per_ticket;
  int stretch_count;
  std::array<Stretch, max_stretches> stretches;
};

void take_tasks(void* shared, int worker) {
  Work& work = *static_cast<Work*>(shared);
  const DefaultFloatMode mode;
  for (int i = 0; i < work.stretch_count; ++i) {
    Stretch& stretch = work.stretches[(worker + i) % work.stretch_count];
    for (int64_t ticket = stretch.take(i == 0); ticket != Stretch::none; ticket = stretch.take(i == 0)) {
      const int64_t first = ticket * work.tasks_per_ticket;
      const int64_t last = std::min(first + work.tasks_per_ticket, work.tasks);
      for (int64_t task = first; task < last; ++task) work.function(work.context, task, worker);
    }
  }
}

}  // namespace

void share_tasks(Executor* executor, int threads, int64_t tasks, TaskFunction function, const void* context) {
  if (executor != nullptr) threads = std::clamp(executor->num_threads(), 1, threads);
  threads = static_cast<int>(std::min<int64_t>(threads, tasks));

  Work work;
  work.function = function;
  work.context = context;
  work.tasks = tasks;
  work.tasks_per_ticket = ceil_div(tasks, Work::max_tickets);
  work.stretch_count = std::min(threads, Work::max_stretches);
  const int64_t tickets = ceil_div(tasks, work.tasks_per_ticket);
  for (int i = 0; i < work.stretch_count; ++i) {
    work.stretches[i].assign(ceil_div(tickets * i, work.stretch_count),
                             ceil_div(tickets * (i + 1), work.stretch_count));
  }

  if (threads == 1) {
    take_tasks(&work, 0);
  } else if (executor != nullptr) {
    executor->parallel_for(threads, take_tasks, &work);
  } else {
    run_with_pool(threads, take_tasks, &work);
  }
}

}  // namespace primjit::detail
