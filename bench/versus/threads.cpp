#include "bench/versus/threads.hpp"

#include <primjit/settings.hpp>

#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <system_error>
#include <thread>
#include <vector>

// From <omp.h>, which belongs to one compiler, whereas the run time here is the one that oneDNN uses.
extern "C" {
void omp_set_num_threads(int count);
int omp_get_num_places();
int omp_get_place_num_procs(int place);
void omp_get_place_proc_ids(int place, int* cpus);
}

namespace primjit::bench {
namespace {

void require(int result, const char* what) {
  if (result != 0) throw std::system_error(errno, std::generic_category(), what);
}

void set_affinity(const cpu_set_t& cpus) {
  require(sched_setaffinity(0, sizeof cpus, &cpus), "sched_setaffinity");
}

}  // namespace

void restart_with_bound_threads(char** argv) {
  if (std::getenv("OMP_PROC_BIND") != nullptr) return;
  require(setenv("OMP_PROC_BIND", "true", 0), "setenv");
  require(execv("/proc/self/exe", argv), "execv");
}

Threads::Threads() {
  require(sched_getaffinity(0, sizeof peer_, &peer_), "sched_getaffinity");
  // OpenMP made its places from the original mask.
  all_ = peer_;
  for (int place = 0; place < omp_get_num_places(); ++place) {
    std::vector<int> cpus(static_cast<std::size_t>(omp_get_place_num_procs(place)));
    omp_get_place_proc_ids(place, cpus.data());
    for (const int cpu : cpus) CPU_SET(cpu, &all_);
  }
  set_affinity(all_);
}

void Threads::set_count(int count) {
  set_num_threads(count);
  omp_set_num_threads(count);
}

void Threads::settle() {
  // GNU OpenMP spins for 300,000 pause instructions, which take up to 15 ms.
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
}

Threads::Pinned::Pinned(const Threads& threads) : threads_(threads) { set_affinity(threads.peer_); }

Threads::Pinned::~Pinned() { set_affinity(threads_.all_); }

}  // namespace primjit::bench
