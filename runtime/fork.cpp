#include "runtime/fork.hpp"

#include <pthread.h>

namespace primjit::detail {
namespace {

// Guards read and fork writes. Preferring the writer keeps busy threads from starving a fork, but
// would deadlock a thread that read twice, so only the outermost guard locks.
constexpr pthread_rwlock_t open_gate = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
constinit pthread_rwlock_t gate = open_gate;
constinit thread_local int depth = 0;

void before_fork() {
  if (depth > 0) pthread_rwlock_unlock(&gate);
  pthread_rwlock_wrlock(&gate);
}

void resume_guard() {
  if (depth > 0) pthread_rwlock_rdlock(&gate);
}

void after_fork_in_parent() {
  pthread_rwlock_unlock(&gate);
  resume_guard();
}

// The copied gate counts waiters that do not exist here. The unlock is for ThreadSanitizer, which
// does not see the assignment.
void after_fork_in_child() {
  pthread_rwlock_unlock(&gate);
  gate = open_gate;
  resume_guard();
}

// At load time: registering at first use would itself race with a fork.
[[gnu::constructor]] void register_handlers() {
  pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

}  // namespace

ForkGuard::ForkGuard() {
  if (depth++ == 0) pthread_rwlock_rdlock(&gate);
}

ForkGuard::~ForkGuard() {
  if (--depth == 0) pthread_rwlock_unlock(&gate);
}

}  // namespace primjit::detail
