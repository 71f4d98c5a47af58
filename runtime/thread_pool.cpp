#include "runtime/thread_pool.hpp"

#include <immintrin.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <primjit/settings.hpp>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdint>

#include "runtime/arithmetic.hpp"

namespace primjit::detail {
namespace {

// Long enough to bridge the gap between a network's layers, short enough to leave an idle core soon.
constexpr std::chrono::microseconds spin_time{300};

// Spins until `done()` or until spin_time has passed.
template <class Done> bool spin_until(const Done& done) {
  if (done()) return true;
  const auto deadline = std::chrono::steady_clock::now() + spin_time;
  do {
    for (int i = 0; i < 64; ++i) {
      _mm_pause();
      if (done()) return true;
    }
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

// A thread and its mailbox. The caller moves the state to `offered`, and whichever of the two moves
// it away from there decides whether the job runs.
class alignas(cache_line) Worker {
 public:
  bool start(int index) {
    index_ = index;
    state_ = idle;
    // The host's signals belong on the host's threads; the new thread inherits this mask.
    sigset_t asynchronous;
    sigset_t callers;
    sigfillset(&asynchronous);
    for (const int fault : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGPROF}) sigdelset(&asynchronous, fault);
    pthread_sigmask(SIG_SETMASK, &asynchronous, &callers);
    pthread_t thread{};
    const auto entry = [](void* self) -> void* { static_cast<Worker*>(self)->serve(); };
    const bool started = pthread_create(&thread, nullptr, entry, this) == 0;
    pthread_sigmask(SIG_SETMASK, &callers, nullptr);
    if (started) pthread_detach(thread);
    return started;
  }

  void offer(Executor::Job job, void* context) {
    job_ = job;
    context_ = context;
    callers_cpu_.store(sched_getcpu(), std::memory_order_relaxed);
    if (state_.exchange(offered) == asleep) futex(FUTEX_WAKE_PRIVATE, 1);
  }

  void withdraw_or_wait() {
    if (move(offered, idle)) return;
    while (!spin_until([this] { return state_.load(std::memory_order_acquire) != running; })) sched_yield();
  }

 private:
  enum State : std::uint32_t { idle, offered, running, asleep };

  bool move(State from, State to) { return state_.compare_exchange_strong(from, to); }
  void futex(int operation, std::uint32_t value) { syscall(SYS_futex, &state_, operation, value, nullptr); }

  // The scheduler likes to wake a thread on its waker's CPU, and may leave the two taking turns
  // there for a long time. Forbidding that CPU for a moment moves this thread without pinning it.
  void leave_callers_cpu() const {
    const int cpu = callers_cpu_.load(std::memory_order_relaxed);
    cpu_set_t allowed;
    if (cpu < 0 || cpu != sched_getcpu() || sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
    cpu_set_t others = allowed;
    CPU_CLR(cpu, &others);
    if (sched_setaffinity(0, sizeof others, &others) == 0) sched_setaffinity(0, sizeof allowed, &allowed);
  }

  [[noreturn]] void serve() {
    pthread_setname_np(pthread_self(), "primjit");
    for (;;) {
      while (spin_until([this] { return state_.load(std::memory_order_relaxed) == offered; })) {
        leave_callers_cpu();
        if (!move(offered, running)) continue;
        job_(context_, index_);
        state_.store(idle, std::memory_order_release);
      }
      if (move(idle, asleep)) {
        while (state_.load() == asleep) futex(FUTEX_WAIT_PRIVATE, asleep);
      }
    }
  }

  std::atomic<State> state_ = idle;
  std::atomic<int> callers_cpu_ = 0;
  int index_ = 0;
  Executor::Job job_ = nullptr;
  void* context_ = nullptr;
};

// Never destroyed and never joined: the threads only ever wait on their own mailboxes.
struct Pool {
  std::atomic<bool> busy = false;
  int started = 0;
  std::array<Worker, max_threads - 1> workers;
};
constinit Pool pool;

// A child has none of the threads, nor the caller that the pool may have been serving.
[[maybe_unused]] const int fork_handler = pthread_atfork(nullptr, nullptr, [] {
  pool.started = 0;
  pool.busy = false;
});

}  // namespace

void run_with_pool(int count, Executor::Job job, void* context) {
  if (pool.busy.exchange(true, std::memory_order_acquire)) {
    job(context, 0);
    return;
  }
  // A thread that cannot be started costs only speed.
  while (pool.started < count - 1 && pool.workers[pool.started].start(pool.started + 1)) ++pool.started;
  const int helpers = std::min(count - 1, pool.started);
  for (int i = 0; i < helpers; ++i) pool.workers[i].offer(job, context);
  job(context, 0);
  for (int i = 0; i < helpers; ++i) pool.workers[i].withdraw_or_wait();
  pool.busy.store(false, std::memory_order_release);
}

}  // namespace primjit::detail
