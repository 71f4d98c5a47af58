#include "bindings/host_threads.hpp"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <memory>
#include <primjit/settings.hpp>

namespace primjit::bindings {
namespace {

template <class Function> Function* loaded(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_DEFAULT, name));
}

// Through GNU's entry point, which the runtimes of LLVM and Intel have too.
class OpenMp : public Executor {
 public:
  using Parallel = void(void (*body)(void*), void* context, unsigned threads, unsigned flags);

  explicit OpenMp(Parallel* parallel) : parallel_(parallel) {}

  int team_limit() const { return std::clamp(max_threads_(), 1, max_threads); }
  int num_threads() const override { return in_parallel_() != 0 ? 1 : team_limit(); }

  // Always with the whole team: GNU's runtime ends the threads that a smaller one leaves out.
  void parallel_for(int count, Job job, void* context) override {
    Region region{*this, count, job, context};
    parallel_(run, &region, 0, 0);
  }

 private:
  struct Region {
    const OpenMp& runtime;
    int count;
    Job job;
    void* context;
  };

  static void run(void* shared) {
    const auto& [runtime, count, job, context] = *static_cast<const Region*>(shared);
    for (int i = runtime.thread_number_(); i < count; i += runtime.team_size_()) job(context, i);
  }

  Parallel* parallel_;
  int (*max_threads_)() = loaded<int()>("omp_get_max_threads");
  int (*in_parallel_)() = loaded<int()>("omp_in_parallel");
  int (*thread_number_)() = loaded<int()>("omp_get_thread_num");
  int (*team_size_)() = loaded<int()>("omp_get_num_threads");
};

// Neither stream is ever destroyed, since a host may execute while it exits.
const Stream* const on_pool = new Stream(Engine::cpu());
std::atomic<const Stream*> current = on_pool;
std::atomic<bool> is_child = false;

// Registered when the library loads, as a host may fork before its first call.
[[maybe_unused]] const int fork_handler = pthread_atfork(nullptr, nullptr, [] {
  is_child = true;
  current = on_pool;
});

// It grows with each library that the process loads.
unsigned long long load_count() {
  unsigned long long count = 0;
  const auto read_first = [](dl_phdr_info* info, std::size_t /*size*/, void* result) {
    *static_cast<unsigned long long*>(result) = info->dlpi_adds;
    return 1;
  };
  dl_iterate_phdr(read_first, &count);
  return count;
}

// A search that fails allocates, so it is repeated only when it may end otherwise.
OpenMp::Parallel* find_runtime() {
  static constinit std::atomic<unsigned long long> failed_at = 0;
  const unsigned long long count = load_count();
  auto* parallel = failed_at == count ? nullptr : loaded<OpenMp::Parallel>("GOMP_parallel");
  if (parallel == nullptr) failed_at = count;
  return parallel;
}

}  // namespace

int host_threads() {
  const Stream* stream = current;
  if (stream == on_pool) {
    auto* parallel = is_child ? nullptr : find_runtime();
    if (parallel == nullptr) return 0;
    auto on_host = std::make_unique<const Stream>(Engine::cpu(), std::make_shared<OpenMp>(parallel));
    if (current.compare_exchange_strong(stream, on_host.get())) stream = on_host.release();
  }
  return static_cast<const OpenMp&>(*stream->executor()).team_limit();
}

const Stream& host_stream() { return *current.load(std::memory_order_acquire); }

}  // namespace primjit::bindings
