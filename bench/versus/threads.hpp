#pragma once

#include <sched.h>

namespace primjit::bench {

/// Sets OMP_PROC_BIND=true unless it has a value, and starts the program again: OpenMP reads it when
/// it is loaded.
void restart_with_bound_threads(char** argv);

/// The threads of both libraries. OpenMP pins the main thread when it is loaded, and any thread that
/// this one starts would inherit its single CPU. So it is pinned only during the peer's turns.
class Threads {
 public:
  /// Gives the calling thread back all the CPUs that the process started with.
  Threads();

  static void set_count(int count);

  /// Returns turn(), run with the affinity that OpenMP chose.
  template <class Turn> auto as_peer(const Turn& turn) const {
    const Pinned pinned(*this);
    return turn();
  }

  /// Sleeps until the pool that ran last has stopped spinning.
  static void settle();

 private:
  class Pinned {
   public:
    explicit Pinned(const Threads& threads);
    Pinned(const Pinned&) = delete;
    Pinned& operator=(const Pinned&) = delete;
    ~Pinned();

   private:
    const Threads& threads_;
  };

  cpu_set_t peer_{};
  cpu_set_t all_{};
};

}  // namespace primjit::bench
